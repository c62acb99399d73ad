"""A cell's variables for the compiler, with the paths in them leading to the build's own copies."""

from __future__ import annotations

import json
import re
from typing import Iterable

from .common import BUILD

# A cell's `env` reaches the compiler, and so an extension's key, only under these names.
REACHES_COMPILER = re.compile(r"HOROVOD_.*|CMAKE_.*|(C|CXX|CUDA|LD)FLAGS")
# Stands for the image's root folder, which each engine has elsewhere.
ROOT_MARK = "@HVD_CI_ROOT@"
INPUTS = BUILD / "inputs"
# In there: the variables that name a copy, and the copies that hold ROOT_MARK.
INDEX = "index.json"


def resolved(pairs: Iterable[str]) -> dict[str, str]:
    """Read words such as NAME=VALUE, with each path in them leading to the build's copy."""
    given = dict(pair.split("=", 1) for pair in pairs)
    index = INPUTS / INDEX
    return {**given, **(json.loads(index.read_text())["env"] if index.exists() else {})}
