"""The terminal, Markdown, HTML, JUnit and JSON forms of a result."""
