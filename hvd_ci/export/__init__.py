"""Export verified cells as wheels, runtime images and SIF files."""
