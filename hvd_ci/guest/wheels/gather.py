"""`run.py wheels.gather FOLDER`: turn installed packages back into unpacked wheels.

FOLDER/job.json says which. Each goes to FOLDER/trees/NAME, and what was found to facts.json.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any, Mapping

from ..distributions import PREBUILT, Distribution, built_for
from .installed import PREFIX, closure, everything, files_of, site_of
from .libraries import Linker

# An installer's own notes, in the .dist-info.
_OF_INSTALLER = {"RECORD", "INSTALLER", "REQUESTED", "direct_url.json"}
_OF_INSTALLER |= {"uv_cache.json", "uv_build.json"}
# The second form is what an installer writes where the interpreter's path is long.
_SHEBANG = re.compile(rb"\A(?:#!/bin/sh\n'''exec'.*\n' '''|#!\S*/python[\d.]*)(?=\s)")


def _entry_points(info: Path) -> set[str]:
    listed = info / "entry_points.txt"
    text = listed.read_text("utf-8") if listed.is_file() else ""
    sections = re.findall(r"^\[(?:console|gui)_scripts\](.*?)(?=^\[|\Z)", text, re.M | re.S)
    return set(re.findall(r"^\s*([^\s=]+)\s*=", "".join(sections), re.M))


def _place_in_wheel(name: str, dist: Distribution) -> Path | None:
    """Return an installed file's path in the wheel, or None if an installer makes it itself."""
    path, info = Path(name), dist.metadata.parent
    if "__pycache__" in path.parts or (path.parts[0] == info.name and path.name in _OF_INSTALLER):
        return None
    if path.parts[0] != "..":
        return path
    data = Path(info.name).with_suffix(".data")
    outside = Path(os.path.relpath(site_of(dist) / path, PREFIX))
    if outside.parent != Path("bin"):
        return data / "data" / outside
    return None if outside.name in _entry_points(info) else data / "scripts" / outside.name


def _unpack(dist: Distribution, tree: Path) -> dict[Path, Path]:
    """Copy a distribution's files into `tree`. Map each copy to its installed file."""
    copies = {}
    for name in files_of(dist):
        place = _place_in_wheel(name, dist)
        if place:
            source, copy = Path(os.path.normpath(site_of(dist) / name)), tree / place
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)
            if source.parent == PREFIX / "bin":
                copy.write_bytes(_SHEBANG.sub(b"#!python", copy.read_bytes()))
            copies[copy] = source
    return copies


def _gather(
    dist: Distribution, job: Mapping[str, Any], present: Mapping[str, Distribution], tree: Path
) -> dict[str, Any]:
    against = [*job["wheels"][dist.name], *(built_for(dist.name, sys.path) or ())]
    wanted = [dist.name, *(job["spellings"].get(name, name) for name in against)]
    linker = Linker(job["patchelf"], present, closure(wanted, present))
    for copy, source in _unpack(dist, tree).items():
        linker.relink(copy, source)
    # It may link a package that nothing declares, as Horovod does oneCCL's.
    undeclared = linker.providers - closure(wanted, present)
    return {
        "against": sorted({*against, *undeclared}),
        "closure": sorted(closure([*wanted, *undeclared], present) - {dist.name}),
        "small": sorted(closure([dist.name], present) - closure(wanted[1:], present)),
        "provided": sorted(linker.provided),
        "outside": linker.outside,
    }


def main(arguments: list[str]) -> int:
    folder = Path(arguments[0])
    job, present = json.loads((folder / "job.json").read_text()), everything()
    wheels = {
        name: _gather(present[name], job, present, folder / "trees" / name)
        for name in job["wheels"]
        if not present[name].metadata.with_name(PREBUILT).exists()
    }
    versions = {name: each.version for name, each in present.items()}
    facts = {"root": str(PREFIX.parent), "versions": versions, "wheels": wheels}
    (folder / "facts.json").write_text(json.dumps(facts))
    return 0
