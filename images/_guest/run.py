import importlib
import sys
import types
from pathlib import Path
PACKAGE = "hvd_ci_guest"
def _add_package(name: str, folder: Path) -> None:
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [str(folder)]
if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    sys.dont_write_bytecode = True
    name = sys.argv[1]
    if name.startswith("builders."):
        _add_package(f"{PACKAGE}.guest", folder)
        folder = folder if (folder / "builders").is_dir() else folder.parent
    _add_package(PACKAGE, folder)
    module = f"{name}.main" if folder.joinpath(*name.split(".")).is_dir() else name
    sys.exit(importlib.import_module(f"{PACKAGE}.{module}").main(sys.argv[2:]))
