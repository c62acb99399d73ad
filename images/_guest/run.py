import importlib
import sys
import types
from pathlib import Path
PACKAGE = "hvd_ci_guest"
if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    package = types.ModuleType(PACKAGE)
    package.__path__ = [str(folder)]
    sys.modules[PACKAGE] = package
    sys.dont_write_bytecode = True
    name = sys.argv[1]
    module = f"{name}.main" if folder.joinpath(*name.split(".")).is_dir() else name
    sys.exit(importlib.import_module(f"{PACKAGE}.{module}").main(sys.argv[2:]))
