"""Compile one extension with Horovod's own CMake files."""
