"""Find the cause of a failure in its log, and the remedy for it."""
