from __future__ import annotations
import importlib.util
import json
import re
import struct
from contextlib import suppress
from pathlib import Path
from typing import Iterator
from ...frameworks import FRAMEWORKS
from ..binaries.elf import section
from .compiled_packages import libraries_of
_CONTAINER, _MAGIC = "<I2xHQ", 0xBA55ED50
_ENTRY = "<H2xIQ12xI8xQ"
_KINDS = {1: "compute", 2: "sm"}
_SUFFIXES = {1 << 20: "a", 1 << 21: "f"}
def targets_in(library: Path) -> set[str]:
    targets = set()
    with section(library, ".nv_fatbin") as data:
        at = 0
        while at + struct.calcsize(_CONTAINER) <= len(data):
            magic, head, size = struct.unpack_from(_CONTAINER, data, at)
            if magic != _MAGIC or not head:
                at += 8
                continue
            at, end = at + head, at + head + size
            while at < end:
                kind, head, size, number, flags = struct.unpack_from(_ENTRY, data, at)
                if kind in _KINDS:
                    suffix = next((mark for bit, mark in _SUFFIXES.items() if flags & bit), "")
                    targets.add(f"{_KINDS[kind]}_{number}{suffix}")
                at += head + size or end
            at = end
    return targets
def _libraries(owner: str) -> Iterator[Path]:
    kind, _, name = owner.partition(":")
    if kind == "compiled":
        yield from libraries_of(name)
        return
    spec = importlib.util.find_spec(name or kind)
    own = FRAMEWORKS[name].LIBRARIES if name else "mpi_lib"
    for folder in (spec.submodule_search_locations or ()) if spec else ():
        yield from (path for path in Path(folder).rglob("*.so*") if re.match(own, path.name))
def main(arguments: list[str]) -> int:
    answer, *owners = arguments
    by_owner: dict[str, set[str]] = {owner: set() for owner in owners}
    for owner, targets in by_owner.items():
        for library in _libraries(owner):
            with suppress(ValueError):
                targets.update(targets_in(library))
    Path(answer).write_text(json.dumps({owner: sorted(each) for owner, each in by_owner.items()}))
    return 0
