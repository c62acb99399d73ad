"""Builders: what reads a compiled package's source, and which steps compile and install it."""
