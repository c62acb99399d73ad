"""`runtime.contents ANSWER WANTED`: checks of what a runtime image has, as the user who runs this.

WANTED is a JSON file of the requirements that the cell has for its own sake.
"""

from __future__ import annotations

import getpass
import json
import os
import pwd
import sys
import tempfile
from pathlib import Path

from ..probe.model import Result
from . import compilers, pytest_only
from .inspect_cell import host_keys

_CAUSE = "build-env"


def judge_user() -> Result:
    remedy = "HOME and TMPDIR must be folders that any user can write to, such as /tmp."
    try:
        pwd.getpwuid(os.getuid())
        name, home = getpass.getuser(), Path.home()
        for folder in (home, os.environ.get("TMPDIR", "/tmp")):
            tempfile.TemporaryFile(dir=folder).close()
    except (KeyError, OSError) as error:
        return Result(f"user {os.getuid()} lacks a name or a folder: {error}", _CAUSE, remedy)
    if not os.statvfs(sys.prefix).f_flag & os.ST_RDONLY:
        detail = "the root can be written to, so nothing shows that it need not be"
        return Result(detail, _CAUSE, "Use an engine that can mount an image read-only.")
    return Result(f"user {os.getuid()} is {name}, and can write to {home}; the root is read-only")


def judge_absent(what: str, present: list[str], remedy: str) -> Result:
    if present:
        return Result(f"it still has {', '.join(present)}", _CAUSE, remedy)
    return Result(f"it has no {what}")


def judge_test_tools(wanted: list[str]) -> Result:
    requires = pytest_only.requirements(sys.path)
    left = sorted(pytest_only.spare(wanted, requires))
    if not left and pytest_only.PYTEST in requires:
        reasons = ", ".join(pytest_only.keeping_pytest(wanted, requires)) or "a package"
        return Result("pytest is wanted", warning=f"pytest stays, since the cell has {reasons}.")
    return judge_absent("pytest", left, "Install it through the cell's `pip`, or not at all.")


def main(arguments: list[str]) -> int:
    out, wanted = Path(arguments[0]), json.loads(Path(arguments[1]).read_text("utf-8"))
    elsewhere = "Take it out of the cell's `base`."
    results = {
        "user": judge_user(),
        "no-compiler": judge_absent("compiler", list(map(str, compilers.find())), elsewhere),
        "no-test-tools": judge_test_tools(wanted),
        "no-host-key": judge_absent("host key", host_keys(), elsewhere),
    }
    out.write_text(json.dumps([result.to_json(check) for check, result in results.items()]))
    return 0
