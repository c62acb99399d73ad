"""Slurm's own commands.

Their answers are read in formats that we name. Their JSON needs a plugin that a site may lack, and
in 22.05 it ignores every filter.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from hvd_ci.support import processes
from hvd_ci.support.errors import Unavailable

_JOB_NAME = "hvd-ci"
# These say which cluster is meant. Slurm's other variables would change what a command does.
_OF_THE_CLUSTER = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT")
_STEERING = (
    "SLURM_",
    "SRUN_",
    "SQUEUE_",
    "SINFO_",
    "SCANCEL_",
    "SBATCH_CLUSTERS",
    "SBATCH_ARRAY_INX",
    "SBATCH_WAIT",
)
# The controller stores a job's variables, so it gets only what its script needs.
_FOR_A_JOB = ("PATH", "HOME", "USER", "LD_LIBRARY_PATH", "KRB5CCNAME", "SBATCH_", *_OF_THE_CLUSTER)
# The job only holds its nodes. If this machine goes down, it ends once it has had no step for long.
_HOLDING_SCRIPT = """\
#!/bin/sh
idle=0
while [ $idle -lt 3 ]; do
  sleep 120
  steps=$(squeue --all --noheader --steps --jobs="$SLURM_JOB_ID" --format=%i) || continue
  if echo "$steps" | grep -q '[.][0-9]'; then idle=0; else idle=$((idle + 1)); fi
done
"""
# Its input ends when hvd-ci does, however that happens.
_WATCHDOG = 'while read -r jobs; do left=$jobs; done; [ -z "$left" ] || scancel $left'


class Refused(Unavailable):
    """A command of Slurm has failed. The message is its own."""


@dataclass(frozen=True)
class Node:
    cores: int
    memory_mib: int
    gpus: int


@dataclass(frozen=True)
class JobState:
    name: str
    reason: str = ""


def environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name in _OF_THE_CLUSTER or not name.startswith(_STEERING)
    }


def require_slurm() -> None:
    for program in ("sbatch", "srun", "squeue", "sinfo", "scancel"):
        if not shutil.which(program):
            raise Unavailable(
                f"there is no `{program}` command on PATH",
                "Run `test --on slurm` on a login node of the cluster.",
            )


def _run(*argv: str, script: str = "") -> str:
    env = environment()
    if argv[0] == "sbatch":
        env = {name: value for name, value in env.items() if name.startswith(_FOR_A_JOB)}
    done = subprocess.run(
        argv, input=script, env=env, capture_output=True, text=True, start_new_session=True
    )
    if done.returncode:
        said = re.sub(rf"(?m)^{argv[0]}: (error: )?|^allocation failure: ", "", done.stderr)
        raise Refused("; ".join(said.strip().splitlines()) or f"{argv[0]} has failed")
    return done.stdout


def nodes_of(partitions: str | None) -> list[Node]:
    """List the nodes of these partitions, or of the default one."""
    wanted, nodes = set((partitions or "").split(",")), {}
    for line in _run("sinfo", "--all", "--noheader", "--Node", "--format=%N %P %c %m %G").split(
        "\n"
    ):
        if len(words := line.split()) == 5:
            name, partition, cores, memory, resources = words
            if partition.rstrip("*") in wanted if partitions else partition.endswith("*"):
                # As in gpu:4, or gpu:a100:2(S:0-1),gpu:t4:1.
                counts = re.findall(r"(?:^|,)gpu(?::[^:,(]+)*?:(\d+)(?=[,(]|$)", resources)
                nodes[name] = Node(int(cores), int(memory), sum(map(int, counts)))
    return list(nodes.values())


def try_submitting(options: Sequence[str]) -> None:
    """Raise `Refused` if Slurm would not take such a job."""
    _run("sbatch", "--test-only", *options, script=_HOLDING_SCRIPT)


def node_count(job: str) -> str:
    return _run("squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%D").strip()


def state_of(job: str) -> JobState | None:
    """Return None if the controller does not answer."""
    columns = "--Format=State:32,PreemptTime:32,Reason:512"
    try:
        line = _run("squeue", "--noheader", "--states=all", f"--jobs={job}", columns)
    except Refused as error:
        if "Invalid job id" not in error.message:
            return None
        line = ""
    if not line.strip():
        return JobState("ENDED")
    name, preempted, *reason = line.split()
    # In its grace time, a pre-empted job still counts as running.
    doomed = name == "RUNNING" and preempted[0].isdigit()
    return JobState("PREEMPTED" if doomed else name, " ".join(reason))


class Jobs:
    """The jobs of one run. None outlives it."""

    def __init__(self, watchdog: "subprocess.Popen[bytes]") -> None:
        self._watchdog = watchdog
        self._live: set[str] = set()

    def submit(self, options: Sequence[str]) -> str:
        # In a thread, so that Ctrl-C cannot lose the id of a job that Slurm has taken.
        with ThreadPoolExecutor(1) as unbroken:
            return unbroken.submit(self._submit, options).result()

    def _submit(self, options: Sequence[str]) -> str:
        own = (f"--job-name={_JOB_NAME}", "--output=/dev/null", "--chdir=/")
        mark = f"--comment={processes.owner()}"
        said = _run("sbatch", "--parsable", *own, mark, *options, script=_HOLDING_SCRIPT)
        job = said.split()[-1].partition(";")[0]
        self._live.add(job)
        self._tell_watchdog()
        return job

    def cancel(self, job: str) -> None:
        with suppress(Refused):  # The watchdog tries again.
            _run("scancel", job)
            self._live.discard(job)
            self._tell_watchdog()

    def _tell_watchdog(self) -> None:
        with suppress(OSError, ValueError):
            if self._watchdog.stdin:
                self._watchdog.stdin.write(f"{' '.join(self._live.copy())}\n".encode())


@contextmanager
def own_jobs() -> Iterator[Jobs]:
    """Cancel the jobs that killed runs left, and after the block those of this one."""
    listed = _run("squeue", "--all", "--noheader", f"--user={os.getuid()}", "--format=%i %k")
    for job, _, mark in (line.partition(" ") for line in listed.splitlines()):
        if processes.is_orphaned(mark):
            with suppress(Refused):
                _run("scancel", job)
    with subprocess.Popen(
        ["sh", "-c", _WATCHDOG], bufsize=0, env=environment(), start_new_session=True,
        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
    ) as watchdog:  # fmt: skip
        yield Jobs(watchdog)
