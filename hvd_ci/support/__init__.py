"""Errors, settings, processes, files, HTTP and progress: what every other folder stands on."""
