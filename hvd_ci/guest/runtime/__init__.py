"""Turning a cell into a runtime image, and checking the result."""
