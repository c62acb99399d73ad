"""Run `uv pip compile`, and read its answer."""

import errno
import json
import os
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import tomli
from packaging.utils import canonicalize_name
from packaging.version import Version
from uv import find_uv_bin

from hvd_ci.diagnosis.causes import is_network_fault
from hvd_ci.lock.lockfile import LockedPackage
from hvd_ci.lock.solvers.index_pinning import IndexPins
from hvd_ci.matrix.model import Index, Platform, Role
from hvd_ci.spec.requirements import name_in
from hvd_ci.support import processes, settings, web
from hvd_ci.support.errors import BadInput, Failed, Unavailable
from hvd_ci.support.files import cache_folder, make_folder
from hvd_ci.support.redaction import redact

Resolved = dict[str, Any]


class Unresolved(Failed):
    """uv found no solution. The message is uv's own."""


def toml(value: object) -> str:
    """Write a value as inline TOML, whose strings and lists are also JSON's."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{toml(key)} = {toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _remedy_for_address(package: Resolved) -> str:
    name = package["name"]
    if git := package.get("vcs"):
        ref = git.get("requested-revision") or git["commit-id"]
        inside = f"#subdirectory={git['subdirectory']}" if git.get("subdirectory") else ""
        return (
            f'In the matrix, add `overrides: ["{name} @ git+{redact(git["url"])}@{ref}{inside}"]`.'
        )
    return (
        f"In the matrix, add `overrides: [{name}==VERSION]` to take it from an index, which "
        "`indexes` can name."
    )


@cache
def _size_at(url: str) -> int:
    with suppress(OSError, ValueError):
        if url.startswith("file:"):
            return Path(url2pathname(urlsplit(url).path)).stat().st_size
        reply = web.session_for(url).head(url, allow_redirects=True)
        return int(reply.headers.get("Content-Length", 0)) if reply.ok else 0
    return 0


def _add_sizes(answer: list[Resolved]) -> None:
    """Ask for the sizes that an index leaves out, as PyTorch's does. The disk check needs them."""
    files = (package["wheels"][0] for package in answer if package.get("wheels"))
    unsized = [file for file in files if "url" in file and not file.get("size")]
    with ThreadPoolExecutor(8) as pool:
        for file, size in zip(
            unsized, pool.map(_size_at, [f["url"] for f in unsized]), strict=True
        ):
            file["size"] = size


class UvCompile:
    """The requirements, options and settings for one `uv pip compile`."""

    def __init__(
        self, scratch: Path, python: Path, platform: Platform, indexes: Sequence[Index]
    ) -> None:
        self.scratch = scratch
        self.wanted: list[str] = []
        self.options = ["--python", str(python), "--python-platform", f"{platform}-manylinux_2_28"]
        self.settings: dict[str, object] = {}
        # Whether what uv has cached may be out of date.
        self.refresh = False
        # For what builds a source package to read its metadata.
        self.env: dict[str, str] = {}
        self.index_of = {str(canonicalize_name(p)): i.name for i in indexes for p in i.packages}
        # What uv printed, warnings included.
        self.output = ""
        self._indexes = indexes
        self._pins = IndexPins(scratch, indexes)
        self._backend = ""
        # Listed under `indexes`, and yet what uv would take from PyTorch's index.
        self._contested: set[str] = set()
        self._shown: dict[str, str] = {}

    def add(self, role: Role, lines: Iterable[str], shown: str = "the matrix") -> None:
        """Add a file of requirements or limits. `shown` replaces its name in uv's messages."""
        if text := "\n".join(lines):
            name = f"lines-{len(self._shown)}.txt"
            self._shown[name] = shown
            (self.scratch / name).write_text(text, encoding="utf-8")
            self.options += [name] if role == "pip" else [f"--{role}={name}"]

    def hide(self, *names: str) -> None:
        """Leave these packages out of the answer."""
        self.options += [f"--no-emit-package={name}" for name in names]

    def stand_in(self, name: str, version: str, requires: Iterable[str]) -> str:
        """Return the requirement of an empty wheel, which is not locked."""
        self.hide(name)
        return f"{name} @ {self.empty_wheel(name, version, requires)}"

    def empty_wheel(self, name: str, version: str, requires: Iterable[str] = ()) -> str:
        """Make a wheel that has only metadata, and return its URL."""
        stem = f"{name.replace('-', '_')}-{Version(version)}"
        path = make_folder(self.scratch / "stand-ins") / f"{stem}-py3-none-any.whl"
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Dist: {each}" for each in requires]
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(lines) + "\n")
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
            wheel.writestr(f"{stem}.dist-info/RECORD", "")
        return path.as_uri()

    def use_pytorch_index(self, backend: str, names: Iterable[str]) -> None:
        """Take these names from PyTorch's index, unless they are tied to another directly."""
        self._backend = f"pytorch:{backend}"
        self.options += ["--torch-backend", backend]
        theirs = set(names)
        self._contested = (theirs & self.index_of.keys()) - self._sources().keys()
        self.index_of = dict.fromkeys(sorted(theirs), self._backend) | self.index_of

    def exclude_newer(self, date: str | None, undated: Iterable[str] = ()) -> None:
        """Exclude the releases after a date, except those of the `undated` packages."""
        if date:
            self.options += ["--exclude-newer", date]
            # Few indexes but PyPI say when a file was uploaded.
            free = {*self.index_of, *undated}
            self.options += [f"--exclude-newer-package={name}=false" for name in sorted(free)]

    def _sources(self) -> dict[str, dict[str, str]]:
        named = {name_in(requirement) for requirement in self.wanted if "@" not in requirement}
        own = {index.name for index in self._indexes}
        return {n: {"index": i} for n, i in self.index_of.items() if n in named and i in own}

    def _project(self) -> str:
        """Write the requirements as a pyproject.toml, which alone can tie one to an index."""
        lines = ['[project]\nname = "cell"\nversion = "0"', f"dependencies = {toml(self.wanted)}"]
        lines += ["[tool.uv]", f"sources = {toml(self._sources())}"]
        for index in self._indexes:
            name, url = toml(index.name), toml(index.url)
            lines.append(f"[[tool.uv.index]]\nname = {name}\nurl = {url}\nexplicit = true")
        return "\n".join(lines)

    def run(self) -> list[Resolved]:
        """Resolve, and return the packages as pylock.toml lists them."""
        answer = self._compile()
        while strays := self._contested & {package["name"] for package in answer}:
            self._contested -= strays
            self.wanted += sorted(strays)
            answer = self._compile()
        _add_sizes(answer)
        return answer

    def _compile(self) -> list[Resolved]:
        scratch = self.scratch
        (scratch / "pyproject.toml").write_text(self._project(), encoding="utf-8")
        config = "".join(f"{key} = {toml(value)}\n" for key, value in self.settings.items())
        (scratch / "settings.toml").write_text(config, encoding="utf-8")
        command = [find_uv_bin(), "pip", "compile", "pyproject.toml", *self.options]
        command += [*self._pins.options, *(["--refresh"] if self.refresh else [])]
        command += ["--no-progress", "--color=never", "--config-file=settings.toml"]
        command += ["--cache-dir", str(make_folder(cache_folder() / "downloads/uv"))]
        env = {"PATH": os.environ.get("PATH", ""), "HOME": str(scratch), **self.env}
        env |= {**settings.network_environment(), "TMPDIR": str(scratch)}
        with (scratch / "uv.log").open("wb") as log:
            child = processes.Child([*command, "--output-file=pylock.toml"], env, scratch, log)
        try:
            code = child.wait()
        finally:
            child.close()
        self.output = redact((scratch / "uv.log").read_text(errors="replace").strip())
        if not code:
            return list(tomli.loads((scratch / "pylock.toml").read_text()).get("packages", ()))
        error = re.sub(r"(?ms)\A.*?^(?=error)", "", self.output)
        if self._pins.fill_page_named_in(error):
            return self._compile()
        error = re.sub(r"lines-\d+\.txt", lambda name: self._shown.get(name[0], name[0]), error)
        if (full := os.strerror(errno.ENOSPC)) in error:
            raise Unavailable.from_os_error(OSError(errno.ENOSPC, full, str(cache_folder())))
        if is_network_fault(error):
            raise Unavailable(
                f"an index does not answer:\n{error}",
                "Check the network, and your pip or uv index, proxy and certificate settings.",
            )
        raise Unresolved(error)

    def locked(self, package: Resolved, layer: str) -> LockedPackage:
        """Turn one package of the answer into a lock's entry, which holds no URL."""
        name = package["name"]
        files = package.get("wheels") or ([package["sdist"]] if "sdist" in package else [])
        hashes = sorted({file["hashes"]["sha256"] for file in files if "sha256" in file["hashes"]})
        if not hashes:
            raise BadInput(
                f"{name} does not come from an index with hashes, and a lock holds no URL",
                _remedy_for_address(package),
            )
        # A later uv may send more names to PyTorch's index than a description lists.
        from_pytorch = (urlsplit(files[0].get("url", "")).hostname or "").endswith(".pytorch.org")
        return LockedPackage(
            name=name,
            version=package["version"],
            layer=layer,
            file=files[0].get("name") or unquote(urlsplit(files[0]["url"]).path.rpartition("/")[2]),
            sha256=hashes,
            size=files[0].get("size", 0),
            index=self.index_of.get(name, self._backend if from_pytorch else ""),
        )
