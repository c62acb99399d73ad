"""Read a cell's pip entries, and the requirement files that they name.

uv reads the requirements themselves. This finds what a lock depends on, and what it cannot hold.
"""

import hashlib
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from packaging.utils import canonicalize_name

from hvd_ci.matrix import values
from hvd_ci.matrix.axes import Checkout, Device, GitRef
from hvd_ci.matrix.document import Text
from hvd_ci.matrix.model import Index, Project, Requested, RequirementFile, Role
from hvd_ci.matrix.pip import markers, projects
from hvd_ci.matrix.pip.declarations import GIT, Declarations, extras_in, git_requirement
from hvd_ci.matrix.pip.markers import applies as applies
from hvd_ci.matrix.pip.markers import evaluable as evaluable
from hvd_ci.matrix.pip.reading import Reading, Setting
from hvd_ci.matrix.pip.tables import Misdeclared, Place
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
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links")
_INDEXES = "Name the index, with the packages that come from it, under `indexes` in the matrix."
_INSTEAD = {
    **dict.fromkeys(_INDEX_OPTIONS[:3], _INDEXES),
    **dict.fromkeys(
        (*_INDEX_OPTIONS[3:], "--no-index"),
        "Remove it, and name an index that has those packages under `indexes` in the matrix.",
    ),
    "--only-binary": "Write it in a requirement file.",
    "--pre": "Remove it, and ask for the pre-release by its version, as in >=2.0rc1.",
    "--trusted-host": "Remove it, and set HVD_CI_CA_BUNDLE to the host's certificate.",
}


def entries_in(fields: Mapping[str, Any]) -> tuple[tuple[str, Text], ...]:
    """Return the pip entries among a cell's fields, each with its key in the matrix."""
    return tuple((key, text) for key in _ROLES for text in fields[_FIELDS[key]])


def setting_of(fields: Mapping[str, Any], indexes: Sequence[Index]) -> Setting:
    """Return what a cell's fields change about how its entries are read."""
    kinds, packages = fields["catalog"].kinds, fields["packages"]
    named = {
        canonicalize_name(each.distribution or kinds[axis].distribution): each
        for axis, each in packages.items()
        if not (each.listed or each.is_range)
    }
    theirs = (axis for axis, each in packages.items() if kinds[axis].pytorch_index and each.version)
    plain = (axis for axis in theirs if "+" not in packages[axis].text)
    return Setting(
        fields["python"],
        fields["device"] is not Device.CPU,
        tuple(
            (it.source.path, name) for name, it in named.items() if isinstance(it.source, Checkout)
        ),
        frozenset(named),
        frozenset(axis for axis in plain if not packages[axis].listed),
        isinstance(fields["horovod"], Checkout | GitRef),
        tuple(indexes),
        fields["as_of"] != "auto",
        fields["resolution"],
        frozenset(canonicalize_name(it.distribution) for it in kinds.values() if it.compile),
    )


def read_requested(
    problems: Problems, entries: Iterable[tuple[str, Text]], setting: Setting | None = None
) -> Requested:
    return _Reader(Reading(problems, setting or Setting())).read(entries)


class _Reader:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._python = reading.setting.python
        self._declarations = Declarations(reading)

    def read(self, entries: Iterable[tuple[str, Text]]) -> Requested:
        reading, problems = self._reading, self._reading.problems
        for path, distribution in reading.setting.folders:
            with reading.at(Place(reading.root / path / "pyproject.toml", 1)):
                self._declarations.add_axis(path, distribution)
        for key, text in entries:
            try:
                place = Place(problems.path, text.line)
                if (left := self._entry(_ROLES[key], text, "", place)) is not None:
                    reading.plain.append((_ROLES[key], evaluable(left)))
            except Misdeclared as error:
                problems.add_elsewhere(error.place.path, error.place.line, str(error))
            except ValueError as error:
                problems.add(text.line, f"{key}: {error}")
        self._declarations.follow()
        return reading.result()

    def _entry(
        self, role: Role, text: str, folder: str, place: Place, editable: bool = False
    ) -> str | None:
        """Read one entry, and return it if it is left to uv. `folder` is that of its file."""
        if option := _OPTION.fullmatch(text):
            name, rest = option.groups()
            if name in ("-e", "--editable"):
                rest = _one_word(rest)
                target = rest if re.search(r"^[./]|git\+", rest) else f"./{rest}"
                return self._entry(role, target, "", place, editable=True)
            self._option(role, name, rest, folder, place)
            return text if name == "--only-binary" else None
        if git := GIT.fullmatch(text):
            wanted = git_requirement(role, git)
            if markers.holds(git["marker"], self._python):
                self._reading.add_git(wanted)
        elif (local := _FOLDER.fullmatch(text)) and not text.lower().endswith((".txt", ".in")):
            if role != "pip":
                raise ValueError("a folder is no constraint. List it under `pip`.")
            path, extras = values.folder(local["path"]), tuple(extras_in(local["extras"]))
            if markers.holds(local["marker"], self._python):
                self._declarations.add_project(Project(path, extras, editable))
        else:
            return text
        return None

    def _option(self, role: Role, name: str, rest: str, folder: str, place: Place) -> None:
        if name in ("-c", "--constraint"):
            self._file("constraints" if role == "pip" else role, _one_word(rest), folder)
        elif name in ("-r", "--requirement"):
            # To pip, a file of constraints can bring in requirements.
            brings = role == "constraints" and folder
            self._file("pip" if brings else role, _one_word(rest), folder)
        elif name == "--group":
            self._group(role, rest)
        elif name == "--no-binary" or (name == "--only-binary" and folder):
            self._reading.choose_format(name == "--only-binary", rest.strip("'\"").split(","))
        elif not (name in _INDEX_OPTIONS and self._reading.knows_index(_one_word(rest), place)):
            instead = _INSTEAD.get(name, "Remove it.")
            raise ValueError(f"the option {quoted(name)} cannot be held in a lock. {instead}")

    def _group(self, role: Role, text: str) -> None:
        if role != "pip":
            raise ValueError("a group is no constraint. List it under `pip`.")
        if not text:
            raise ValueError("the option needs a group's name, as in `--group test`.")
        file, _, name = _one_word(text).rpartition(":")
        folder, base = posixpath.split(values.folder(file or "pyproject.toml"))
        if base != "pyproject.toml":
            raise ValueError(
                f"groups are in a pyproject.toml. Write DIR/pyproject.toml:{name[:99]}."
            )
        projects.read_text(self._reading.root / folder / base, file or base)
        self._declarations.add_group(folder or ".", name)

    def _file(self, role: Role, name: str, folder: str) -> None:
        if "://" in name:
            raise ValueError("a file cannot be read from a URL. Save it in the project.")
        path = posixpath.normpath(posixpath.join(folder, values.path(name)))
        files, root = self._reading.files, self._reading.problems.path.parent
        if (path, role) in files:
            if files[path, role] is None:
                raise ValueError(f"{quoted(path)} includes itself. Remove this line.")
            return
        if len(files) >= MAX_FILES:
            raise ValueError(f"a cell may read {MAX_FILES} files. Join some.")
        lines = projects.read_text(root / path, path).splitlines()
        files[path, role], for_uv = None, [""] * len(lines)
        for number, text in _logical_lines(lines):
            with self._reading.at(place := Place(root / path, number)):
                if "${" in text:
                    raise ValueError("a lock cannot depend on a variable. Write its value out.")
                if left := self._entry(role, text, posixpath.dirname(path) or ".", place):
                    for_uv[number - 1] = self._record(role, left)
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
                self._reading.read.append((role, evaluable(wanted)))
        return text


def _one_word(text: str) -> str:
    words = shlex.split(text.replace("\\", "/")) if text[:1] in ("'", '"') else [text]
    if len(words) != 1 or not words[0]:
        raise ValueError("the option needs one value, as in `-r requirements.txt`.")
    return words[0].replace("\\", "/")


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
