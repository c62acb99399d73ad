"""One job that holds nodes, and what they turned out to have."""

import json
import re
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from hvd_ci.engines.protocol import HostsLost
from hvd_ci.runner.executors.slurm import commands, on_node, wire
from hvd_ci.runner.launch.watch import wait_for
from hvd_ci.runner.project.views import WaitInterrupted
from hvd_ci.support import processes, progress
from hvd_ci.support.errors import Unavailable

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
# A node's prolog may come first.
_SURVEY_SECONDS = 600
_WAITING = ("PENDING", "CONFIGURING")
# The cause to name for a job's state, when srun's output gives none.
_CAUSES = {"PREEMPTED": "preemption", "SUSPENDED": "suspension"}


@dataclass(frozen=True)
class Node:
    """A node's share of an allocation, as on_node.py finds it."""

    name: str
    hostname: str
    cores: int
    memory_bytes: int
    gpus: int
    capabilities: list[int | None]
    models: list[str]
    mounts: bool
    overlays: bool


@dataclass(frozen=True)
class SharedFiles:
    """What every node has to see."""

    # A scratch folder in the cache.
    folder: Path
    # By a file in each, the folder's description and what to do if a node lacks it.
    needed: Mapping[Path, tuple[str, str]]


def srun(job: str, options: Sequence[str], *arguments: str) -> list[str]:
    """Return the command that runs on_node.py as a step, once on each of its nodes."""
    # A step with a memory of 0 may use all of the job's, and keeps none from other steps.
    always = ("--ntasks-per-node=1", "--mem=0", "--mpi=none", "--cpu-bind=none", "--chdir=/")
    ending = ("--export=ALL", "--input=all", "--kill-on-bad-exit=1", "--wait=0", "--quiet")
    program = (sys.executable, "-m", on_node.__name__, *arguments)
    return ["srun", f"--jobid={job}", *always, *ending, *options, *program]


def wait_until_running(job: str, cancelled: threading.Event) -> None:
    pause, shown = _FIRST_PAUSE, ""
    while not cancelled.wait(pause):
        state = commands.state_of(job) or commands.JobState("PENDING", "Slurm does not answer")
        if state.name == "RUNNING":
            return
        if state.name not in _WAITING:
            raise HostsLost(f"job {job} was {state.name.lower()} before it had started")
        if state.reason not in (shown, "None"):
            shown = state.reason
            progress.step("slurm", f"job {job} waits: {shown}")
        pause = min(pause * 1.5, _LONGEST_PAUSE)
    raise WaitInterrupted("the run was interrupted")


class Allocation:
    def __init__(
        self, job: str, shared: SharedFiles, cancelled: threading.Event, *, given: bool
    ) -> None:
        self.job = job
        # No job can replace the user's own, so `srun` waits until that is resumed.
        self._usable = ("RUNNING", "SUSPENDED") if given else ("RUNNING",)
        # Why it is no more.
        self.lost = ""
        self._lock = threading.Lock()
        self._load: Counter[tuple[str, bool]] = Counter()
        self.nodes = self._survey(shared, cancelled)

    def _survey(self, shared: SharedFiles, cancelled: threading.Event) -> list[Node]:
        request = json.dumps({"shared": shared.folder, "files": [*shared.needed]}, default=str)
        count = commands.node_count(self.job)
        everywhere = [f"--nodes={count}", f"--ntasks={count}", "--overlap", "--whole"]
        argv = srun(self.job, everywhere, "survey", request)
        said: list[str] = []
        with tempfile.TemporaryFile() as output:
            with closing(processes.Child(argv, commands.environment(), None, output)) as step:
                code = wait_for(step, _SURVEY_SECONDS, cancelled)
            output.seek(0)
            answers = dict(wire.decoded(output, said.append))
        if cancelled.is_set():
            raise WaitInterrupted("the run was interrupted")
        if code is None:
            raise HostsLost(f"the nodes of job {self.job} did not answer in {_SURVEY_SECONDS} s")
        if code or not answers:
            if self.has_ended(said):
                raise HostsLost(self.lost)
            raise Unavailable(
                f"the nodes cannot run hvd-ci with {sys.executable}: {first_complaint(said)}",
                "Install hvd-ci and its Python in a folder that the nodes share with this machine.",
            )
        nodes = [answers[task] for task in sorted(answers)]
        for node in nodes:
            found = dict(zip(shared.needed, node.pop("fingerprints"), strict=True))
            for file, (what, remedy) in shared.needed.items():
                if found[file] != on_node.fingerprint(file):
                    raise Unavailable(f"the node {node['name']} does not see {what}", remedy)
        return [Node(**node) for node in nodes]

    def has_ended(self, said: Sequence[str]) -> bool:
        """Ask whether the job is over, after a step that broke off and said this."""
        with self._lock:
            if self.lost:
                return True
            if not (state := commands.state_of(self.job)):
                self.lost = f"Slurm does not say what became of job {self.job}"
            elif state.name not in self._usable:
                told = re.search(r"DUE TO ([A-Z ]+)", "\n".join(said))
                cause = told[1].strip().lower() if told else _CAUSES.get(state.name)
                self.lost = f"Slurm ended job {self.job}" + (f" ({cause})" if cause else "")
            return bool(self.lost)

    @contextmanager
    def least_busy(self, hosts: int, cores: int, gpus: int) -> Iterator[list[Node]]:
        """Give the nodes for a step that needs this much on each, in Slurm's order."""
        with self._lock:
            able = (node for node in self.nodes if node.gpus >= gpus)
            ranked = sorted(able, key=lambda it: self._load[it.name, bool(gpus)] / it.cores)
            chosen = [node for node in self.nodes if node in ranked[:hosts]]
            if len(chosen) < hosts:
                raise Unavailable(
                    f"job {self.job} has too few nodes or GPUs for a launch on {hosts} of them",
                    "Let the runner's `options` ask for no less than its suites need.",
                )
            load = Counter({(node.name, bool(gpus)): gpus or cores for node in chosen})
            self._load += load
        try:
            yield chosen
        finally:
            with self._lock:
                self._load -= load


def first_complaint(said: Sequence[str]) -> str:
    """Return the line of srun's output that says most about a failure."""
    own = [line for line in said if line and not line.startswith("srun: ")]
    return (own or list(said) or ["srun has failed"])[-1]


def shared_files(folder: Path, matrix_file: Path, cache: Path) -> SharedFiles:
    project = matrix_file.resolve()
    return SharedFiles(
        folder,
        {
            folder / processes.MARK: (
                f"the cache, {cache}",
                "Set HVD_CI_CACHE to a folder on a file system that the nodes share.",
            ),
            project: (
                f"the project, {project.parent}",
                "Move it to a file system that the nodes share.",
            ),
        },
    )
