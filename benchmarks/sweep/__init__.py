"""Builds, verifies and tests a cover of Horovod's releases: `nox -s sweep`."""
