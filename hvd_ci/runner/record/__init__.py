"""Write a run's results folder, and count its progress."""
