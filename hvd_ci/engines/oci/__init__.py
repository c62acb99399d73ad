"""The engine that Docker and Podman share. Each of them adds only a backend."""
