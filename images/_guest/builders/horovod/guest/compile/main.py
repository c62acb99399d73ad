from __future__ import annotations
import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import ContextManager
from .....guest import package_code
from .....guest.build import settings, tool_output
from .....guest.build.common import BUILD, PYTHON, ROOT, fetched_source, say
from .....guest.build.environment import (
    TOOLCHAIN,
    compile_environment,
    cpu_namespace,
    header_flags,
    write_account,
)
from .....guest.build.relocate import make_relocatable
from .. import parts, setup_py
from . import unity
from .request import Request
CMAKE = TOOLCHAIN / "bin/cmake"
_NATIVE = re.compile(rb"-m\w+=native")
def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("frameworks", nargs="+")
    parser.add_argument("--target", action="append", default=[], help="CMake's, for a framework")
    parser.add_argument("--other-target", action="append", default=[], help="one that is off")
    parser.add_argument("--merge", action="append", default=[], metavar="FRAMEWORK")
    parser.add_argument("--together", action="store_true", help="build as `pip install` does")
    parser.add_argument("--checkout", action="store_true", help="as its setup.py asked")
    parser.add_argument("--debug-info", action="store_true")
    parser.add_argument("--cuda", help="the toolkit's folder")
    parser.add_argument("--intel", default="", metavar="CONTROLLER")
    parser.add_argument("--env", action="append", default=[], metavar="NAME=VALUE")
    return parser.parse_args(arguments)
class _CMake:
    def __init__(self, options: argparse.Namespace, name: str, work: Path, out: Path) -> None:
        self._options, self._work = options, work
        asked, self._left_out = None, []
        if not options.checkout:
            parts.copy(fetched_source("horovod"), work / "source", parts.is_native)
        else:
            given = setup_py.SOURCE / f"for-{name}"
            shutil.copytree(given / "native", work / "source")
            out.mkdir(parents=True)
            asked = Path(shutil.copy(given / "request.json", out))
            self._left_out = json.loads((given / "left-out.json").read_text())
        (work / "objects").mkdir()
        self._request = Request(asked, work / "source", out / "files")
        cuda = ROOT / options.cuda if options.cuda else None
        env = compile_environment(out, work, cuda, options.intel)
        self._env = self._request.environment({**env, **settings.resolved(options.env)})
        self._program = self._env.get("HOROVOD_CMAKE", str(CMAKE))
        if not shutil.which(self._program, path=self._env["PATH"]):
            sys.exit(f"error: HOROVOD_CMAKE is {self._program}, which is no program in this build")
        jobs = os.environ.get("JOBS") or "2"
        self._build = [self._program, "--build", ".", "--parallel", jobs]
    def _run(self, argv: list[str]) -> None:
        code, output = tool_output.watch(argv, self._work / "objects", self._env)
        if code:
            setup_py.end_if_missed(output, self._left_out)
            sys.exit(code)
    def configure(self) -> None:
        options, work = self._options, self._work
        flags = f"{'-g ' if options.debug_info else ''}-ffile-prefix-map={ROOT}=/opt/hvd"
        flags += f" {' '.join(header_flags(work))}"
        own = ["-GNinja", "-Wno-deprecated"]
        if not options.cuda:
            own += ["-DCMAKE_CUDA_COMPILER=NOTFOUND", "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON"]
        if not options.together:
            hook = "checkout.cmake" if options.checkout else "project.cmake"
            own.append(f"-DCMAKE_PROJECT_horovod_INCLUDE={Path(__file__).with_name(hook)}")
        python: ContextManager[Path] = nullcontext(PYTHON)
        for framework, own_code in package_code.having("compiling").items():
            if framework in options.frameworks:
                python = own_code.python_for_cmake(work / "python", self._env, bool(options.cuda))
        with python as program:
            self._run([self._program, *own, *self._request.configure(program, flags)])
        shutil.rmtree(work / "python", ignore_errors=True)
        if self.is_for_this_cpu():
            self._env["CCACHE_NAMESPACE"] = cpu_namespace()
    def is_for_this_cpu(self) -> bool:
        files = [*(self._work / "objects").rglob("*.ninja"), *settings.INPUTS.rglob("*")]
        texts = (path.read_bytes() for path in files if path.is_file())
        return any(b"\0" not in text and _NATIVE.search(text) for text in texts)
    def build_file_by_file(self) -> None:
        say(f"compiling {'the checkout' if self._options.checkout else 'Horovod'} file by file")
        others = () if self._options.together else self._options.other_target
        for arguments in self._request.builds(others):
            self._run([*self._build, *arguments])
    def build_merged(self) -> None:
        build = [*self._build, "--target", *self._options.target]
        merged = subprocess.run(
            [*build, "--", "-k0"], cwd=self._work / "objects", env=self._env, stdout=subprocess.PIPE
        )
        output = merged.stdout.decode(errors="replace")
        failed = unity.failed_groups(output)
        if not failed:
            say(output)
        else:
            say(f"compiling file by file what did not compile merged: {', '.join(failed)}")
            unity.write_groups(self._work, self._options.merge, apart=failed)
            self.configure()
        if merged.returncode:
            self._run(build)
def _slowest(ninja_log: Path) -> dict[str, float]:
    rows = [line.split("\t") for line in ninja_log.read_text().splitlines()[1:]]
    seconds = {Path(row[3]).name: round((int(row[1]) - int(row[0])) / 1000, 1) for row in rows}
    return dict(sorted(seconds.items(), key=lambda item: -item[1])[:6])
def main(arguments: list[str]) -> int:
    options = _parse(arguments)
    name = "together" if options.together else options.frameworks[0]
    work, out = BUILD / "work" / name, BUILD / "extensions" / name
    say(f"compiling for {', '.join(options.frameworks)}")
    for folder in (work, out):
        shutil.rmtree(folder, ignore_errors=True)
    cmake = _CMake(options, name, work, out)
    merge = not (options.together or options.checkout)
    started = time.monotonic()
    if merge:
        unity.write_groups(work, options.merge)
    elif not options.together and unity.gloo_is_proven(work / "source", TOOLCHAIN):
        unity.write_gloo_group(work)
    cmake.configure()
    configured = time.monotonic()
    if merge:
        cmake.build_merged()
    else:
        cmake.build_file_by_file()
    libraries = list((out / "files").rglob("*.so"))
    if len(libraries) != len(options.frameworks):
        sys.exit(f"error: CMake made {len(libraries)} of {len(options.frameworks)} extensions")
    for library in libraries:
        make_relocatable(library, Path("horovod", library.parent.name))
    times = {
        "configure_seconds": round(configured - started, 1),
        "compile_seconds": round(time.monotonic() - configured, 1),
        "slowest_seconds": _slowest(work / "objects/.ninja_log"),
    }
    write_account(work, out, cmake.is_for_this_cpu(), times)
    shutil.rmtree(work)
    return 0
