"""What `init` learns of a project, and what it tells the user about that."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Variant:
    """One combination of versions that a project is tested with. Empty parts are left open."""

    python: str = ""
    # The controller that has its MPI.
    mpi: str = ""
    pins: tuple[str, ...] = ()

    def __str__(self) -> str:
        python = self.python and f"Python {self.python}"
        return ", ".join(filter(None, (python, self.mpi, *self.pins)))


@dataclass
class Setup:
    """How a workflow's job, tox or a conda environment installs and tests the project."""

    origin: str
    variants: list[Variant] = field(default_factory=list)
    # Entries for `pip`: requirements, `-r FILE` and `--group NAME`.
    pip: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    conda: list[str] = field(default_factory=list)
    # The arguments of pytest that may be paths.
    paths: list[str] = field(default_factory=list)
    # pytest's options that choose tests.
    options: list[str] = field(default_factory=list)
    apt: list[str] = field(default_factory=list)
    # What it installs, or how, that no entry stands for.
    unused: list[str] = field(default_factory=list)
    # The numbers of ranks that pytest is run on.
    ranks: list[int] = field(default_factory=list)


@dataclass
class Account:
    """What was read, what was not used and why, and what the user still has to do."""

    read: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    todo: list[str] = field(default_factory=list)
