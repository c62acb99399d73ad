from __future__ import annotations
import argparse
import json
import os
import re
import shutil
import sysconfig
import tempfile
from pathlib import Path
from typing import Any
from ....guest.build import records, settings, tool_output
from ....guest.build.common import (
    BUILD,
    ON_HOST,
    PYTHON,
    ROOT,
    UV,
    fetched_source,
    open_to_group,
    run,
    say,
)
from ....guest.distributions import recorded_files
from . import parts, setup_py, wheel
def _gather(names: list[str], library: Path) -> None:
    metadata = {}
    for name in names:
        built = BUILD / "extensions" / name / "files"
        for path in built.glob("horovod/metadata.json"):
            metadata.update(json.loads(path.read_text()))
        for path in built.rglob("*.so"):
            target = library / path.relative_to(built)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target)
    if metadata:
        (library / "horovod/metadata.json").write_text(json.dumps(metadata, indent=0))
def _install_release(scratch: Path, library: Path) -> None:
    tree = scratch / "horovod"
    parts.copy(fetched_source("horovod"), tree, parts.is_packaged)
    env = {**os.environ, "HOROVOD_CMAKE": "true", "HOME": str(scratch)}
    setup = ["setup.py", "--quiet", "build", "--build-lib", str(library), "bdist_wheel"]
    run([PYTHON, "-W", "ignore", *setup], cwd=tree, env=env)
    install = ["pip", "install", "--no-config", "--no-cache", "--no-deps", "--no-index"]
    run([UV, *install, "--python", PYTHON, "--find-links", tree / "dist", "horovod"])
def _require_same(name: str, request: dict[str, Any], home: Path) -> None:
    stored = json.loads((BUILD / "extensions" / name / "request.json").read_text())
    if stored["request"] != request:
        request = wheel.build(home, settings.resolved(stored["settings"])).request
    changed = [key for key, value in request.items() if stored["request"][key] != value]
    if changed:
        what = "files" if changed == ["native"] else "arguments"
        setup_py.fail(
            f"setup.py now gives CMake other {what} than the stored {name} extension had; if that "
            "is meant, run `hvd-ci build --rebuild`"
        )
def _install_checkout(options: argparse.Namespace, scratch: Path, library: Path) -> None:
    request = wheel.build(scratch / "wheel", settings.resolved(options.env), library).request
    for name in options.names:
        _require_same(name, request, scratch / name)
    install = ["install", "--no-index", "--no-cache-dir", "--no-compile", "--pre"]
    install += ["--no-warn-conflicts", "--find-links", str(scratch / "wheel/dist")]
    install += ["--no-deps"] if options.no_deps else []
    env = {**setup_py.environment(scratch, {}), "PIP_CONFIG_FILE": os.devnull}
    code, output = tool_output.watch(
        [PYTHON, "-I", "-m", "pip", *install, options.checkout], ROOT, env
    )
    if code:
        errors = re.findall(r"^ERROR: (.*)", output, re.MULTILINE) or ["it ended with an error"]
        setup_py.fail(f"pip cannot install Horovod beside the locked packages: {errors[0]}")
def _open_own_files(site: Path) -> None:
    for record in site.glob("horovod-*.dist-info/RECORD"):
        names = recorded_files(record)
        for top in {name if name.startswith("../") else name.split("/")[0] for name in names}:
            open_to_group(site / top)
def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="+")
    parser.add_argument("--checkout", metavar="REQUIREMENT", help="such as horovod[spark]")
    parser.add_argument("--no-deps", action="store_true", help="the lock departs from metadata")
    parser.add_argument("--env", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args(arguments)
    say(f"packaging Horovod with {', '.join(options.names)}")
    records.main([])
    if not ON_HOST:
        os.umask(0o002)
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, "lib")
        _gather(options.names, library)
        if options.checkout:
            _install_checkout(options, Path(scratch), library)
        else:
            _install_release(Path(scratch), library)
    site = Path(sysconfig.get_paths()["platlib"])
    run([PYTHON, "-W", "ignore", "-m", "compileall", "-q", site / "horovod"])
    _open_own_files(site)
    return 0
