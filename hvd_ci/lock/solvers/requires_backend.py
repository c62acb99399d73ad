"""A build backend that only asks another one what it needs besides build-system.requires.

It is copied beside a made-up project, so that uv sets up the environment and runs it there, on the
cell's Python.
"""

import importlib
import json
import os
import sys
from operator import attrgetter
from pathlib import Path

_HERE = Path(__file__).resolve().parent


def prepare_metadata_for_build_wheel(folder: str, config_settings: object = None) -> str:
    """Write the other backend's needs to answer.json, and give uv made-up metadata."""
    asked = json.loads((_HERE / "question.json").read_text())
    os.chdir(asked["source"])
    sys.path[:0] = [str(Path(each).resolve()) for each in asked["path"]]
    module, _, inside = asked["backend"].partition(":")
    backend = importlib.import_module(module)
    backend = attrgetter(inside)(backend) if inside else backend
    needed: object = getattr(backend, "get_requires_for_build_wheel", list)()
    (_HERE / "answer.json").write_text(json.dumps(needed))
    info = Path(folder, "asking-0.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: asking\nVersion: 0\n")
    return info.name
