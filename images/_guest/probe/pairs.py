from __future__ import annotations
import argparse
import json
import os
import re
import sys
from pathlib import Path
from typing import Sequence
from ..distributions import info_folder, recorded_files
from .environment.framework_imports import HANGS, KILLED, SOUGHT_HOROVOD, Faults, faults_after
from .sandbox import TIMEOUT_SECONDS, opened
_OWN_FILE = re.compile(r"horovod/.*|horovod-[^/]*\.dist-info/.*|(\.\./)+bin/horovodrun")
def _horovod_keeps_to_itself() -> bool:
    info = info_folder("horovod", sys.path)
    if not info or not (info / "RECORD").is_file():
        return False
    entry_points = info / "entry_points.txt"
    text = entry_points.read_text("utf-8") if entry_points.is_file() else ""
    groups = set(re.findall(r"^\s*\[(.*)\]", text, re.MULTILINE)) - {"console_scripts"}
    return not groups and all(map(_OWN_FILE.fullmatch, recorded_files(info / "RECORD")))
def still_true(answer: Path, names: Sequence[str], cuda: bool) -> Faults:
    stored = json.loads(answer.read_text())
    same = (sorted(stored["frameworks"]), stored["cuda"]) == (sorted(names), cuda)
    return dict(stored["faults"]) if same and _horovod_keeps_to_itself() else {}
def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="run.py probe.pairs")
    parser.add_argument("answer", type=Path)
    parser.add_argument("frameworks", nargs="+")
    parser.add_argument("--cuda", action="store_true", help="also open their CUDA libraries")
    options = parser.parse_args(arguments)
    names, cuda = options.frameworks, options.cuda
    print(f"importing {', '.join(names)} in pairs", flush=True)
    with opened(names, len(os.sched_getaffinity(0)), TIMEOUT_SECONDS) as (sandbox, pool):
        found = list(pool.map(lambda first: faults_after(first, names, cuda, sandbox), names))
        sought = (sandbox.folder / SOUGHT_HOROVOD).exists()
    lasting = {
        first: faults
        for first, faults in zip(names, found)
        if not sought and not {HANGS, KILLED} & set(faults.values())
    }
    options.answer.parent.mkdir(parents=True, exist_ok=True)
    options.answer.write_text(json.dumps({"frameworks": names, "cuda": cuda, "faults": lasting}))
    return 0
