from __future__ import annotations
import importlib
import os
import sys
from typing import Any
def _shorten(mode: str) -> None:
    util: Any = importlib.import_module("horovod.common.util")
    ask = util._check_extension_lambda
    others: dict[str, Any] = {}
    def ask_after_one_import(name: str, question: Any, about: str, verbose: bool) -> Any:
        if not others:
            for other in util.EXTENSIONS:
                if other != mode:
                    others[other] = ask(other, lambda module: True, "built", verbose)
            importlib.import_module(f"horovod.{mode}")
        if about == "built" and name in others:
            return others[name]
        return ask(name, question, about, verbose)
    util._check_extension_lambda = (lambda *_: True) if mode == "launch" else ask_after_one_import
if __name__ == "sitecustomize":
    _folder, _, os.environ["PYTHONPATH"] = os.environ["PYTHONPATH"].partition(os.pathsep)
    sys.path.remove(_folder)
    _self = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = _self
    try:
        _shorten(os.environ.pop("HVD_CI_PROBE_SHORTCUT"))
    except (ImportError, AttributeError):
        pass
