from __future__ import annotations
import argparse
import os
import sysconfig
import tempfile
from itertools import groupby
from pathlib import Path
from .common import PYTHON, ROOT, UV, downloads, load_secrets, open_to_group, read_layer, run, say
from .cuda_links import link_cuda_libraries, link_driver_stub
def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("layer")
    parser.add_argument("--index", nargs=2, action="append", default=[], metavar=("NAME", "URL"))
    parser.add_argument("--import", dest="imports", action="append", default=[])
    parser.add_argument("--cuda-folder", action="append", default=[], help="from site-packages")
    parser.add_argument("--driver-stub", action="store_true")
    parser.add_argument("--target", help="a folder of its own, not the cell's Python")
    options = parser.parse_args(arguments)
    load_secrets()
    layer = read_layer(options.layer)
    say(f"installing {len(layer['packages'])} packages")
    folder = ROOT / options.target if options.target else PYTHON.parent.parent
    folder.mkdir(parents=True, exist_ok=True)
    by_index = sorted(layer["packages"], key=lambda package: package.get("index", ""))
    for index, packages in groupby(by_index, key=lambda package: package.get("index", "")):
        command = [UV, "pip", "install", "--no-config", "--python", str(PYTHON)]
        command += ["--no-deps", "--require-hashes", "--cache-dir", str(downloads("uv"))]
        command += ["--target", str(folder)] if options.target else []
        if index.startswith("pytorch:"):
            command += ["--torch-backend", index.partition(":")[2]]
        elif index:
            command += ["--index", f"{index}={dict(options.index)[index]}"]
        elif layer["as_of"]:
            command += ["--exclude-newer", layer["as_of"]]
        with tempfile.TemporaryDirectory() as scratch:
            lines = (
                f"{each['name']}=={each['version']} "
                + " ".join(f"--hash=sha256:{digest}" for digest in each["sha256"])
                for each in packages
            )
            Path(scratch, "locked.txt").write_text("\n".join(lines))
            command += ["--requirement", f"{scratch}/locked.txt"]
            if layer.get("build_constraints"):
                Path(scratch, "limits.txt").write_text("\n".join(layer["build_constraints"]))
                command += ["--build-constraints", f"{scratch}/limits.txt"]
            run(command)
    site = Path(sysconfig.get_paths()["platlib"])
    for name in options.cuda_folder:
        link_cuda_libraries(ROOT, site, (site / name).resolve())
    if options.driver_stub:
        link_driver_stub(Path("/usr"))
    for module in options.imports:
        say(f"importing {module}")
        with tempfile.TemporaryDirectory() as home:
            run([PYTHON, "-I", "-c", f"import {module}"], env={**os.environ, "HOME": home})
    open_to_group(folder)
    return 0
