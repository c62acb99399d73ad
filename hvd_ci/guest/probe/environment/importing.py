"""A process that imports a framework, alone or before others, and says what it then finds.

    run.py probe.environment.importing FOLDER cuda|plain FIRST [SECOND]...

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

from ..sandbox import Ended, Sandbox
from .cuda_libraries import Findings, examine_cuda

_RUN = Path(__file__).resolve().parents[2] / "run.py"


class Imports(NamedTuple):
    ended: Ended
    # By the framework that was imported last. An import that did not get through has none.
    findings: Mapping[str, Findings]


def run_imports(first: str, seconds: Sequence[str], cuda: bool, sandbox: Sandbox) -> Imports:
    folder = Path(tempfile.mkdtemp(dir=sandbox.folder))
    program = [sys.executable, str(_RUN), "probe.environment.importing", str(folder)]
    ended = sandbox.run([*program, "cuda" if cuda else "plain", first, *seconds])
    answers = {path.stem: json.loads(path.read_text()) for path in folder.glob("*.json")}
    return Imports(ended, {name: Findings(*answer) for name, answer in answers.items()})


def _answer(folder: str, names: Sequence[str], cuda: bool) -> None:
    """Ends the process, and spares it the second or so that a framework takes to unload."""
    try:
        modules = {name: importlib.import_module(name) for name in names}
        found = [examine_cuda(*each) for each in modules.items() if cuda]
        joined = [[item for each in found for item in each[part]] for part in range(3)]
        partial = Path(folder, f"{names[-1]}.partial")
        partial.write_text(json.dumps(joined))
        partial.replace(partial.with_suffix(".json"))
    except Exception:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
    os._exit(0)


def main(arguments: list[str]) -> None:
    folder, mode, first, *seconds = arguments
    # The probe decides this: it may have sent bytecode to its scratch folder.
    sys.dont_write_bytecode = bool(os.environ.get("PYTHONDONTWRITEBYTECODE"))
    importlib.import_module(first)
    for second in seconds[:-1]:
        child = os.fork()
        if not child:
            _answer(folder, [first, second], mode == "cuda")
        os.waitpid(child, 0)
    _answer(folder, [first, *seconds[-1:]], mode == "cuda")
