"""Resolve each cell, and keep its lock in step with the matrix."""
