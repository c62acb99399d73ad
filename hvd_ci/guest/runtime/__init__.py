"""Turn a cell into a runtime image, and check the result."""
