"""The builder of Horovod, which compiles one extension for each framework."""
