"""The client for image registries."""
