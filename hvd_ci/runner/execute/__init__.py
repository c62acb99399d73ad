"""Schedule units and take each to its result: collect, launch and retry."""
