"""`python call_backend.py WHEELS BACKEND [PATH...]` has a PEP 517 backend build the working folder.

pip would do the same, but takes as long again to start, and runs the backend twice.
"""

import functools
import importlib
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    wheels, named, *path = sys.argv[1:]
    here = str(Path(__file__).resolve().parent)
    sys.path[:] = [*map(os.path.abspath, path), *(each for each in sys.path if each != here)]
    module, _, inside = named.partition(":")
    names = filter(None, inside.split("."))
    functools.reduce(getattr, names, importlib.import_module(module)).build_wheel(wheels)
