"""Time `hvd-ci test` beside tox and plain pytest."""
