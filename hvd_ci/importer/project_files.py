"""Find which of a project's files a matrix should name, and what they ask for."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from hvd_ci.importer.baseline import Needs
from hvd_ci.importer.metadata import Metadata, read_metadata, text_of
from hvd_ci.matrix import values
from hvd_ci.matrix.axes import HOROVOD
from hvd_ci.matrix.model import Requested
from hvd_ci.matrix.pip.requested import OPEN_BOUND, evaluable, read_requested
from hvd_ci.matrix.problems import Problems, quoted
from hvd_ci.support.errors import BadInput
from hvd_ci.support.redaction import learn, redact

# What is left of a file's path without the word "requirements", or the name of an extra.
_MAIN = ("", "base", "main", "common", "core", "prod", "production", "runtime", "install")
_TEST = ("test", "tests", "testing")
_DEVELOPMENT = ("dev", "devel", "develop", "development")
_CONSTRAINTS = ("constraints",)
OPTIONAL = "Add any of these that the tests need."
_PATTERNS = ("*requirements*", "constraints.*", "requirements/*", "test*/*requirements*")


@dataclass(frozen=True)
class Entry:
    """An entry for a cell's `pip`, `constraints` or `build-constraints`."""

    key: str
    text: str
    # Why it stays in a comment.
    left_out: str = ""


class ProjectFiles:
    """The requirements and tests that a project's folder holds."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lines: list[Entry] = []
        self.tests: list[str] = []
        # What to tell the user: what is used, and what is wrong.
        self.used: list[str] = []
        self.faults: list[str] = []
        self._asked: list[tuple[str, str]] = []
        try:
            self._metadata = read_metadata(self.folder)
        except ValueError as error:
            self._metadata = Metadata()
            self.lines.append(Entry("pip", ".", self._relative(error)))
            self.faults.append(f"the project itself: {self._relative(error)}")
        self.is_horovod = self._metadata.name == HOROVOD and (self.folder / HOROVOD).is_dir()
        if self.is_horovod:
            self.used.append("a Horovod checkout, which the cells build")
            self._list("the extra test of setup.py", self._metadata.extras.get("test", []))
            return
        files = dict(_requirement_files(self.folder))
        purposes = {*files.values(), *self._metadata.groups}
        purposes.update(self._metadata.extras if self._metadata.file else ())
        # What a developer installs is far more than tests need, so it is the second choice.
        wanted = _TEST if purposes.intersection(_TEST) else _DEVELOPMENT
        self._project(wanted)
        self._files(files, (*_MAIN, *wanted, *_CONSTRAINTS))
        for name, listed in self._metadata.groups.items():
            if name in wanted:
                self._list(f"the dependency group {name} of pyproject.toml", listed)
        self._tests()
        if any(each.name == "sklearn" and not each.specifier for each in self._requirements("pip")):
            description = "a requirement on sklearn, whose later releases refuse to install"
            self._add("constraints", "sklearn==0.0", description)
        if self._metadata.file:
            self._old_setup_script(files)

    @property
    def compiles(self) -> bool:
        return self._metadata.has_extensions and not self.is_horovod

    @property
    def needs(self) -> Needs:
        about = self._metadata
        try:
            python = SpecifierSet(OPEN_BOUND.sub(r"\1", about.requires_python))
        except InvalidSpecifier:
            python = SpecifierSet()
        usual = re.findall(r"Python :: (3\.\d+)", "\n".join(about.classifiers))
        usual = re.findall(r"3\.\d+", text_of(self.folder / ".python-version"))[:1] or usual
        asked = (self._requirements(role) for role in ("pip", "constraints"))
        return Needs(python, usual, *asked)

    def _requirements(self, role: str) -> list[Requirement]:
        requirements = []
        for text in (text for each, text in self._asked if each == role):
            with suppress(ValueError):
                requirements.append(Requirement(evaluable(text)))
        return requirements

    def _project(self, wanted: Iterable[str]) -> None:
        about = self._metadata
        if not about.file:
            self._list("the dependencies of pyproject.toml", about.dependencies)
            return
        extras = [name for name in about.extras if name in wanted]
        listed = [*about.dependencies, *(text for name in extras for text in about.extras[name])]
        self._asked += [("pip", text) for text in listed]
        with_extras = "".join(f", with its extra {name}" for name in extras)
        entry = f".[{','.join(extras)}]" if extras else "."
        self._add("pip", entry, f"the project in {about.file}{with_extras}")

    def _files(self, files: dict[str, str], wanted: tuple[str, ...]) -> None:
        for path, purpose in sorted(files.items(), key=lambda item: item[1] not in _MAIN):
            if purpose in _CONSTRAINTS:
                self._add("constraints", f"-c {path}", path)
            elif purpose in wanted:
                self._add("pip", f"-r {path}", path)
            else:
                self.lines.append(Entry("pip", f"-r {path}", OPTIONAL))

    def _old_setup_script(self, files: Iterable[str]) -> None:
        """Limit the build tools where setup.py needs older ones."""
        if not (script := text_of(self.folder / "setup.py")):
            return
        # A setup.py may read any of the requirement files.
        read = "\n".join([script, *(text_of(self.folder / path) for path in files)])
        if OPEN_BOUND.search(read):
            description = "a bound such as >=1.8.*, which needs an older setuptools"
            self._add("build-constraints", "setuptools<66", description)
            self._add("build-constraints", "wheel<0.39", "")
        elif re.search(r"(?m)^(from|import) pkg_resources", script):
            description = "pkg_resources in setup.py, which needs an older setuptools"
            self._add("build-constraints", "setuptools<81", description)

    def _list(self, origin: str, requirements: list[str]) -> None:
        if requirements:
            self.used.append(origin)
        for text in dict.fromkeys(requirements):
            self._add("pip", text, "")

    def _add(self, key: str, text: str, description: str) -> None:
        """Add an entry, as a comment if the matrix's reader refuses it after the earlier ones."""
        earlier = [each for each in self.lines if not each.left_out]
        try:
            requested, mistakes = self._read([*earlier, Entry(key, text)])
            # Even a file that is refused tells which frameworks the project uses.
            self._asked += [*requested.plain, *requested.read]
        except ValueError as error:
            mistakes = str(error)
        learn(text)
        text = redact(text) if mistakes else text
        self.lines.append(Entry(key, text, mistakes))
        if mistakes:
            self.faults.append(f"{description or quoted(text)}: {mistakes}")
        elif description:
            self.used.append(description)

    def _read(self, lines: list[Entry]) -> tuple[Requested, str]:
        """Return what the entries ask for, and their first mistake."""
        problems = Problems(self.folder / "matrix.yaml")
        entries = [(each.key, values.entry(each.text)) for each in lines]
        requested = Requested()
        try:
            requested = read_requested(problems, entries)
            problems.raise_if_any()
        except BadInput as error:
            report = str(error).splitlines()
            first = report[1] if len(report) > 1 else report[0]  # Several have a heading.
            first = first.removeprefix(problems.at(1, f"{lines[-1].key}: "))
            return requested, self._relative(first)
        return requested, ""

    def _relative(self, message: object) -> str:
        """Make a message's paths relative, so that no path of this machine goes into the matrix."""
        return str(message).replace(f"{self.folder}{os.sep}", "")

    def _tests(self) -> None:
        declared = [word for text in self._metadata.test_paths for word in text.split()]
        for names in (declared, _TEST):
            self.tests = self.tests or [
                name
                for name in dict.fromkeys(names)
                if re.fullmatch(r"\w[\w-]*(/\w[\w-]*)*/?", name) and _has_tests(self.folder / name)
            ]
        self.used += [f"tests in {name}" for name in self.tests]


def _has_tests(folder: Path) -> bool:
    names = (name for _, _, files in os.walk(folder) for name in files)
    return any(re.fullmatch(r"test_.*\.py|.*_test\.py", name) for name in names)


def _requirement_files(folder: Path) -> Iterator[tuple[str, str]]:
    """Yield each requirement file's path, and what its name says that it is for."""
    for path in sorted({path for pattern in _PATTERNS for path in folder.glob(pattern)}):
        name = path.relative_to(folder).as_posix()
        compiled = path.suffix == ".in" and path.with_suffix(".txt").exists()
        if re.fullmatch(r"\w[\w./-]*\.(txt|in)", name) and path.is_file() and not compiled:
            words = dict.fromkeys(re.split(r"[-_./]", name.lower())[:-1])
            yield name, "-".join(word for word in words if word not in ("", "requirements"))
