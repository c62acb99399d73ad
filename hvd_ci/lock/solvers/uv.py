"""Putting one question to uv's resolver, and reading its answer."""

import json
import os
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import tomli
from packaging.utils import canonicalize_name
from packaging.version import Version
from uv import find_uv_bin

from hvd_ci.diagnosis.faults import is_network_fault
from hvd_ci.lock.lockfile import LockedPackage
from hvd_ci.lock.solvers.index_pinning import Routes
from hvd_ci.matrix.model import Index, Platform, Role
from hvd_ci.spec.requirements import name_in
from hvd_ci.support import processes, settings
from hvd_ci.support.errors import BadInput, Failed, Unavailable
from hvd_ci.support.files import cache_folder, make_folder
from hvd_ci.support.redaction import redact

Resolved = dict[str, Any]


class Unresolved(Failed):
    """The message is uv's own."""


def toml(value: object) -> str:
    """JSON's strings and lists are TOML's too."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{toml(key)} = {toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


class Question:
    def __init__(
        self, scratch: Path, python: Path, platform: Platform, indexes: Sequence[Index]
    ) -> None:
        self.scratch = scratch
        self.wanted: list[str] = []
        self.options = ["--python", str(python), "--python-platform", f"{platform}-manylinux_2_28"]
        self.settings: dict[str, object] = {}
        # For what builds a source package to read its metadata.
        self.env: dict[str, str] = {}
        self.index_of = {str(canonicalize_name(p)): i.name for i in indexes for p in i.packages}
        # What uv printed, warnings included.
        self.said = ""
        self._indexes = indexes
        self._routes = Routes(scratch, indexes)
        self._backend = ""
        # Listed under `indexes`, and yet what uv would take from PyTorch's index.
        self._contested: set[str] = set()
        self._shown: dict[str, str] = {}

    def add(self, role: Role, lines: Iterable[str], shown: str = "the matrix") -> None:
        """`shown` takes the place of the file's name in uv's messages."""
        if text := "\n".join(lines):
            name = f"lines-{len(self._shown)}.txt"
            self._shown[name] = shown
            (self.scratch / name).write_text(text, encoding="utf-8")
            self.options += [name] if role == "pip" else [f"--{role}={name}"]

    def hide(self, *names: str) -> None:
        self.options += [f"--no-emit-package={name}" for name in names]

    def stand_in(self, name: str, version: str, requires: Iterable[str]) -> str:
        """A requirement on a wheel that has only metadata, and stays out of the answer."""
        stem = f"{name.replace('-', '_')}-{Version(version)}"
        path = make_folder(self.scratch / "stand-ins") / f"{stem}-py3-none-any.whl"
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Dist: {each}" for each in requires]
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(lines) + "\n")
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
            wheel.writestr(f"{stem}.dist-info/RECORD", "")
        self.hide(name)
        return f"{name} @ {path.as_uri()}"

    def use_pytorch_index(self, backend: str, names: Iterable[str]) -> None:
        """uv takes these names from there, unless they are tied to an index directly."""
        self._backend = f"pytorch:{backend}"
        self.options += ["--torch-backend", backend]
        theirs = set(names)
        self._contested = (theirs & self.index_of.keys()) - self._sources().keys()
        self.index_of = dict.fromkeys(sorted(theirs), self._backend) | self.index_of

    def until(self, date: str | None, undated: Iterable[str] = ()) -> None:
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
        """Only a pyproject.toml can tie one package to one index."""
        lines = ['[project]\nname = "cell"\nversion = "0"', f"dependencies = {toml(self.wanted)}"]
        lines += ["[tool.uv]", f"sources = {toml(self._sources())}"]
        for index in self._indexes:
            name, url = toml(index.name), toml(index.url)
            lines.append(f"[[tool.uv.index]]\nname = {name}\nurl = {url}\nexplicit = true")
        return "\n".join(lines)

    def ask(self) -> list[Resolved]:
        answer = self._compile()
        while strays := self._contested & {package["name"] for package in answer}:
            self._contested -= strays
            self.wanted += sorted(strays)
            answer = self._compile()
        return answer

    def _compile(self) -> list[Resolved]:
        scratch = self.scratch
        (scratch / "pyproject.toml").write_text(self._project(), encoding="utf-8")
        config = "".join(f"{key} = {toml(value)}\n" for key, value in self.settings.items())
        (scratch / "settings.toml").write_text(config, encoding="utf-8")
        command = [find_uv_bin(), "pip", "compile", "pyproject.toml", *self.options]
        command += self._routes.options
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
        self.said = redact((scratch / "uv.log").read_text(errors="replace").strip())
        if not code:
            return list(tomli.loads((scratch / "pylock.toml").read_text()).get("packages", ()))
        said = re.sub(r"(?ms)\A.*?^(?=error)", "", self.said)
        if self._routes.open_what_stopped(said):
            return self._compile()
        said = re.sub(r"lines-\d+\.txt", lambda name: self._shown.get(name[0], name[0]), said)
        if is_network_fault(said):
            raise Unavailable(
                f"an index does not answer:\n{said}",
                "Check the network, and your pip or uv index, proxy and certificate settings.",
            )
        raise Unresolved(said)

    def locked(self, package: Resolved, layer: str) -> LockedPackage:
        name = package["name"]
        files = package.get("wheels") or ([package["sdist"]] if "sdist" in package else [])
        hashes = sorted({file["hashes"]["sha256"] for file in files if "sha256" in file["hashes"]})
        if not hashes:
            raise BadInput(
                f"{name} does not come from an index with hashes, and a lock holds no URL",
                f"List it under `overrides` as {name} @ git+URL@REF."
                if "vcs" in package
                else "Publish it on an index, and name that under `indexes`.",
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
