"""Write a run's results folder, and show its progress."""
