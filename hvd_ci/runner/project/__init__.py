"""Give suites the project's files and data, and bring back what they wrote."""
