from __future__ import annotations
import importlib.util
from pathlib import Path
from typing import Any
_GUEST = Path(__file__).resolve().parent
_PACKAGES = _GUEST / "packages" if (_GUEST / "packages").is_dir() else _GUEST.parent / "packages"
def having(module: str) -> dict[str, Any]:
    modules = {}
    for path in sorted(_PACKAGES.glob(f"*/{module}.py")):
        name = path.parent.name
        spec = importlib.util.spec_from_file_location(f"hvd_ci_{name}_{module}", path)
        assert spec and spec.loader
        modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(modules[name])
    return modules
