"""Work out what a cell asks for: its requirements, compiled packages, layers and variables."""
