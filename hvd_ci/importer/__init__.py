"""Write a matrix from the files that a project already has."""
