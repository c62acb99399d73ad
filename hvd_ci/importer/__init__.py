"""From the files that a project already has to a matrix."""
