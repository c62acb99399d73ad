"""Loaded into `horovodrun` as sitecustomize, to spare it repeated imports of a framework.

horovodrun forks and imports a framework afresh for each question about the build: six times for
--check-build, and once more for each launch.
"""

from __future__ import annotations

import gc
import importlib
import os
import sys
from typing import Any


def collect_seldom() -> None:
    """Have the garbage collector wait longer. Its passes are a third of importing TensorFlow."""
    gc.set_threshold(100_000)


def _shorten(mode: str) -> None:
    """Replace public functions of Horovod's `util`, before horovodrun imports them from it."""
    util: Any = importlib.import_module("horovod.common.util")
    if mode == "launch":
        # A launch asks only what --check-build has answered, and what each rank reports again.
        util.gloo_built = util.mpi_built = lambda verbose=False: True
        return
    collect_seldom()
    ask, names = util.extension_available, util.EXTENSIONS
    others: dict[str, bool] = {}

    def ask_after_one_import(name: str, verbose: bool = False) -> Any:
        if not others:
            # These go first, so that no two frameworks ever share a process.
            others.update({other: ask(other, verbose) for other in names if other != mode})
            importlib.import_module(f"horovod.{mode}")
        return others[name] if name in others else ask(name, verbose)

    util.extension_available = ask_after_one_import


if __name__ == "sitecustomize":
    # Step aside for the environment's own sitecustomize, and stay out of the ranks.
    _folder, _, os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"].partition(os.pathsep)
    sys.path.remove(_folder)
    _self = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = _self
    try:  # noqa: SIM105
        _shorten(os.environ.pop("HVD_CI_PROBE_HOOK"))
    except (ImportError, AttributeError):
        pass  # Another Horovod's launcher simply takes longer.
