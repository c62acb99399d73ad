"""Expand the baseline and its variations into named cells and suites, and apply the rules."""
