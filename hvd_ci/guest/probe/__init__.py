"""Verify the environment of the interpreter that runs this, with the standard library alone."""
