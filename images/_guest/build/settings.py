from __future__ import annotations
import json
import re
from typing import Iterable
from .common import BUILD
REACHES_COMPILER = re.compile(r"HOROVOD_.*|CMAKE_.*|(C|CXX|CUDA|LD)FLAGS")
ROOT_MARK = "@HVD_CI_ROOT@"
INPUTS = BUILD / "inputs"
INDEX = "index.json"
def resolved(pairs: Iterable[str]) -> dict[str, str]:
    given = dict(pair.split("=", 1) for pair in pairs)
    index = INPUTS / INDEX
    return {**given, **(json.loads(index.read_text())["env"] if index.exists() else {})}
