"""The checker that travels with exported wheels. It needs nothing of hvd-ci, and no network."""
