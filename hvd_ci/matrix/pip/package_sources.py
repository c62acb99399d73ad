"""Read where a project takes its dependencies from: `tool.uv.sources`, and Poetry's tables."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from glob import glob
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name

from hvd_ci.matrix.pip.poetry import marker
from hvd_ci.matrix.pip.tables import Misdeclared, Place, Table
from hvd_ci.matrix.problems import quoted, suggest

_Kind = Literal["git", "path", "url", "index"]
_KINDS: tuple[_Kind, ...] = ("git", "path", "url", "index")


@dataclass(frozen=True)
class Source:
    name: str
    place: Place
    kind: _Kind
    # A URL, or an absolute path.
    location: str
    ref: str = "HEAD"
    subdirectory: str = "."
    index: str = ""
    editable: bool = False
    # Of a folder: whether it is installed, or only what it requires. None leaves that to it.
    package: bool | None = None
    # It holds only with these.
    marker: str = ""
    extra: str = ""
    group: str = ""


@dataclass(frozen=True)
class DeclaredIndex:
    name: str
    url: str
    place: Place
    # When it is searched for a package that is not tied to it.
    searched: Literal["never", "first", "last"]


class Workspace:
    """A project's folder, with the root of its uv workspace, whose sources and settings it has."""

    def __init__(self, folder: Path) -> None:
        self.pyproject = Table.read(folder / "pyproject.toml")
        self.root = self.pyproject
        for above in folder.parents if not _has_members(self.pyproject) else ():
            if os.path.isfile(path := above / "pyproject.toml"):  # noqa: PTH113
                # It may be nothing to do with this project.
                with suppress(ValueError):
                    if folder in _members(candidate := Table.read(path)):
                        self.root = candidate
                break

    @cached_property
    def settings(self) -> list[Table]:
        """Return `tool.uv`, and the uv.toml beside it."""
        return [self.root.table("tool", "uv"), Table.read(self.root.path.with_name("uv.toml"))]

    @cached_property
    def indexes(self) -> list[DeclaredIndex]:
        own = [] if self.root is self.pyproject else [self.pyproject.table("tool", "uv")]
        listed = [_uv_index(each) for uv in (*own, *self.settings) for each in uv.tables("index")]
        poetry = self.pyproject.table("tool", "poetry").tables("source")
        # Poetry's source called PyPI has no URL.
        return listed + [_poetry_index(each) for each in poetry if "url" in each.content]

    def sources(self) -> Iterator[Source]:
        taken: set[str] = set()
        for pyproject in (self.pyproject, self.root):
            table = pyproject.table("tool", "uv", "sources")
            for key in (key for key in table.content if canonicalize_name(key) not in taken):
                taken.add(canonicalize_name(key))
                yield from (self._uv_source(key, each) for each in table.tables(key))
        table = self.pyproject.table("tool", "poetry", "dependencies")
        for key, given in table.content.items():
            for each in () if isinstance(given, str) else table.tables(key):
                if source := self._poetry_source(key, each):
                    yield source

    def _uv_source(self, key: str, given: Table) -> Source:
        name = canonicalize_name(key)
        if given.get("workspace", False):
            source = Source(name, given.place(), "path", str(self._member(name, given.place())))
        elif kind := next((kind for kind in _KINDS if kind in given.content), None):
            source = self._source(name, kind, given.get(kind, ""), given)
        else:
            raise Misdeclared(
                given.place(), f"this source needs one of {', '.join(_KINDS)} and workspace."
            )
        return replace(
            source,
            editable=given.get("editable", "workspace" in given.content),
            package=given.get("package", True) if "package" in given.content else None,
            marker=given.get("marker", ""),
            extra=canonicalize_name(given.get("extra", "")),
            group=canonicalize_name(given.get("group", "")),
        )

    def _poetry_source(self, key: str, given: Table) -> Source | None:
        keys = dict(zip(("git", "path", "url", "source"), _KINDS, strict=True))
        found = next((each for each in keys if each in given.content), None)
        if not found or (found == "source" and given.get(found, "").lower() == "pypi"):
            return None
        source = self._source(canonicalize_name(key), keys[found], given.get(found, ""), given)
        condition = marker(*(given.get(each, "") for each in ("python", "platform", "markers")))
        return replace(source, editable=given.get("develop", False), marker=condition)

    def _source(self, name: str, kind: _Kind, value: str, given: Table) -> Source:
        source = Source(name, given.place(), kind, value)
        if kind == "path":
            return replace(source, location=os.path.normpath(given.path.parent / value))
        if kind == "index":
            named = {index.name: index.url for index in reversed(self.indexes)}
            if value not in named:
                mistake = f"the project has no index {quoted(value)}. {suggest(value, named)}"
                raise Misdeclared(source.place, mistake)
            return replace(source, location=named[value], index=value)
        refs = filter(None, (given.get(key, "") for key in ("rev", "tag", "branch")))
        return replace(
            source,
            location=value.removeprefix("git+"),
            ref=next(refs, "HEAD"),
            subdirectory=given.get("subdirectory", "."),
        )

    def _member(self, name: str, place: Place) -> Path:
        for folder in (self.root.path.parent, *_members(self.root)):
            if project_name(Table.read(folder / "pyproject.toml")) == name:
                return folder
        raise Misdeclared(
            place, f"no member of the workspace is {name}. Add its folder to `members`."
        )


def project_name(pyproject: Table) -> str:
    name = pyproject.table("project").get("name", "")
    return canonicalize_name(name or pyproject.table("tool", "poetry").get("name", ""))


def _has_members(pyproject: Table) -> bool:
    return "workspace" in pyproject.table("tool", "uv").content


def _members(pyproject: Table) -> list[Path]:
    workspace, folder = pyproject.table("tool", "uv", "workspace"), pyproject.path.parent

    def matching(key: str) -> set[Path]:
        patterns = (pattern for pattern, _ in workspace.strings(key))
        # Path's own raises on a long name, and on an absolute one.
        found = (glob(each, root_dir=folder, recursive=True) for each in patterns)  # noqa: PTH207
        return {Path(os.path.normpath(folder / name)) for names in found for name in names}

    return sorted(matching("members") - matching("exclude"))


def _uv_index(given: Table) -> DeclaredIndex:
    url = given.get("url", "")
    index = DeclaredIndex(given.get("name", ""), url, given.place(url), "first")
    if given.get("explicit", False):
        return replace(index, searched="never")
    return replace(index, searched="last") if given.get("default", False) else index


def _poetry_index(given: Table) -> DeclaredIndex:
    index, priority = _uv_index(given), given.get("priority", "primary")
    if priority == "explicit":
        return replace(index, searched="never")
    last = priority != "primary" or given.get("secondary", False)
    return replace(index, searched="last") if last else index
