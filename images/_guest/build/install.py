from __future__ import annotations
import argparse
import os
import tempfile
from itertools import groupby
from .common import PYTHON, UV, downloads, load_secrets, open_to_group, read_layer, run, say
def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("layer")
    parser.add_argument("--index", nargs=2, action="append", default=[], metavar=("NAME", "URL"))
    parser.add_argument("--import", dest="imports", action="append", default=[])
    options = parser.parse_args(arguments)
    load_secrets()
    layer = read_layer(options.layer)
    say(f"installing {len(layer['packages'])} packages")
    by_index = sorted(layer["packages"], key=lambda package: package.get("index", ""))
    for index, packages in groupby(by_index, key=lambda package: package.get("index", "")):
        command = [UV, "pip", "install", "--no-config", "--python", str(PYTHON)]
        command += ["--no-deps", "--require-hashes", "--cache-dir", str(downloads("uv"))]
        if index.startswith("pytorch:"):
            command += ["--torch-backend", index.partition(":")[2]]
        elif index:
            command += ["--index", f"{index}={dict(options.index)[index]}"]
        elif layer["as_of"]:
            command += ["--exclude-newer", layer["as_of"]]
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as requirements:
            for package in packages:
                hashes = " ".join(f"--hash=sha256:{digest}" for digest in package["sha256"])
                print(f"{package['name']}=={package['version']} {hashes}", file=requirements)
            requirements.flush()
            run([*command, "--requirement", requirements.name])
    for module in options.imports:
        say(f"importing {module}")
        with tempfile.TemporaryDirectory() as home:
            run([PYTHON, "-I", "-c", f"import {module}"], env={**os.environ, "HOME": home})
    open_to_group(PYTHON.parent.parent)
    return 0
