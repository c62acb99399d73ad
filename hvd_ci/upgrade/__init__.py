"""Find newer releases, and the one that broke something."""
