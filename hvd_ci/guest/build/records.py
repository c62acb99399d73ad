"""Leave in the image what it was built from, and what it must contain."""

from __future__ import annotations

import shutil

from .common import BUILD, ROOT


def main(arguments: list[str]) -> int:
    for record in (BUILD / "records").iterdir():
        shutil.copyfile(record, ROOT / record.name)
    return 0
