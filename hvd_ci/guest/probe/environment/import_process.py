"""A process that imports a framework, alone or before others, and says what it then finds.

    run.py probe.environment.import_process FOLDER cuda|plain FIRST [SECOND]...

Each SECOND is imported after FIRST and nothing else, so FIRST is imported only once for them all.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

from ...processes import RUN_GUEST, Completed
from ..sandbox import Sandbox, restore_bytecode_setting, write_report
from .cuda_libraries import CudaFindings, inspect_cuda


class Imports(NamedTuple):
    ended: Completed
    # By the framework that was imported last. An import that did not get through has none.
    findings: Mapping[str, CudaFindings]


def run_imports(first: str, seconds: Sequence[str], cuda: bool, sandbox: Sandbox) -> Imports:
    folder = Path(tempfile.mkdtemp(dir=sandbox.folder))
    program = [*RUN_GUEST, "probe.environment.import_process", str(folder)]
    ended = sandbox.run([*program, "cuda" if cuda else "plain", first, *seconds])
    answers = {path.stem: json.loads(path.read_text()) for path in folder.glob("*.json")}
    return Imports(ended, {name: CudaFindings(*answer) for name, answer in answers.items()})


def _answer(folder: str, names: Sequence[str], cuda: bool) -> None:
    """Import, report and exit at once, which saves the second that a framework takes to unload."""
    try:
        modules = {name: importlib.import_module(name) for name in names}
        findings = [inspect_cuda(name, module) for name, module in modules.items() if cuda]
        joined = CudaFindings(
            faults=[fault for each in findings for fault in each.faults],
            lacks=[library for each in findings for library in each.lacks],
            loaded=[library for each in findings for library in each.loaded],
        )
        write_report(Path(folder, f"{names[-1]}.json"), joined)
    except Exception:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
    os._exit(0)


def main(arguments: list[str]) -> None:
    folder, mode, first, *seconds = arguments
    restore_bytecode_setting()
    importlib.import_module(first)
    for second in seconds[:-1]:
        child = os.fork()
        if not child:
            _answer(folder, [first, second], mode == "cuda")
        os.waitpid(child, 0)
    _answer(folder, [first, *seconds[-1:]], mode == "cuda")
