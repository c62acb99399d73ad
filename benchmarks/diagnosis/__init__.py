"""How often `diagnose` is right, and how fast it reads a log."""
