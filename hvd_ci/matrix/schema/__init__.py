"""Declare and validate the keys of matrix.yaml and package.yaml."""
