"""Describe this Python and its packages, for a cell that takes it as `existing`."""

from __future__ import annotations

import ctypes
import hashlib
import json
import re
import sys
import sysconfig
from pathlib import Path
from typing import Any

from .distributions import Distribution, distributions


def _sites() -> list[str]:
    standard = Path(sysconfig.__file__).parent
    own = {standard, standard.parent, standard / "lib-dynload"}
    folders = (Path(entry).absolute() for entry in sys.path if entry)
    kept = (f for f in folders if f.is_dir() and f not in own and f.name != "lib-dynload")
    return list(dict.fromkeys(map(str, kept)))


def _glibcxx() -> int:
    try:
        ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return 0
    (path, *_) = re.findall(r" (/.*libstdc\+\+.*)", Path("/proc/self/maps").read_text())
    return max(map(int, re.findall(rb"GLIBCXX_3\.4\.(\d+)", Path(path).read_bytes())), default=0)


def _described(distribution: Distribution) -> dict[str, Any]:
    record = distribution.metadata.with_name("RECORD")
    listed = (record if record.is_file() else distribution.metadata).read_bytes()
    required = re.findall(r"^Requires-Dist: *(.*)", distribution.head, re.MULTILINE)
    return {
        "name": distribution.name,
        "version": distribution.version,
        "digest": hashlib.sha256(listed).hexdigest()[:16],
        # What it needs in any case is taken to be there, even where its versions do not fit.
        "extras": [each for each in required if re.search(r";.*\bextra\b", each)],
    }


def main(arguments: list[str]) -> int:
    sites = _sites()
    packages = {each.name: _described(each) for each in distributions(sites)}
    answer = {
        "python": ".".join(map(str, sys.version_info[:3])),
        "program": sys.executable,
        "sites": sites,
        "headers": Path(sysconfig.get_paths()["include"], "Python.h").is_file(),
        "glibcxx": _glibcxx(),
        "packages": [packages[name] for name in sorted(packages)],
    }
    print(f"\nhvd-ci survey: {json.dumps(answer)}")
    return 0
