"""Square an installed package with its source folder, which comes first on a suite's path."""

from __future__ import annotations

import csv
import filecmp
import json
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Mapping

from ..distributions import canonical, info_folder
from .startup.sitecustomize import BUILT_VARIABLE


def reconcile(sources: Mapping[str, str]) -> None:
    """`sources` has the folder of each distribution. The answer is for sitecustomize.py."""
    # The modules that only the build has made, with the packages that hold them.
    generated: set[str] = set()
    # The source folder of each package in which it made more than Python files.
    whole: dict[str, str] = {}
    for distribution, source in sources.items():
        info = info_folder(canonical(distribution), sys.path)
        if not (info and (info / "RECORD").is_file()):
            continue
        for top, files in _by_top(info / "RECORD").items():
            home = _home(Path(source), files)
            if home is None:
                continue
            for file in files:
                if _link_if_same(info.parent / file, home / file):
                    continue
                if file.suffix in (".py", ".so"):
                    parts = [*file.parts[:-1], file.name.partition(".")[0]]
                    generated.update(".".join(parts[: n + 1]) for n in range(len(parts)))
                if file.suffix != ".py" and len(file.parts) > 1:
                    whole[top] = f"{home}/{top}"
    if generated or whole:
        with tempfile.NamedTemporaryFile("w", prefix="hvd-ci-built-", delete=False) as answer:
            json.dump({"generated": sorted(generated), "whole": whole}, answer)
        os.environ[BUILT_VARIABLE] = answer.name


def _by_top(record: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for row in filter(None, csv.reader(record.read_text("utf-8").splitlines())):
        file = Path(row[0])
        module = len(file.parts) == 1 and file.suffix in (".py", ".so")
        if (module or file.parts[0].isidentifier()) and "__pycache__" not in file.parts:
            found.setdefault(file.parts[0], []).append(file)
    return found


def _home(source: Path, files: list[Path]) -> Path | None:
    """The folder that has most of these: the project's own, `src`, or one like it."""
    homes = [source, source / "src", *sorted(source.glob("[!.]*"))]
    counts = {
        home: sum(os.path.exists(home / file) for file in files)  # noqa: PTH110 (Path's can raise)
        for home in homes
        if home != source / "build" and os.path.exists(home / files[0].parts[0])  # noqa: PTH110
    }
    return max(counts, key=counts.__getitem__, default=None)


def _link_if_same(installed: Path, own: Path) -> bool:
    """Whichever copy is imported, coverage and tracebacks then lead to the project's file."""
    try:
        same = filecmp.cmp(installed, own, shallow=False)
    except OSError:
        return False
    if same and own.suffix == ".py" and installed.resolve() != own.resolve():
        with suppress(PermissionError):
            installed.unlink()
            installed.symlink_to(own)
    return same
