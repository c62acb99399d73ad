"""Resolving all of a cell's Python packages at once, with uv."""

import json
import os
import re
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import tomli
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from uv import find_uv_bin

from hvd_ci.diagnosis.causes import CAUSES
from hvd_ci.diagnosis.faults import is_network_fault
from hvd_ci.guest.build.setuppy import what_failed
from hvd_ci.matrix.model import Cell, Index, Platform, Release
from hvd_ci.recipe import requirements, snapshot
from hvd_ci.recipe.layers import layer_of
from hvd_ci.recipe.lockfile import LockedPackage
from hvd_ci.recipe.releases import find_release
from hvd_ci.recipe.sources import Tree
from hvd_ci.support import processes, settings
from hvd_ci.support.errors import BadInput, Failed, Unavailable
from hvd_ci.support.files import cache_folder, make_folder

# Long enough for a release's companions to appear, and short enough to miss what breaks it.
GRACE = timedelta(days=14)


def as_of(cell: Cell, platform: Platform) -> str | None:
    """The last moment whose releases the cell may use."""
    if cell.as_of != "auto":
        return None if cell.as_of == "none" else f"{cell.as_of}T23:59:59Z"
    if not all(package.version for package in cell.packages.values()):
        return None
    pins = requirements.exact_pins(
        requirements.requirements(cell, platform) + requirements.constraints(cell)
    )
    if isinstance(cell.horovod, Release):
        pins["horovod"] = cell.horovod.version
    found = (find_release(name, version) for name, version in pins.items())
    dates = [release.uploaded for release in found if release and release.uploaded]
    return f"{(max(dates) + GRACE).date()}T23:59:59Z" if dates else None


def _project(wanted: list[str], indexes: tuple[Index, ...]) -> str:
    """Only a pyproject.toml can tie one package to one index. JSON strings are TOML strings."""
    named = {canonicalize_name(Requirement(requirement).name) for requirement in wanted}
    lines = [
        '[project]\nname = "cell"\nversion = "0"',
        f"dependencies = {json.dumps(wanted, ensure_ascii=False)}",
        "[tool.uv.sources]",
    ]
    for index in indexes:
        for package in named.intersection(map(canonicalize_name, index.packages)):
            lines.append(f"{json.dumps(package)} = {{index = {json.dumps(index.name)}}}")
    for index in indexes:
        name, url = json.dumps(index.name), json.dumps(index.url)
        lines.append(f"[[tool.uv.index]]\nname = {name}\nurl = {url}\nexplicit = true")
    return "\n".join(lines)


def _horovod(cell: Cell, tree: Tree | None, scratch: Path) -> str:
    name = requirements.horovod(cell)
    if isinstance(cell.horovod, Release):
        return f"{name}=={cell.horovod.version}"
    files = tree.files.items() if tree else ()
    snapshot.write({path: snapshot.File(content) for path, content in files}, scratch / "horovod")
    return f"{name} @ {(scratch / 'horovod').as_uri()}"


def resolve(
    cell: Cell,
    platform: Platform,
    indexes: tuple[Index, ...],
    date: str | None,
    python: Path,
    tree: Tree | None,
) -> list[LockedPackage]:
    wanted = requirements.requirements(cell, platform)
    index_of = {str(canonicalize_name(p)): index.name for index in indexes for p in index.packages}
    command = [find_uv_bin(), "pip", "compile", "pyproject.toml", "--constraints", "limits.txt"]
    command += ["--quiet", "--color=never", "--no-config", "--output-file", "pylock.toml"]
    command += ["--python", str(python), "--python-platform", f"{platform}-manylinux_2_28"]
    cache = make_folder(cache_folder() / "downloads/uv")
    command += ["--no-emit-package", "horovod", "--cache-dir", str(cache)]
    theirs = [kind.distribution for kind in cell.catalog.kinds.values() if kind.pytorch_index]
    backend = requirements.pytorch_backend(cell)
    if backend and theirs[0] not in index_of:
        command += ["--torch-backend", backend]
        index_of.update(dict.fromkeys(theirs, f"pytorch:{backend}"))
    if cell.nightly:
        command.append("--refresh")
    for axis in (axis for axis, package in cell.packages.items() if package.nightly):
        name = requirements.distribution_of(cell, axis, platform)
        command.append(f"--prerelease-package={name}=allow")
    if date:
        command += ["--exclude-newer", date]
        # Few indexes but PyPI say when a file was uploaded.
        command += [f"--exclude-newer-package={name}=false" for name in index_of]

    with processes.scratch() as scratch:
        project = _project([*wanted, _horovod(cell, tree, scratch)], indexes)
        (scratch / "pyproject.toml").write_text(project, encoding="utf-8")
        (scratch / "limits.txt").write_text("\n".join(requirements.constraints(cell)))
        _run_uv(command, scratch, date)
        resolved = tomli.loads((scratch / "pylock.toml").read_text())["packages"]
    locked = [_locked(package, cell, platform, index_of) for package in resolved]
    _require_nightlies(cell, platform, locked)
    _require_one_provider(cell, locked)
    return locked


def _run_uv(command: list[str], scratch: Path, date: str | None) -> None:
    env = {
        "PATH": os.environ.get("PATH", ""),
        "HOME": str(scratch),
        **settings.network_environment(),
        "TMPDIR": str(scratch),
    }
    with (scratch / "uv.log").open("wb") as log:
        child = processes.Child(command, env, scratch, log)
    try:
        code = child.wait()
    finally:
        child.close()
    if code:
        said = settings.redact((scratch / "uv.log").read_text(errors="replace").strip())
        if is_network_fault(said):
            raise Unavailable(
                f"an index does not answer:\n{said}",
                "Check the network, and your pip or uv index, proxy and certificate settings.",
            )
        if re.search(r"Failed to build `horovod @ file:", said):
            raise Failed(
                f"Horovod's setup.py fails [setup-py]\n{what_failed(said)}",
                CAUSES["setup-py"].remedy,
            )
        dated = (
            f" Only releases up to {date[:10]} were considered; `as-of` moves that." if date else ""
        )
        raise Failed(
            f"its packages do not resolve:\n{said}", f"Change the versions that conflict.{dated}"
        )


def _locked(
    package: dict[str, Any], cell: Cell, platform: Platform, index_of: Mapping[str, str]
) -> LockedPackage:
    name = package["name"]
    files = package.get("wheels") or ([package["sdist"]] if "sdist" in package else [])
    hashes = sorted({file["hashes"]["sha256"] for file in files if "sha256" in file["hashes"]})
    if not hashes:
        raise BadInput(
            f"{name} does not come from an index with hashes, and a lock holds no URL",
            "Publish it on an index, and name that under `indexes`.",
        )
    return LockedPackage(
        name=name,
        version=package["version"],
        layer=layer_of(name, cell, platform),
        file=files[0].get("name") or unquote(urlsplit(files[0]["url"]).path.rpartition("/")[2]),
        sha256=hashes,
        size=files[0].get("size", 0),
        index=index_of.get(name, ""),
    )


def _require_nightlies(cell: Cell, platform: Platform, locked: list[LockedPackage]) -> None:
    versions = {package.name: Version(package.version) for package in locked}
    for axis, package in cell.packages.items():
        name = requirements.distribution_of(cell, axis, platform)
        if package.nightly and not versions[name].is_prerelease:
            raise Unavailable(
                f"the index has no nightly of {name}; its newest is {versions[name]}",
                f"Under `indexes`, send {name} to the index that has its nightly builds.",
            )


def _require_one_provider(cell: Cell, locked: list[LockedPackage]) -> None:
    """The second would overwrite the framework that an extension's key names."""
    for axis, kind in cell.catalog.kinds.items():
        names = [package.name for package in locked if re.fullmatch(kind.rivals, package.name)]
        if len(names) > 1:
            raise Failed(
                f"its packages do not resolve:\n{' and '.join(names)} would overwrite each other",
                f"Name the one that your packages need, as in `{axis}: {names[0]}==VERSION`.",
            )
