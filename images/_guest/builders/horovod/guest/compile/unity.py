from __future__ import annotations
import hashlib
import re
from pathlib import Path
from typing import Collection
_INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
_CONTROLLER_SWITCH = re.compile(r"\bHAVE_(MPI|GLOO|CCL)\b|mpi\.h|\"gloo/")
_PROVEN_GLOO = {("37b324704bc1e95f600b01c275036428", "12")}
_GLOO_SOURCES = (".cc", ".h", ".in", ".cmake", ".txt")
def gloo_is_proven(source: Path, toolchain: Path) -> bool:
    digest, top = hashlib.sha256(), source / "third_party/gloo"
    for name in sorted(str(p.relative_to(top)) for p in top.rglob("*") if p.is_file()):
        if name.endswith(_GLOO_SOURCES):
            digest.update(hashlib.sha256(ascii(name).encode() + (top / name).read_bytes()).digest())
    versions = (path.name.split("-")[-2] for path in toolchain.glob("conda-meta/gxx_impl_*.json"))
    return any((digest.hexdigest()[:32], it.split(".")[0]) in _PROVEN_GLOO for it in versions)
def _follows_controller(path: Path, seen: set[Path]) -> bool:
    if path in seen or not path.is_file():
        return False
    seen.add(path)
    text = path.read_text(errors="replace")
    included = ((path.parent / name).resolve() for name in _INCLUDE.findall(text))
    return bool(_CONTROLLER_SWITCH.search(text)) or any(
        _follows_controller(header, seen) for header in included
    )
def groups(source: Path, adapters: Collection[str]) -> dict[str, str]:
    found = {}
    for path in source.glob("third_party/gloo/gloo/**/*.cc"):
        if path.parent.name != "mpi" and path.name != "allreduce_local.cc":
            found[path] = "gloo"
    for path in source.glob("horovod/common/**/*.cc"):
        found[path] = "controller" if _follows_controller(path, set()) else "core"
    for framework in adapters:
        found.update(dict.fromkeys(source.glob(f"horovod/{framework}/*.cc"), "adapter"))
    return {str(path.relative_to(source)): group for path, group in sorted(found.items())}
def write_groups(work: Path, adapters: Collection[str], apart: Collection[str] = ()) -> None:
    lines = [
        f"set([[HVD_CI_GROUP_{path}]] {group})\n"
        for path, group in groups(work / "source", adapters).items()
        if group not in apart
    ]
    (work / "objects/groups.cmake").write_text("".join(lines))
def write_gloo_group(work: Path) -> None:
    write_groups(work, (), apart=("core", "controller"))
def failed_groups(ninja_output: str) -> list[str]:
    return re.findall(r"^FAILED: .*/unity_(\w+)_cxx", ninja_output, re.MULTILINE)
