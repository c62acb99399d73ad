"""`python call_backend.py WHEELS BACKEND [PATH...]` has a PEP 517 backend build the working folder.

pip would do the same, but takes as long again to start, and runs the backend twice.
"""

import functools
import importlib
import os
import sys

if __name__ == "__main__":
    wheels, named, *path = sys.argv[1:]
    sys.path[:1] = map(os.path.abspath, path)  # In the place of this file's folder.
    module, _, inside = named.partition(":")
    names = filter(None, inside.split("."))
    functools.reduce(getattr, names, importlib.import_module(module)).build_wheel(wheels)
