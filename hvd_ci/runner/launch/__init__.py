"""Start a unit's ranks once, watch them, and turn what they report into test cases."""
