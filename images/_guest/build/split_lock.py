from __future__ import annotations
import argparse
import json
import platform
import shutil
import sys
from typing import Any
from .common import BUILD, say
def _layer(lock: Any, packages: list[Any]) -> dict[str, Any]:
    if not any(package["file"].endswith((".tar.gz", ".zip")) for package in packages):
        return {"packages": packages, "as_of": None}
    limits = lock["inputs"].get("build_constraints", [])
    return {"packages": packages, "as_of": lock["as_of"], "build_constraints": limits}
def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("layers", nargs="*")
    parser.add_argument("--source", action="append", default=[], metavar="NAME=DISTRIBUTION")
    options = parser.parse_args(arguments)
    cell = BUILD / "context/cell"
    path = cell / f"lock.{platform.machine()}.json"
    if not path.exists():
        sys.exit(f"error: this cell has no {path.name}; add the platform and run `hvd-ci lock`")
    say(f"reading {path.name}")
    lock = json.loads(path.read_text())
    layers = {f"conda-{name}": packages for name, packages in lock["conda"].items()}
    existing = lock.get("existing", {})
    layers["existing"] = {key: existing.get(key) for key in ("program", "sites")}
    for name in options.layers:
        layers[name] = _layer(lock, [each for each in lock["packages"] if each["layer"] == name])
    sources = dict(each.split("=") for each in options.source)
    packages = {each["name"]: each for each in lock["packages"]}
    horovod = lock["horovod"]
    if horovod:
        packages["horovod"] = {**horovod, "name": "horovod", "sha256": [horovod.get("sha256")]}
    for name, distribution in sources.items():
        package = packages[distribution]
        layers[f"source-{name}"] = {**package, **lock.get("sources", {}).get(name, {})}
    for name in (*sources, "_projects"):
        layers[f"backend-{name}"] = _layer(lock, lock.get("backends", {}).get(name, []))
    (BUILD / "layers").mkdir(exist_ok=True)
    for name, content in layers.items():
        (BUILD / "layers" / f"{name}.json").write_text(json.dumps(content, sort_keys=True))
    (BUILD / "records").mkdir(exist_ok=True)
    shutil.copyfile(path, BUILD / "records/lock.json")
    shutil.copyfile(cell / "expected.json", BUILD / "records/expected.json")
    return 0
