from __future__ import annotations
import json
import platform
import shutil
import sys
from .common import BUILD, say
def main(arguments: list[str]) -> int:
    cell = BUILD / "context/cell"
    path = cell / f"lock.{platform.machine()}.json"
    if not path.exists():
        sys.exit(f"error: this cell has no {path.name}; add the platform and run `hvd-ci lock`")
    say(f"reading {path.name}")
    lock = json.loads(path.read_text())
    layers = {f"conda-{name}": packages for name, packages in lock["conda"].items()}
    layers["horovod"] = lock["horovod"]
    for name in arguments:
        packages = [package for package in lock["packages"] if package["layer"] == name]
        from_source = any(package["file"].endswith((".tar.gz", ".zip")) for package in packages)
        layers[name] = {"packages": packages, "as_of": lock["as_of"] if from_source else None}
    (BUILD / "layers").mkdir(exist_ok=True)
    for name, content in layers.items():
        (BUILD / "layers" / f"{name}.json").write_text(json.dumps(content, sort_keys=True))
    (BUILD / "records").mkdir(exist_ok=True)
    shutil.copyfile(path, BUILD / "records/lock.json")
    shutil.copyfile(cell / "expected.json", BUILD / "records/expected.json")
    return 0
