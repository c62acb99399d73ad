"""Find and lease GPUs, and check that a cell can use them."""
