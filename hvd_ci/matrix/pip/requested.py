"""Read a cell's pip entries, and the files, projects and repositories that they name.

uv reads the requirements themselves. This finds what a lock depends on, and what it cannot hold.
"""

import hashlib
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qs

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hvd_ci.matrix import values
from hvd_ci.matrix.axes import EXISTING, GitRef, Package
from hvd_ci.matrix.document import Text
from hvd_ci.matrix.model import Cell, GitRequirement, Project, Requested, RequirementFile, Role
from hvd_ci.matrix.pip import projects
from hvd_ci.matrix.problems import Problems, quoted

MAX_FILES = 200
# pip took >=1.7.* until 24.1, and projects of that time are full of it.
OPEN_BOUND = re.compile(r"([<>]=?\s*[\d.]*\d)\.\*")
_ROLES: dict[str, Role] = {
    "pip": "pip",
    "extra-pip": "pip",
    "constraints": "constraints",
    "overrides": "overrides",
    "build-constraints": "build-constraints",
}
_FIELDS = {key: key.replace("-", "_") for key in _ROLES}
_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
_FOLDER = re.compile(r"(?P<path>[./][^\[;]*?)\s*(\[(?P<extras>[^\]]*)\])?\s*(;(?P<marker>.*))?")
_GIT = re.compile(
    r"((?P<name>[\w.-]+)\s*(\[(?P<extras>[^\]]*)\])?\s*@\s*)?git\+(?P<url>\w+://[^/]*/[^@#]+?)"
    r"(@(?P<ref>[^#\s;]+))?(#(?P<fragment>[^\s;]*))?\s*(;(?P<marker>.*))?"
)
_INDEXES = "Name the index, with the packages that come from it, under `indexes` in the matrix."
_INSTEAD = {
    **dict.fromkeys(("-i", "--index-url", "--extra-index-url", "--no-index"), _INDEXES),
    **dict.fromkeys(("-f", "--find-links"), _INDEXES),
    "--no-binary": "Under `packages` in the matrix, give the package a `compile`.",
    "--pre": "Ask for the pre-release by its version, as in >=2.0rc1.",
    "--trusted-host": "Set HVD_CI_CA_BUNDLE to the host's certificate.",
}


def entries_in(fields: Mapping[str, Any]) -> tuple[tuple[str, Text], ...]:
    """Return the pip entries among a cell's fields, each with its key in the matrix."""
    return tuple((key, text) for key in _ROLES for text in fields[_FIELDS[key]])


def read_requested(problems: Problems, entries: Iterable[tuple[str, Text]]) -> Requested:
    return _Reader(problems).read(entries)


class _Reader:
    """The parts of a `Requested`, while it is being read."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._root = problems.path.parent
        # None marks a file that is still being read.
        self._files: dict[tuple[str, Role], RequirementFile | None] = {}
        self._projects: dict[str, Project] = {}
        self._from_git: dict[str, GitRequirement] = {}
        self._read: list[tuple[Role, str]] = []

    def read(self, entries: Iterable[tuple[str, Text]]) -> Requested:
        plain = []
        for key, text in entries:
            try:
                if (left := self._entry(_ROLES[key], text, "")) is not None:
                    plain.append((_ROLES[key], evaluable(left)))
            except ValueError as error:
                self._problems.add(text.line, f"{key}: {error}")
        return Requested(
            tuple(plain),
            tuple(filter(None, self._files.values())),
            tuple(self._projects.values()),
            tuple(self._from_git.values()),
            tuple(self._read),
        )

    def _entry(self, role: Role, text: str, folder: str, editable: bool = False) -> str | None:
        """Read one entry, and return it if it is left to uv. `folder` is that of its file."""
        if option := _OPTION.fullmatch(text):
            name, rest = option.groups()
            if name in ("-e", "--editable"):
                rest = _one_word(rest)
                target = rest if re.search(r"^[./]|git\+", rest) else f"./{rest}"
                return self._entry(role, target, "", editable=True)
            if name in ("-c", "--constraint"):
                self._file("constraints" if role == "pip" else role, _one_word(rest), folder)
            elif name in ("-r", "--requirement"):
                # To pip, a file of constraints can bring in requirements.
                brings = role == "constraints" and folder
                self._file("pip" if brings else role, _one_word(rest), folder)
            elif name == "--only-binary" and folder:
                return text
            else:
                instead = _INSTEAD.get(name, "Remove it.")
                raise ValueError(f"the option {quoted(name)} cannot be held in a lock. {instead}")
        elif git := _GIT.fullmatch(text):
            self._git(role, git)
        elif (local := _FOLDER.fullmatch(text)) and not text.lower().endswith((".txt", ".in")):
            self._project(role, local, editable)
        else:
            return text
        return None

    def _file(self, role: Role, name: str, folder: str) -> None:
        if "://" in name:
            raise ValueError("a file cannot be read from a URL. Save it in the project.")
        path = posixpath.normpath(posixpath.join(folder, values.path(name)))
        files = self._files
        if (path, role) in files:
            if files[path, role] is None:
                raise ValueError(f"{quoted(path)} includes itself. Remove this line.")
            return
        if len(files) >= MAX_FILES:
            raise ValueError(f"a cell may read {MAX_FILES} files. Join some.")
        lines = projects.read_text(self._root / path, path).splitlines()
        files[path, role], for_uv = None, [""] * len(lines)
        for number, text in _logical_lines(lines):
            try:
                if "${" in text:
                    raise ValueError("a lock cannot depend on a variable. Write its value out.")
                if left := self._entry(role, text, posixpath.dirname(path) or "."):
                    for_uv[number - 1] = self._record(role, left)
            except ValueError as error:
                self._problems.add_elsewhere(self._root / path, number, str(error))
        content = "\n".join(filter(None, map(str.strip, lines)))
        digest = hashlib.sha256(content.encode()).hexdigest()[:12]
        files[path, role] = RequirementFile(path, role, digest, tuple(for_uv))

    def _record(self, role: Role, text: str) -> str:
        """Check and record a file's requirement, and return it as uv should see it."""
        text = OPEN_BOUND.sub(r"\1", text)
        if not text.startswith("-"):
            wanted, *options = re.split(r"\s+(?=--)", text)
            if other := [option for option in options if not option.startswith("--hash")]:
                name = re.split(r"[\s=]", other[0])[0]
                raise ValueError(f"the option {quoted(name)} cannot be held in a lock. Remove it.")
            if "===" not in wanted:
                self._read.append((role, evaluable(wanted)))
        return text

    def _git(self, role: Role, match: re.Match[str]) -> None:
        if role not in ("pip", "overrides"):
            raise ValueError("a git requirement is no constraint. List it under `pip`.")
        fragment = {key: given[0] for key, given in parse_qs(match["fragment"] or "").items()}
        name, _, extras = fragment.get("egg", "").rstrip("]").partition("[")
        if not (name := match["name"] or name):
            raise ValueError("a git requirement needs its name. Write NAME @ git+URL@REF.")
        source = GitRef(values.git_url(match["url"]), values.git_ref(match["ref"] or "HEAD"))
        name = canonicalize_name(values.distribution(name))
        if name == "horovod":
            raise ValueError("Horovod is an axis. Write `horovod: {git: URL, ref: REF}` instead.")
        earlier = self._from_git.get(name)
        if earlier and earlier.source != source and role == "pip":
            raise ValueError(f"{name} comes from another repository or ref already. Keep one.")
        wanted = {*_extras(match["extras"] or extras), *(earlier.extras if earlier else ())}
        if _marker_holds(match["marker"]):
            self._from_git[name] = GitRequirement(
                name,
                source,
                tuple(sorted(wanted)),
                values.folder(fragment.get("subdirectory", ".")),
                overrides=role == "overrides" or bool(earlier and earlier.overrides),
            )

    def _project(self, role: Role, match: re.Match[str], editable: bool) -> None:
        if role != "pip":
            raise ValueError("a folder is no constraint. List it under `pip`.")
        path, extras = values.folder(match["path"]), _extras(match["extras"])
        declared = projects.declared_requirements(self._root / path, extras)
        if not _marker_holds(match["marker"]):
            return
        earlier = self._projects.get(path, Project(path))
        wanted = tuple(sorted({*earlier.extras, *extras}))
        self._projects[path] = Project(path, wanted, editable or earlier.editable)
        for text in declared:
            if git := _GIT.fullmatch(text):
                self._git("overrides", git)
            elif "@" not in text:
                self._read.append((role, text))


def evaluable(text: str) -> str:
    """Return a requirement. Raise ValueError if its marker cannot be evaluated."""
    if ";" in (text := values.requirement(text)):
        try:
            applies(Requirement(text), "3.10")
        except ValueError:
            raise ValueError(
                f"the marker of {quoted(text)} compares what it cannot. Correct it."
            ) from None
    return text


def _one_word(text: str) -> str:
    words = shlex.split(text.replace("\\", "/")) if text[:1] in ("'", '"') else [text]
    if len(words) != 1 or not words[0]:
        raise ValueError("the option needs one value, as in `-r requirements.txt`.")
    return words[0].replace("\\", "/")


def _extras(text: str | None) -> list[str]:
    named = filter(None, map(str.strip, (text or "").split(",")))
    return [canonicalize_name(values.distribution(extra)) for extra in named]


def _marker_holds(marker: str | None) -> bool:
    """Evaluate a marker for all of an entry's cells at once, or refuse one that differs."""
    if marker and re.search(r"python_|implementation_version|platform_machine", marker):
        raise ValueError(
            "this marker differs between cells. Remove it, and give those cells an `extra-pip`."
        )
    return not marker or applies(Requirement(f"any; {marker}"), "3.0")


def _logical_lines(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Yield each line that says something, joined with those that continue it."""
    first, whole = 0, ""
    for number, line in enumerate([*lines, ""], 1):
        first = first or number
        comment = line.lstrip().startswith("#")
        if line.endswith("\\") and not comment:
            whole += line[:-1]
            continue
        if text := re.sub(r"(^|\s)#.*", "", whole + " " * comment + line).strip():
            yield first, " ".join(text.split())
        first, whole = 0, ""


def applies(requirement: Requirement, python: str) -> bool:
    """Return whether a marker holds on Linux with this Python. `existing` counts as the newest."""
    version = "3.99" if python == EXISTING else python
    environment = {
        "python_version": ".".join(version.split(".")[:2]),
        "python_full_version": version if version.count(".") == 2 else f"{version}.99",
        "sys_platform": "linux",
        "platform_system": "Linux",
        "os_name": "posix",
        "extra": "",
    }
    return not requirement.marker or requirement.marker.evaluate(environment)


def _package_in_pip(cell: Cell, axis: str) -> Package | None:
    """Return an axis's package where the cell has it as a requirement."""
    name = canonicalize_name(cell.catalog.kinds[axis].distribution)
    if any(git.distribution == name for git in cell.requested.git):
        return None
    for text in cell.requested.all_of("pip"):
        named = canonicalize_name(re.split(r"[^\w.-]", text)[0]) == name
        if named and applies(wanted := Requirement(text), cell.python):
            exact = (values.release(s.version) for s in wanted.specifier if s.operator == "==")
            return Package(text, next(exact, None), wanted.name, listed=True)
    return None


def with_listed_packages(cell: Cell) -> dict[str, Package]:
    """Return the cell's packages, and its requirements that are compiled or compiled against."""
    kinds, packages = cell.catalog.kinds, dict(cell.packages)
    compiled = {axis: kind.compile for axis, kind in kinds.items() if kind.compile}
    for axis, described in compiled.items():
        can_compile = cell.controller.has_mpi or "mpi" not in described.after
        if axis not in packages and can_compile and (package := _package_in_pip(cell, axis)):
            packages[axis] = package
    from_git = (cell.catalog.compiled_axis(git.distribution) for git in cell.requested.git)
    for built in compiled.keys() & {*packages, *from_git}:
        for axis in (kinds.keys() - packages.keys()) & {*compiled[built].after}:
            if axis not in compiled and (package := _package_in_pip(cell, axis)):
                packages[axis] = package
    return {axis: packages[axis] for axis in kinds if axis in packages}
