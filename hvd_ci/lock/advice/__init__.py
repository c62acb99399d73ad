"""Find the nearest cell that works, for one that is refused or was never published."""
