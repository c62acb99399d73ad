"""Find the source of each package that is installed from a folder, for sitecustomize.py."""

from __future__ import annotations

import filecmp
import json
import os
import sys
import tempfile
from hashlib import sha256
from pathlib import Path
from typing import Collection, Iterator, Mapping

from ..distributions import canonical, info_folder, recorded_files
from .startup.sitecustomize import INSTALLED_VARIABLE


def announce(projects: Mapping[str, str], editable: Collection[str], launch: str) -> None:
    """Write where each installed package has its source, and name that file in the environment.

    `projects` maps each distribution to its folder, and `editable` has some of those folders.
    `launch` is any text that tells this launch from others, and is the same on all its hosts.
    """
    sources: dict[str, str] = {}
    in_place: list[str] = []
    linked: list[str] = []
    for distribution, project in projects.items():
        info = info_folder(canonical(distribution), sys.path)
        if not (info and (info / "RECORD").is_file()):
            continue
        for top, files in _by_top(info / "RECORD").items():
            home = _home(Path(project), files)
            if home:
                installed = info.parent.resolve() / top
                sources[str(installed)] = str(home / top)
                if project in editable:
                    linked += _link(installed, home / top)
                    if _runs_in_place(info.parent, files):
                        in_place.append(str(home / top))
    wheels_only = sorted({*projects.values()} - {*editable})
    answer = {"sources": sources, "wheels_only": wheels_only}
    answer.update(in_place=in_place, linked=linked)
    with tempfile.NamedTemporaryFile("w", prefix="hvd-ci-installed-", delete=False) as file:
        json.dump(answer, file)
    # The same path on every host, since launchers hand the first one's variables to all.
    path = Path(file.name).with_name(f"hvd-ci-installed-{sha256(os.fsencode(launch)).hexdigest()}")
    Path(file.name).replace(path)
    os.environ[INSTALLED_VARIABLE] = str(path)


def _by_top(record: Path) -> dict[str, list[Path]]:
    """Group the files of a RECORD by their top-level package or module."""
    files: dict[str, list[Path]] = {}
    for file in map(Path, recorded_files(record)):
        module = len(file.parts) == 1 and file.suffix in (".py", ".so")
        if (module or file.parts[0].isidentifier()) and "__pycache__" not in file.parts:
            files.setdefault(file.parts[0], []).append(file)
    return files


def _home(source: Path, files: list[Path]) -> Path | None:
    """Find the folder that has most of the files: the project's own, `src`, or one like it."""
    homes = [source, source / "src", *sorted(source.glob("[!.]*"))]
    counts = {
        home: sum(os.path.exists(home / file) for file in files)  # noqa: PTH110 (Path's can raise)
        for home in homes
        if home != source / "build" and os.path.exists(home / files[0].parts[0])  # noqa: PTH110
    }
    return max(counts, key=counts.__getitem__, default=None)


def _runs_in_place(site: Path, files: list[Path]) -> bool:
    """Return whether an editable package can be imported from its source.

    It cannot if the build made a library or data, which a package looks for beside its `__file__`.
    """
    made = (file for file in files if not (site / file).is_symlink())
    return all(
        file.suffix == ".py" and file.parts[1:] not in ((), ("__init__.py",)) for file in made
    )


def _link(installed: Path, own: Path) -> Iterator[str]:
    """Replace installed copies with links to the source. Yield the folders that were listed."""
    if installed.is_symlink() or own.name == "__pycache__":
        return
    if installed.is_dir() and own.is_dir():
        yield str(own)
        for each in own.iterdir():
            yield from _link(installed / each.name, each)
    elif not installed.exists():
        installed.symlink_to(own)
    elif installed.is_file() and own.is_file() and filecmp.cmp(installed, own, shallow=False):
        installed.unlink()
        installed.symlink_to(own)
