"""Schedule units and take each to its result: collect, launch, retry and merge coverage."""
