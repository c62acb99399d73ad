"""Choose what the matrix installs: the project, its requirement files, its groups and extras."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hvd_ci.importer.project.documents import mistakes_in, text_of
from hvd_ci.importer.project.metadata import Metadata
from hvd_ci.importer.project.model import Account, Setup
from hvd_ci.matrix import values
from hvd_ci.matrix.model import Requested
from hvd_ci.matrix.pip.requested import OPEN_BOUND, evaluable, read_requested
from hvd_ci.matrix.problems import Problems, quoted
from hvd_ci.spec.requirements import name_in, with_extras
from hvd_ci.support.errors import BadInput
from hvd_ci.support.redaction import learn

# What is left of a file's path without the word "requirements", or the name of an extra.
_MAIN = ("", "base", "main", "common", "core", "prod", "production", "runtime", "install", "pip")
TEST_NAMES = ("test", "tests", "testing")
_DEVELOPMENT = ("dev", "devel", "develop", "development")
_PATTERNS = ("*[rR]equirement*", "constraints.*", "requirements/*", "test*/*requirements*")
_NOT_READ = {
    "Pipfile": "init does not read it. List what the tests need under `pip`",
    "uv.lock": "cells are resolved afresh. `uv export` writes a file for `constraints`",
    "poetry.lock": "cells are resolved afresh. `poetry export` writes a file for `constraints`",
}


@dataclass(frozen=True)
class Entry:
    """An entry of a cell's `pip`, `conda`, `constraints` or `build-constraints`."""

    key: str
    text: str
    origin: str
    # The project runs without it, so a matrix that cannot lock with it goes without.
    optional: bool = False

    @property
    def is_project(self) -> bool:
        return self.text.partition("[")[0] == "."


class Entries:
    """The entries for one project, and the requirements that can be read from them."""

    def __init__(
        self, folder: Path, about: Metadata, setups: Sequence[Setup], account: Account
    ) -> None:
        self._folder, self._account = folder, account
        self.listed: list[Entry] = []
        self._asked: list[str] = []
        files = dict(_requirement_files(folder))
        purposes = {*files.values(), *about.groups, *(about.extras if about.file else ())}
        by_ci = {canonicalize_name(name) for setup in setups for name in setup.extras}
        # What a developer installs is far more than tests need, so it is the last choice.
        has_own = purposes.intersection(TEST_NAMES) or by_ci.intersection(about.extras)
        wanted = TEST_NAMES if has_own else _DEVELOPMENT
        self.extras = [name for name in about.extras if name in (*wanted, *by_ci)]
        self._project(about)
        for path, purpose in sorted(files.items(), key=lambda item: item[1] not in _MAIN):
            if purpose == "constraints":
                self._add(Entry("constraints", f"-c {path}", path))
            elif purpose in (*_MAIN, *wanted):
                # Beside a package's own metadata, such a file is often a developer's old freeze.
                optional = purpose not in _MAIN or bool(about.file and about.dependencies)
                self._add(Entry("pip", f"-r {path}", path, optional))
        for name in (name for name in about.groups if name in wanted):
            self._group(name, about)
        for setup in setups:
            self._setup(setup, about)
        self._limits(about, files)
        self._account_for(about, files)

    def requirements(self) -> list[Requirement]:
        found = []
        for text in self._asked:
            with suppress(ValueError):
                found.append(Requirement(evaluable(text)))
        return found

    def _project(self, about: Metadata) -> None:
        if about.file:
            self._asked += about.requires(self.extras)
            self._add(Entry("pip", ".", f"the project in {about.file}"))
            for name in self.extras:
                self._add(Entry("pip", f".[{name}]", f"the extra {name}", optional=True))
            return
        for text in about.requires(self.extras):
            self._add(Entry("pip", text, "the dependencies of pyproject.toml"))

    def _group(self, name: str, about: Metadata) -> None:
        for text in about.groups.get(canonicalize_name(name), ()):
            self._add(Entry("pip", text, f"the dependency group {name}", optional=True))

    def _setup(self, setup: Setup, about: Metadata) -> None:
        optional = bool(self.listed)
        for text in setup.pip:
            if text.startswith("--group "):
                self._group(text.split()[1], about)
            elif text not in {name_in(each) for each in (*self._asked, about.name)}:
                self._add(Entry("pip", text, setup.origin, optional))
        self.listed += [Entry("conda", text, setup.origin, True) for text in setup.conda]

    def _limits(self, about: Metadata, files: Iterable[str]) -> None:
        """Keep installable what today's tools and releases refuse."""
        if any(each.name == "sklearn" and not each.specifier for each in self.requirements()):
            self._add(Entry("constraints", "sklearn==0.0", "later sklearns refuse to install"))
        if not about.file or not (script := text_of(self._folder / "setup.py")):
            return
        # A setup.py may read any of the requirement files.
        if OPEN_BOUND.search("\n".join([script, *(text_of(self._folder / f) for f in files)])):
            for text in ("setuptools<66", "wheel<0.39"):
                self._add(Entry("build-constraints", text, "setup.py has a bound such as >=1.8.*"))
        elif re.search(r"(?m)^(from|import) pkg_resources", script):
            self._add(Entry("build-constraints", "setuptools<81", "setup.py uses pkg_resources"))

    def _add(self, entry: Entry) -> None:
        """Add an entry. Of a file that a matrix would refuse, add the lines that it would take."""
        if any((each.key, each.text) == (entry.key, entry.text) for each in self.listed):
            return
        learn(entry.text)
        before, known = self._read(self.listed)
        requested, mistakes = self._read([*self.listed, entry])
        # A project stays in spite of its mistakes, which are no fault of later entries.
        mistake = "\n".join(each for each in mistakes if each not in known)
        new = [each for each in requested.read if each not in before.read]
        self._asked += [text for role, text in (*requested.plain, *new) if role == "pip"]
        if not mistake:
            self.listed.append(entry)
        elif entry.text == ".":
            self._account.todo.append(f"Correct the project: {mistake}")
            self.listed.append(entry)
        elif entry.text.startswith(("-r", "-c")) and (
            lines := [*new, *_special(before, requested)]
        ):
            self._account.todo.append(
                f"{mistake} Then put `{entry.text}` in place of its lines in the matrix."
            )
            origin = f"the other lines of {entry.text[3:]}"
            self.listed += [Entry(role, text, origin, entry.optional) for role, text in lines]
        else:
            self._account.unused.append(f"{quoted(entry.text)} of {entry.origin}: {mistake}")

    def _read(self, entries: Sequence[Entry]) -> tuple[Requested, list[str]]:
        """Return what the entries ask for, and their mistakes."""
        problems, requested = Problems(self._folder / "matrix.yaml"), Requested()
        try:
            given = [(each.key, values.entry(each.text)) for each in entries if each.key != "conda"]
            requested = read_requested(problems, given)
            problems.raise_if_any()
        except ValueError as error:
            return requested, [str(error)]
        except BadInput as error:
            in_matrix = re.compile(r"^.*matrix\.yaml:1: [\w-]+: ")
            return requested, [in_matrix.sub("", each) for each in mistakes_in(error)]
        return requested, []

    def _account_for(self, about: Metadata, files: Iterable[str]) -> None:
        pip = [each for each in self.listed if each.key != "build-constraints"]
        origins = (each.origin for each in pip if each.text != "sklearn==0.0")
        self._account.read += origins
        opened = {file.path for file in self._read(self.listed)[0].files}
        opened |= {each.origin.rpartition(" ")[2] for each in pip}
        taken = {each.origin for each in pip}
        left = {
            "files": [path for path in files if path not in opened],
            "extras": [name for name in about.extras if name not in self.extras],
            "groups": [n for n in about.groups if f"the dependency group {n}" not in taken],
        }
        if named := [f"the {kind} {', '.join(each)}" for kind, each in left.items() if each]:
            self._account.unused.append(f"{'; '.join(named)}. Add to `pip` any that the tests need")
        for name, reason in _NOT_READ.items():
            if (self._folder / name).exists():
                self._account.unused.append(f"{name}: {reason}")


def _special(before: Requested, after: Requested) -> Iterator[tuple[str, str]]:
    """Yield the entries for a file's folders, git requirements and --no-binary."""
    # A folder with a name, or an override, comes with the project whose source it is.
    known = {(project.path, project.extras) for project in before.projects}
    for project in after.projects:
        if (project.path, project.extras) not in known and not project.distribution:
            yield "pip", with_extras(f"./{project.path}".removesuffix("/."), project.extras)
    for git in (each for each in after.git if each not in before.git and not each.overrides):
        inside = "" if git.subdirectory == "." else f"#subdirectory={git.subdirectory}"
        address = f"git+{git.source.url}@{git.source.ref}{inside}"
        yield "pip", f"{with_extras(git.distribution, git.extras)} @ {address}"
    yield from (("pip", f"--no-binary {n}") for n in after.no_binary if n not in before.no_binary)


def _requirement_files(folder: Path) -> Iterator[tuple[str, str]]:
    """Yield each requirement file's path, and what its name says that it is for."""
    for path in sorted({path for pattern in _PATTERNS for path in folder.glob(pattern)}):
        name = path.relative_to(folder).as_posix()
        compiled = path.suffix == ".in" and path.with_suffix(".txt").exists()
        if re.fullmatch(r"\w[\w./-]*\.(txt|in)", name) and path.is_file() and not compiled:
            words = dict.fromkeys(re.split(r"[-_./]", name.lower())[:-1])
            yield name, "-".join(w for w in words if not re.fullmatch("(requirements?)?", w))
