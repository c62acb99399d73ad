"""Check the rest of an environment: its packages, CUDA libraries and launchers."""
