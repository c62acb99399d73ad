"""Read a cell's `pip` entries, and the requirement files and projects that they name."""
