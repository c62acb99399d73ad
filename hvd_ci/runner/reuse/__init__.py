"""Store passes, and take them under `--reuse` while nothing that they read has changed."""
