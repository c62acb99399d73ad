"""The project under test: building its wheel, installing it, and how Python imports it."""
