"""List a cell's build steps, and compute the keys of what they make."""
