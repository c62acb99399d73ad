"""Render images/: the Dockerfiles, compose.yaml and the files that they read."""
