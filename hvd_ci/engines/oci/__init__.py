"""What Docker and Podman do alike. Each of them adds only how it is asked."""
