"""Ask each framework whether it sees a GPU."""

from __future__ import annotations

import importlib

from ..frameworks import FRAMEWORKS


def check(names: list[str]) -> int:
    blind = [name for name in names if not FRAMEWORKS[name].gpus(importlib.import_module(name))]
    if blind:
        print(f"error: no GPU is visible to {', '.join(blind)}")
    return 1 if blind else 0
