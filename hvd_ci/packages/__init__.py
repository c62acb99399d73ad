"""One folder a package: its package.yaml, with its patches, checks and built-in tests."""
