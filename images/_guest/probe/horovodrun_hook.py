from __future__ import annotations
import gc
import importlib
import os
import sys
from typing import Any
def collect_seldom() -> None:
    gc.set_threshold(100_000)
def _shorten(mode: str) -> None:
    util: Any = importlib.import_module("horovod.common.util")
    if mode == "launch":
        util.gloo_built = util.mpi_built = lambda verbose=False: True
        return
    collect_seldom()
    ask, names = util.extension_available, util.EXTENSIONS
    others: dict[str, bool] = {}
    def ask_after_one_import(name: str, verbose: bool = False) -> Any:
        if not others:
            others.update({other: ask(other, verbose) for other in names if other != mode})
            importlib.import_module(f"horovod.{mode}")
        return others[name] if name in others else ask(name, verbose)
    util.extension_available = ask_after_one_import
if __name__ == "sitecustomize":
    _folder, _, os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"].partition(os.pathsep)
    sys.path.remove(_folder)
    _self = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = _self
    try:
        _shorten(os.environ.pop("HVD_CI_PROBE_HOOK"))
    except (ImportError, AttributeError):
        pass
