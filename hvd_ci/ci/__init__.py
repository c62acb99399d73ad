"""Plan CI jobs for GitHub Actions and Buildkite, and start and follow GitHub runs."""
