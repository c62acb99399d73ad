from __future__ import annotations
import gc
import importlib
import itertools
import json
import os
import re
import signal
import sys
import tempfile
import traceback
from concurrent.futures import Executor
from pathlib import Path
from typing import Callable, Mapping, NamedTuple, Optional, Sequence
from ...processes import RUN_GUEST, Completed
from ..failures import failure
from ..horovodrun_hook import collect_seldom
from ..model import Result
from ..sandbox import Sandbox, restore_bytecode_setting, write_report
from .cuda_libraries import CudaFindings, inspect_cuda
_CUDA_REMEDY = (
    "Install the CUDA and cuDNN that this release of the framework was built for, where it looks "
    "for them or on `LD_LIBRARY_PATH`."
)
_LAST_WORDS = (r"what\(\): +(.+)", r"Fatal Python error: (.+)", r"(.+)\s*\Z")
HANGS, KILLED = "it hangs", "it is killed"
SOUGHT_HOROVOD = "sought-horovod"
Faults = Mapping[str, Mapping[str, Optional[str]]]
class Imports(NamedTuple):
    ended: Completed
    findings: Mapping[str, CudaFindings]
def _run_imports(first: str, seconds: Sequence[str], cuda: bool, sandbox: Sandbox) -> Imports:
    folder = Path(tempfile.mkdtemp(dir=sandbox.folder))
    program = [*RUN_GUEST, "probe.environment.framework_imports", str(folder)]
    ended = sandbox.run([*program, "cuda" if cuda else "plain", first, *seconds])
    answers = {path.stem: json.loads(path.read_text()) for path in folder.glob("*.json")}
    return Imports(ended, {name: CudaFindings(*answer) for name, answer in answers.items()})
def judge_cuda(name: str, required: bool, sandbox: Sandbox) -> Result:
    ended, findings = _run_imports(name, (), True, sandbox)
    cuda = findings.get(name)
    if not cuda:
        result = failure(ended, f"loading {name}'s CUDA libraries", None, "cuda-mismatch")
    elif cuda.faults:
        result = Result("; ".join(dict.fromkeys(cuda.faults)), "cuda-mismatch", _CUDA_REMEDY)
    elif not cuda.loaded:
        unknown = f"{name} does not record which CUDA libraries it opens, so none was checked"
        return Result(unknown, warning=f"{unknown}.")
    else:
        lacks = f"{name} does not find {', '.join(cuda.lacks)}, which only its profiler needs."
        detail = f"{name} finds {', '.join(cuda.loaded)}; nothing ran on a GPU"
        return Result(detail, warning=lacks if cuda.lacks else None)
    if required:
        return result
    warning = f"Horovod was built for GPUs, but {name} cannot use one here: {result.detail}."
    return Result(result.detail, warning=warning)
def start_together(
    names: Sequence[str], cuda: bool, known: Faults, sandbox: Sandbox, pool: Executor
) -> Callable[[], dict[str, Result]]:
    started = {
        first: pool.submit(faults_after, first, names, cuda, sandbox)
        for first in names
        if len(names) > 1 and first not in known
    }
    def results() -> dict[str, Result]:
        faults = {**known, **{first: each.result() for first, each in started.items()}}
        pairs = itertools.combinations(names, 2)
        return {f"together:{one}:{other}": _judge_pair(one, other, faults) for one, other in pairs}
    return results
def faults_after(
    first: str, names: Sequence[str], cuda: bool, sandbox: Sandbox
) -> dict[str, str | None]:
    seconds = [name for name in names if name != first]
    shared = _run_imports(first, seconds, cuda, sandbox)
    faults = {second: _fault(shared, second) for second in seconds}
    for second in seconds:
        if second not in shared.findings and len(seconds) > 1:
            faults[second] = _fault(_run_imports(first, [second], cuda, sandbox), second)
    return faults
def _fault(imports: Imports, last: str) -> str | None:
    if last in imports.findings:
        return "; ".join(dict.fromkeys(imports.findings[last].faults)) or None
    if imports.ended.code is None:
        return HANGS
    if imports.ended.code == 128 + signal.SIGKILL:
        return KILLED
    matches = filter(None, (re.search(words, imports.ended.output) for words in _LAST_WORDS))
    return next((match[1].strip()[:300] for match in matches), f"exit code {imports.ended.code}")
def _judge_pair(one: str, other: str, faults: Faults) -> Result:
    orders = ((one, other), (other, one))
    broken = [(first, second) for first, second in orders if faults[first][second]]
    if not broken:
        return Result(f"{one} and {other} import together, in either order")
    detail = "; ".join(f"`import {a}, {b}` fails: {faults[a][b]}" for a, b in broken)
    if len(broken) == 1:
        first, second = broken[0]
        advice = f"Import {second} before {first}; that order works."
    else:
        advice = f"No order works, so use {one} and {other} in separate processes."
    return Result(detail, warning=f"{detail.rstrip('.')}. {advice}")
def _answer(folder: str, names: Sequence[str], cuda: bool) -> None:
    try:
        modules = {name: importlib.import_module(name) for name in names}
        gc.collect(0)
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
class _HorovodWatch:
    def __init__(self, note: Path) -> None:
        self._note = note
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "horovod":
            self._note.touch()
def main(arguments: list[str]) -> None:
    folder, mode, first, *seconds = arguments
    restore_bytecode_setting()
    collect_seldom()
    sys.meta_path.insert(0, _HorovodWatch(Path(folder).with_name(SOUGHT_HOROVOD)))
    importlib.import_module(first)
    for second in seconds[:-1]:
        child = os.fork()
        if not child:
            _answer(folder, [first, second], mode == "cuda")
        os.waitpid(child, 0)
    _answer(folder, [first, *seconds[-1:]], mode == "cuda")
