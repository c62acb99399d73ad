"""Where cells are built and run. An engine is a module here that registers its name."""
