"""The command line. Commands import inside their functions, which keeps `--help` quick."""
