"""The build benchmark: hvd-ci against Dockerfiles that need no tool."""
