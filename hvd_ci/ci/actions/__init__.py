"""What the GitHub workflow's steps do on a runner."""
