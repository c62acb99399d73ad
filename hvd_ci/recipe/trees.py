"""The files of a package that is built from a folder or a git ref, and of a project."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hvd_ci.guest.build.tracked import LISTING
from hvd_ci.matrix import projects, values
from hvd_ci.matrix.model import GitRef, Matrix
from hvd_ci.recipe import checkout, digests, exported, ignored, snapshot, sources

LIMIT_BYTES = 2**30
# What git, editors, test tools and a build in place leave behind.
_LITTER = re.compile(
    r"\.(git|hg|nox|tox|eggs|idea|vscode|coverage|DS_Store|\w+_cache|hypothesis)|__pycache__"
    r"|.*(\.egg-info|\.pyc|\.o|\.(cpython-[\w-]+|abi3)\.so|\.sw[op]|~)"
)
_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_BACKEND_TABLES = ("setuptools", "poetry", "hatch", "flit", "pdm")


@dataclass(frozen=True, eq=False)
class SourceTree:
    """Read once: what is keyed is what is compiled."""

    files: snapshot.Snapshot
    commit: str = ""
    # For a backend that would ask git, which is not there in a build.
    described: str = "0"
    date: str = ""

    @cached_property
    def digest(self) -> str:
        return snapshot.digest(self.files)

    def archive(self) -> bytes:
        return snapshot.archive({f"source/{path}": file for path, file in self.files.items()})

    def pyproject(self, subdirectory: str) -> dict[str, Any]:
        file = self.files.get(os.path.normpath(f"{subdirectory}/pyproject.toml"))
        return projects.parse_pyproject(file.content, "pyproject.toml") if file else {}


def is_litter(path: Path) -> bool:
    if _LITTER.fullmatch(path.name):
        return True
    return os.access(path, os.R_OK | os.X_OK) and path.is_dir() and checkout.is_output(path)


def read_folder(matrix: Matrix, folder: Path) -> snapshot.Snapshot:
    """All that a build may need, less what git ignores and what a build or hvd-ci itself wrote."""
    outputs = {folder / "build", folder / "dist", matrix.root / "images", matrix.path}
    is_ignored = ignored.Ignored(folder, matrix.root)

    def skip(path: Path) -> bool:
        is_output = path in outputs and not (path / "__init__.py").exists()
        return is_output or is_litter(path) or is_ignored(path)

    found, size = [], 0
    for path in snapshot.walk(folder, skip):
        if path.is_file() and not exported.is_exported(path):
            found.append(path)
            size += path.stat().st_size
        if size > LIMIT_BYTES:
            raise ValueError(f"{folder} holds over 1 GiB. Name the folder of the package alone.")
    files = {path.relative_to(folder).as_posix(): snapshot.read(path) for path in found}
    return _with_listing(files, folder)


def _with_listing(files: dict[str, snapshot.File], folder: Path) -> snapshot.Snapshot:
    """Only for setuptools-scm, or each `git add` would compile any other package again."""
    describing = (f for name, f in files.items() if name.rpartition("/")[2] in _BUILD_FILES)
    if not any(re.search(rb"(?i)setuptools[-_]scm", file.content) for file in describing):
        return files
    names = "".join(f"{name}\0" for name in ignored.tracked(folder) if name in files)
    return {**files, LISTING: snapshot.File(os.fsencode(names))}


def fetch(matrix: Matrix, source: GitRef, commit: str) -> SourceTree:
    with sources.checked_out(source, matrix.root, commit, history=True) as (commit, clone):
        paths = snapshot.walk(clone, lambda path: path.name == ".git")
        files = {p.relative_to(clone).as_posix(): snapshot.read(p) for p in paths if p.is_file()}
        listed = _with_listing(files, clone)
        said = sources.git(clone, "describe", "--tags", "--long", "--always", "--match=*[0-9]*")
        date = sources.git(clone, "log", "-1", "--format=%cs")
    tag = re.fullmatch(r"\D*(.+)-(\d+)-g\w+", said)
    version = values.release(tag[1]) if tag else None
    if not (tag and version and tag[2] == "0"):
        version = f"{(version or '0').partition('+')[0]}+g{commit[:9]}"
    return SourceTree(listed, commit, version, date)


def metadata_digest(folder: Path) -> str:
    """Of all that says what the project depends on, so that no other edit makes a lock stale."""
    pyproject = projects.read_pyproject(folder)
    backend = projects.build_requirements(pyproject)
    if static := projects.static_metadata(pyproject):
        return digests.of_json([backend, static])[:12]
    tools = {name: pyproject.get("tool", {}).get(name) for name in _BACKEND_TABLES}
    texts = {"pyproject.toml": repr([backend, pyproject.get("project"), tools]).encode()}

    def take(path: Path) -> None:
        with suppress(OSError):
            texts[path.relative_to(folder).as_posix()] = path.read_bytes().replace(b"\r\n", b"\n")

    take(folder / "setup.py")
    take(folder / "setup.cfg")
    named = re.findall(r"\w[\w./-]*\.(?:txt|in)\b", b" ".join(texts.values()).decode("latin-1"))
    listed = (*folder.glob("*require*"), *folder.glob("*require*/**/*"))
    for path in (*listed, *(folder / name for name in named if "CMakeLists" not in name)):
        if path.suffix in (".txt", ".in"):
            take(path)
    return digests.of_files(texts)[:12]
