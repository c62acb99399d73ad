from __future__ import annotations
import re
from typing import Collection, Mapping
from ..model import FRAMEWORK_BOXES, LAUNCHER_BOXES, Result
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_HEADING = re.compile(r"Available (Frameworks|Controllers|Tensor Operations):\s*$")
_BOX = re.compile(r"\[([X ])\] (\w+)\s*$")
_ROWS = {**dict.fromkeys(FRAMEWORK_BOXES.values(), 1), **dict.fromkeys(LAUNCHER_BOXES.values(), 2)}
_CAUSE_IF_BLANK = {
    **dict.fromkeys(FRAMEWORK_BOXES.values(), "extension-not-built"),
    **dict.fromkeys(LAUNCHER_BOXES.values(), "no-controller"),
    "NCCL": "nccl-missing",
    "CCL": "mpi-missing",
}
def read_boxes(output: str) -> dict[str, bool] | None:
    rows: dict[str, list[bool]] = {}
    started = False
    for line in _COLOUR.sub("", output).splitlines():
        started = started or bool(_HEADING.search(line))
        box = _BOX.search(line)
        if started and box:
            rows.setdefault(box.group(2), []).append(box.group(1) == "X")
    if any(len(rows.get(name, ())) < count for name, count in _ROWS.items()):
        return None
    return {name: all(ticks) for name, ticks in rows.items()}
def judge_boxes(
    boxes: Mapping[str, bool], wanted: Mapping[str, bool], hollow: Collection[str]
) -> Result:
    real = {**boxes, **dict.fromkeys(hollow, False)}
    faults = []
    for name, want in wanted.items():
        if want and not real.get(name):
            state = "is ticked but has no extension" if boxes.get(name) else "is not ticked"
            faults.append((f"{name} {state}", _CAUSE_IF_BLANK.get(name, "build-env")))
    if not faults and not any(real[name] for name in LAUNCHER_BOXES.values()):
        faults.append(("neither MPI nor Gloo is ticked", "no-controller"))
    missing = bool(faults)
    for name, want in wanted.items():
        if real.get(name) and not want:
            cause = "no-controller" if name in LAUNCHER_BOXES.values() else "build-env"
            faults.append((f"{name} is ticked but was not asked for", cause))
    if faults:
        remedy = "Build Horovod again without it, or ask for it in the matrix."
        detail = "; ".join(text for text, _ in faults)
        return Result(detail, faults[0][1], None if missing else remedy)
    ticked = ", ".join(name for name, tick in real.items() if tick)
    always = "".join(f" ({name} too, as it always does)" for name in hollow if boxes[name])
    return Result(f"ticks {ticked}{always}")
