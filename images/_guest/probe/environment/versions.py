from __future__ import annotations
import platform
import re
from typing import Any, Mapping
from ...distributions import canonical
from ...frameworks import FRAMEWORKS
from ..model import Result
_NIGHTLY = re.compile(r"dev\d*|(a|b|rc)20\d{6}")
_SPELLINGS = {"alpha": "a", "beta": "b", "c": "rc", "pre": "rc", "rev": "post", "r": "post"}
_REBUILD = "Install nothing after the locked packages: add it to the cell's `pip`, and build again."
def _comparable(version: str) -> str:
    public, _, local = version.lower().lstrip("v").partition("+")
    parts = re.findall(r"\d+|[a-z]+", public)
    text = ".".join(str(int(p)) if p.isdigit() else _SPELLINGS.get(p, p) for p in parts)
    return re.sub(r"(\.0)+(?=\.[a-z]|$)", "", text) + "+" + canonical(local)
def judge_lock(lock: Mapping[str, Any], present: Mapping[str, list[str]]) -> Result:
    inherited = {
        each["name"]: each["version"] for each in lock.get("existing", {}).get("packages", ())
    }
    locked = {
        **inherited,
        **{canonical(each["name"]): each["version"] for each in lock["packages"]},
    }
    built = {each["name"]: each for each in lock["packages"] if each.get("layer") == "compiled"}
    if lock["horovod"]:
        built["horovod"] = lock["horovod"]
    for name, package in built.items():
        locked[name] = package["version"].split("+")[0] if package.get("file") else None
    faults = {}
    for name in sorted({*locked, *present}):
        have, want = present.get(name, []), locked.get(name)
        same = [v.split("+")[0] for v in have] if name in built else have
        same = [want] if want in have and want == inherited.get(name) else same
        if name not in locked:
            faults[name] = f"{name} {have[0]} is installed but not locked"
        elif not have:
            faults[name] = f"{name} {want or ''} is locked but not installed"
        elif want and {_comparable(version) for version in same} != {_comparable(want)}:
            faults[name] = f"{name} is {' and '.join(have)}, but the lock has {want}"
    own = [{"name": "python", "version": lock["existing"]["python"]}] if "existing" in lock else []
    for package in own or lock.get("conda", {}).get("python", ()):
        running, want = platform.python_version(), package["version"]
        if package["name"] == "python" and _comparable(want) != _comparable(running):
            faults["python"] = f"Python is {running}, but the lock has {want}"
    if not faults:
        return Result(f"{len(locked)} packages, all as locked")
    detail = "; ".join(faults.values())
    if any(re.fullmatch(each.PROVIDERS, name) for each in FRAMEWORKS.values() for name in faults):
        return Result(detail, "stale-build")
    cause = next((name for name in ("numpy", "protobuf") if name in faults), "build-env")
    return Result(detail, cause, _REBUILD)
def judge_nightly(axis: str, distribution: str, present: Mapping[str, list[str]]) -> Result:
    stem = re.escape(re.sub("-nightly$", "", distribution))
    provides = FRAMEWORKS[axis].PROVIDERS if axis in FRAMEWORKS else f"{stem}(-nightly)?"
    providers = [
        (name, version)
        for name, versions in sorted(present.items())
        for version in versions
        if re.fullmatch(provides, name)
    ]
    listed = ", ".join(f"{name} {version}" for name, version in providers) or "nothing"
    if providers and all(_NIGHTLY.search(version) for _, version in providers):
        return Result(f"{listed} is installed")
    remedy = f"Check that the index has nightlies of {axis}, and that nothing requires a release."
    return Result(f"a nightly was asked for, but {listed} is installed", "build-env", remedy)
