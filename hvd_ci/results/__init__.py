"""Reading what happened, counting and comparing it, and the one verdict."""
