"""A build backend that builds another project as far as its first compile, and notes what it sees.

It is copied beside a made-up project, so that uv sets up the environment and runs it there, on the
cell's Python.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
import tempfile
import traceback
import zipfile
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

_HERE = Path(__file__).resolve().parent


def _backend() -> Any:
    asked = json.loads((_HERE / "question.json").read_text())
    os.chdir(asked["source"])
    sys.path[:0] = [str(Path(each).resolve()) for each in asked["path"]]
    # As in a CPU cell, there is no CUDA to be found, whatever this machine has.
    os.environ["PATH"] = f"{_HERE}/compilers:{Path(sys.executable).parent}:/usr/bin:/bin"
    os.environ.update(CC="gcc", CXX="g++", CUDA_VISIBLE_DEVICES="")
    exists = os.path.exists
    os.path.exists = lambda path: not str(path).startswith("/usr/local/cuda") and exists(path)
    module, _, inside = asked["backend"].partition(":")
    backend = importlib.import_module(module)
    return attrgetter(inside)(backend) if inside else backend


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    # The next hook meets the same error, and notes it.
    with suppress(Exception, SystemExit):
        return list(_backend().get_requires_for_build_wheel())
    return []


def _ask(answer: dict[str, Any], out: Path) -> None:
    backend = _backend()
    if hasattr(backend, "prepare_metadata_for_build_wheel"):
        info = backend.prepare_metadata_for_build_wheel(str(out))
        answer["metadata"] = (out / info / "METADATA").read_text(encoding="utf-8")
    # distutils keeps what setup() was called with, which saves the build.
    described = getattr(sys.modules.get("distutils.core"), "_setup_distribution", None)
    answer["packages"] = [str(name) for name in getattr(described, "packages", None) or ()]
    extensions = getattr(described, "ext_modules", None) or []
    answer["sources"] = [str(path) for each in extensions for path in getattr(each, "sources", ())]
    if not answer["sources"]:
        answer["wheel"] = backend.build_wheel(str(out))
        with zipfile.ZipFile(out / answer["wheel"]) as wheel:
            name = next(each for each in wheel.namelist() if each.endswith(".dist-info/METADATA"))
            answer["metadata"] = wheel.read(name).decode()


def prepare_metadata_for_build_wheel(folder: str, config_settings: object = None) -> str:
    """Write what the other backend did to answer.json, and give uv made-up metadata."""
    answer: dict[str, Any] = {}
    try:
        _ask(answer, Path(tempfile.mkdtemp()))
    except (Exception, SystemExit):
        answer["error"] = traceback.format_exc()
    (_HERE / "answer.json").write_text(json.dumps(answer))
    info = Path(folder, "asking-0.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: asking\nVersion: 0\n")
    return info.name
