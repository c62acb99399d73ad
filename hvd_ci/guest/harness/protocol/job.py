"""What the runner asks of one launch, and the files through which the two sides talk."""

from __future__ import annotations

import fcntl
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

# PID@HOST of a process that has the variables of `pass-env`, where the launcher was not given them.
HOLDER_VARIABLE = "HVD_CI_HOLDER"


@dataclass(frozen=True)
class Job:
    ranks: int
    # "gloo" or "mpi" when `horovodrun` starts the ranks, and "plain" when ranks.py does.
    launcher: str | None
    # A shell command. Without one, pytest runs.
    command: str | None
    hosts: int = 1
    # The folder that comes before installed packages.
    project: str | None = None
    # The whole suite's arguments, and those of them that a glob matched.
    pytest_arguments: list[str] = field(default_factory=list)
    globbed: list[str] = field(default_factory=list)
    # What would have plain pytest run just this unit. A test that starts itself again reads them.
    own_arguments: list[str] = field(default_factory=list)
    # Only say which tests there are.
    listing: bool = False
    # The one file to collect. None is all of them, less the files and folders in `left_out`.
    file: str | None = None
    left_out: list[str] = field(default_factory=list)
    # With a list, pytest is shown only these and `file`. It has to find `expected` tests there.
    conftests: list[str] | None = None
    expected: int = 0
    # The modules that a fork server may import beforehand.
    imports: list[str] = field(default_factory=list)
    # Test ids to run, of those that are collected. None is all of them, less those in `dropped`,
    # which has the identity of each.
    only: list[str] | None = None
    dropped: dict[str, str] = field(default_factory=dict)
    # The ids of `--test` and of `--last-failed`. Either may name a class, a file or a folder.
    picked: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    # Record each test's identity, since another process will look it up.
    identify: bool = False
    # Run nothing if pytest's settings ask for xdist: the suite is then divided by file.
    unless_parallel: bool = False
    will_retry: bool = False
    forked: bool = False
    builtin: bool = False
    # The names under `pass-env`.
    passed: list[str] = field(default_factory=list)
    # The variables to take from the holder.
    held: list[str] = field(default_factory=list)


class Exchange:
    """A folder that the runner and every rank can see."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Once this exists, every rank dumps its stack and ends.
        self.stop = folder / "stop"
        # The runner keeps this locked for as long as it lives.
        self.runner_lock = folder / "runner.lock"
        # It has a file for each host on which installing the project runs or has failed.
        self.installing = folder / "installing"
        # Each host adds a line when its set-up has ended.
        self.setup_done = folder / "setup-done"
        # What the launch prints, before secrets are hidden.
        self.log = folder / "launch.log"
        # A fork server writes a job's exit code here.
        self.ended = folder / "ended"

    def runner_holds_lock(self) -> bool:
        try:
            with self.runner_lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def write_job(self, job: Job) -> None:
        (self.folder / "job.json").write_text(json.dumps(asdict(job)), encoding="ascii")

    def read_job(self) -> Job:
        return Job(**json.loads((self.folder / "job.json").read_text(encoding="ascii")))

    def set_ups(self) -> int:
        return self.setup_done.stat().st_size if self.setup_done.exists() else 0

    def journal(self, rank: int) -> Path:
        return self.folder / f"rank-{rank}.jsonl"

    def stack(self, rank: int) -> Path:
        return self.folder / f"rank-{rank}.stack"

    def output(self, rank: int, stream: int = 0) -> Path:
        return self.folder / f"rank-{rank}.{stream}.output"

    def echoed(self, job: Job, rank: int) -> Path:
        """The file for what the command or pytest prints. The supervisor copies it to the log."""
        return self.folder / f"rank-{rank}.printed" if job.command is None else self.output(rank)

    def outputs(self, rank: int) -> list[Path]:
        return sorted(self.folder.glob(f"rank-{rank}.*.output"))

    def coverage(self, rank: int) -> Path:
        return self.folder / f"rank-{rank}.coverage"

    def coverage_parts(self) -> list[Path]:
        return sorted(self.folder.glob("rank-*.coverage*"))


class CoverageFolder:
    """The folder in which the coverage of one suite in one cell is gathered and merged."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.parts = path / ".parts"
        self.settings = path / ".settings"
        self.summary = path / ".summary"
        self.data = path / "coverage.sqlite"
