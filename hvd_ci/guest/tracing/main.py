"""`tracing FOLDER COMMAND...` runs the command, and writes what it read into the folder."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from ..project.startup.sitecustomize import INSTALLED_VARIABLE
from . import ANSWER, REQUEST, ptrace
from .calls import Calls, Untraceable
from .reads import Reads


def main(arguments: list[str]) -> int:
    folder, command = Path(arguments[0]), arguments[1:]
    request = json.loads((folder / REQUEST).read_bytes())
    private = None if request["container"] else _private(request)
    reads = Reads(request["project"], request["ours"], private)
    if INSTALLED_VARIABLE in os.environ:
        # The links of an editable project were made from these, before anything was traced.
        for each in json.loads(Path(os.environ[INSTALLED_VARIABLE]).read_bytes())["linked"]:
            reads.list_folder(each)
    calls = Calls(reads, offline=request["container"])
    try:
        code = ptrace.follow(command, calls)
    except Untraceable as reason:
        (folder / ANSWER).write_text(json.dumps({"gap": str(reason), "untraceable": True}))
        return 1
    reads.finish()
    gap = reads.gap if calls.seen_any else "this machine does not allow ptrace and seccomp"
    (folder / ANSWER).write_text(json.dumps({"gap": gap, "states": {} if gap else reads.states}))
    return code


def _private(request: dict[str, list[str]]) -> list[str]:
    """List the host's folders that are new for each launch, or have a key of their own."""
    image = Path(sys.prefix).parent
    # Its home and its temporary folder lie in a folder that is the launch's too.
    own = [os.environ[name] for name in request["private_variables"]]
    folders = [*request["private"], *map(os.path.dirname, [*own, *map(os.path.realpath, own)])]
    folders += [str(image if (image / "tag.json").exists() else sys.prefix)]
    return ["/proc", "/sys", "/dev", *folders, *map(os.path.realpath, folders)]
