"""The parts of a `Requested` while it is being read, and the cell that it is read for."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from hvd_ci.matrix import values
from hvd_ci.matrix.axes import EXISTING, HOROVOD
from hvd_ci.matrix.model import (
    EVERY_PACKAGE,
    GitRequirement,
    Index,
    Project,
    Requested,
    RequirementFile,
    Role,
)
from hvd_ci.matrix.pip import indexes
from hvd_ci.matrix.pip.tables import Misdeclared, Place
from hvd_ci.matrix.problems import Problems


@dataclass(frozen=True)
class Setting:
    """What a cell's axes change about how its requirements are read."""

    python: str = EXISTING
    on_gpu: bool = False
    # The folders that its axes compile, each with its distribution.
    folders: tuple[tuple[str, str], ...] = ()
    # The distributions of which it names one release or source, whatever a project says.
    fixed: frozenset[str] = frozenset()
    # Those of them that PyTorch's index has too, and whose version names no build.
    plain_builds: frozenset[str] = frozenset()
    # Whether Horovod is a folder or git ref, as a project's own line may ask.
    own_horovod: bool = False
    indexes: tuple[Index, ...] = ()
    has_date: bool = False
    resolution: str = "highest"
    # The distributions that the matrix gives a `compile`.
    compilable: frozenset[str] = frozenset()


@dataclass
class Reading:
    problems: Problems
    setting: Setting
    plain: list[tuple[Role, str]] = field(default_factory=list)
    # None marks a file that is still being read.
    files: dict[tuple[str, Role], RequirementFile | None] = field(default_factory=dict)
    projects: dict[str, Project] = field(default_factory=dict)
    compiled: dict[str, Project] = field(default_factory=dict)
    git: dict[str, GitRequirement] = field(default_factory=dict)
    read: list[tuple[Role, str]] = field(default_factory=list)
    no_binary: set[str] = field(default_factory=set)
    only_binary: set[str] = field(default_factory=set)
    indexes: list[Index] = field(default_factory=list)
    pytorch_build: str = ""
    sourced: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)

    @property
    def root(self) -> Path:
        return self.problems.path.parent.resolve()

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        """Report a mistake at this line of a project's file, and go on."""
        try:
            yield
        except ValueError as error:
            where = error.place if isinstance(error, Misdeclared) else place
            self.problems.add_elsewhere(where.path, where.line, str(error))

    def warn(self, place: Place, message: str) -> None:
        self.warnings.append(f"{place}: {message}")

    def add_git(self, wanted: GitRequirement) -> None:
        name = wanted.distribution
        if name == HOROVOD:
            if self.setting.own_horovod:
                return
            raise ValueError(
                "Horovod is an axis. In the matrix, write "
                f"`horovod: {{git: {wanted.source.url}, ref: {wanted.source.ref}}}`."
            )
        earlier = self.git.get(name, wanted)
        if earlier.source != wanted.source and not wanted.overrides:
            raise ValueError(f"{name} comes from another repository or ref already. Keep one.")
        extras = tuple(sorted({*wanted.extras, *earlier.extras}))
        self.git[name] = replace(
            wanted, extras=extras, overrides=wanted.overrides or earlier.overrides
        )

    def choose_format(self, binary: bool, names: Iterable[str]) -> None:
        """Take the names of `--only-binary` or `--no-binary`. As in pip, the last word counts."""
        own, other = self.no_binary, self.only_binary
        own, other = (other, own) if binary else (own, other)
        for name in map(str.strip, names):
            if name in (EVERY_PACKAGE, ":none:"):
                own.clear()
                if name == EVERY_PACKAGE:
                    other.clear()
                    own.add(name)
            else:
                name = canonicalize_name(values.distribution(name))
                other.discard(name)
                own.add(name)

    def knows_index(self, url: str, place: Place) -> bool:
        """Take an index that a project searches. Return whether the cell keeps its meaning."""
        if build := indexes.pytorch_build(url):
            self.use_pytorch_build(build, place)
        named = any(indexes.same_index(url, index.url) for index in self.setting.indexes)
        return named or build is not None or indexes.is_pypi(url)

    def use_pytorch_build(self, build: str, place: Place) -> None:
        if build == "cpu" and self.setting.on_gpu:
            self.warn(place, "GPU cells do not take PyTorch's cpu build, but that of their axis.")
        elif self.pytorch_build in ("", build):
            self.pytorch_build = build
            for name in sorted(self.setting.plain_builds):
                self.warn(
                    place,
                    f"cells take {name} from the default index, as their axis says. For the build "
                    f"that is named here, end its version with +{build}.",
                )
        else:
            both = f"{self.pytorch_build} and {build}"
            self.warn(place, f"PyTorch's builds {both} are both named. Cells take the first.")

    def result(self) -> Requested:
        return Requested(
            tuple(self.plain),
            tuple(filter(None, self.files.values())),
            tuple(self.projects.values()),
            tuple(self.git.values()),
            tuple(self.read),
            compiled=tuple(self.compiled.values()),
            no_binary=tuple(sorted(self.no_binary - {HOROVOD})),
            only_binary=tuple(sorted(self.only_binary)),
            indexes=tuple(self.indexes),
            pytorch_build=self.pytorch_build,
            sourced=tuple(sorted(self.sourced)),
            warnings=tuple(self.warnings),
        )
