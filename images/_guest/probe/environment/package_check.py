from __future__ import annotations
import sys
from pathlib import Path, PurePosixPath
from typing import Iterable
from ...distributions import built_for, canonical, installed, recorded_files
from ..failures import failure
from ..model import Result
from ..sandbox import Sandbox
_STRAY = {"test", "tests", "testing", "doc", "docs", "examples", "benchmarks", "scripts", "setup"}
def modules_of(distribution: str, folders: Iterable[str]) -> list[str]:
    records = (
        record
        for folder in folders
        for record in Path(folder).glob("*.dist-info/RECORD")
        if canonical(record.parent.name.partition("-")[0]) == distribution
    )
    record = next(records, None)
    names = recorded_files(record) if record else []
    files = {PurePosixPath(name) for name in names if name.endswith((".py", ".so"))}
    modules = set()
    for file in files:
        packages = [up for up in file.parents if up / "__init__.py" in files]
        parts = packages[-1].parts if packages else (*file.parts[:-1], file.name.partition(".")[0])
        public = all(part.isidentifier() and not part.startswith("_") for part in parts)
        if parts and public and parts[0] not in _STRAY:
            modules.add(".".join(parts))
    return sorted([name for name in modules if canonical(name) == distribution] or modules)
def judge_usable(distribution: str, command: str | None, sandbox: Sandbox) -> Result:
    if command:
        doing, argv = "its check", ["bash", "-eo", "pipefail", "-c", command]
    else:
        modules = modules_of(distribution, sys.path)
        if distribution not in installed(sys.path):
            return Result(f"{distribution} is not installed", "package-check")
        if not modules:
            return Result(f"{distribution} installs no module to import; give it a `check`")
        against = built_for(distribution, sys.path) or ()
        first = [module for name in against for module in modules_of(name, sys.path)]
        doing = f"import {', '.join([*first, *modules])}"
        argv = [sys.executable, "-c", doing]
    ended = sandbox.run(argv)
    if ended.code == 0:
        return Result(f"{doing} passed")
    return Result(failure(ended, doing, None, "").detail, "package-check", output=ended.output)
