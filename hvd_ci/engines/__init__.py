"""The engines that build and run cells. Each is a module here that registers its name."""
