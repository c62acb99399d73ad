"""Inspect compiled libraries, with the standard library alone."""
