"""`run.py wheels.fetch FOLDER PACKAGE...`: copy locked files from their indexes. Each is JSON."""

from __future__ import annotations

import json
import shutil

from ..build.fetch import download


def main(arguments: list[str]) -> int:
    folder, *packages = arguments
    for locked in map(json.loads, packages):
        shutil.copy(
            download(locked["name"], locked["file"], locked["sha256"], locked["url"]), folder
        )
    return 0
