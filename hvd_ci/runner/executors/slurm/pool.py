"""The allocation that a group of units shares. It is replaced when lost, and returned when idle."""

import threading
import time
import uuid
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from hvd_ci.engines.protocol import CommandRunner, HostsLost, Launch, Process, ProcessWithCleanup
from hvd_ci.runner.executors.slurm.allocation import (
    Allocation,
    Node,
    SharedFiles,
    wait_until_running,
)
from hvd_ci.runner.executors.slurm.commands import Jobs
from hvd_ci.runner.executors.slurm.images import HostImages, SifImages, on_nodes
from hvd_ci.runner.executors.slurm.requests import gpus_on_each_host
from hvd_ci.runner.executors.slurm.step import Step
from hvd_ci.runner.gpu.devices import Gpu
from hvd_ci.support import processes, progress
from hvd_ci.support.capacity import Cores
from hvd_ci.support.errors import Unavailable
from hvd_ci.support.text import plural

# Tries in a row in which a step or a job may end before it has started.
_MOST_FALSE_STARTS = 3
_T = TypeVar("_T")


@dataclass(frozen=True)
class Cluster:
    """What all pools of a run share."""

    jobs: Jobs
    shared: SharedFiles
    images: HostImages | SifImages
    cancelled: threading.Event
    setup_turns: dict[Hashable, threading.Lock] = field(default_factory=dict)


class Pool:
    """A `Place`. With `given`, it uses that job, and neither replaces nor cancels it."""

    def __init__(self, cluster: Cluster, options: Sequence[str] = (), given: str = "") -> None:
        self._cluster = cluster
        self._options = options
        self._given = given
        self._allocating, self._leasing = threading.Lock(), threading.Lock()
        self._allocation: Allocation | None = None
        # Those of the first allocation, by which units are scheduled.
        self._nodes: list[Node] = []
        self._users = 0
        self._last_used = time.monotonic()
        self._leased: set[str] = set()
        self.is_queued = False

    @property
    def nodes(self) -> list[Node]:
        if not self._nodes:
            self._with_allocation(lambda _: None)
        return self._nodes

    def runner(self, hosts: int = 1) -> CommandRunner:
        return _Runner(self, hosts)

    def cores(self, of_builds: Cores) -> Cores:
        return Cores(sum(node.cores for node in self.nodes))

    def memory_bytes(self) -> int:
        return sum(node.memory_bytes for node in self.nodes)

    def gpus(self) -> Sequence[Gpu]:
        """Return a stand-in for each GPU. Slurm says which one a step really gets."""
        known = {each for node in self.nodes for each in node.capabilities}
        capability = known.pop() if len(known) == 1 else None
        count = sum(node.gpus for node in self.nodes)
        return [Gpu(str(at), f"slurm-{at}", capability) for at in range(count)]

    def describe_gpus(self, gpus: Sequence[Gpu]) -> list[str]:
        return _models(self.nodes)

    @contextmanager
    def try_lease(self, gpus: Sequence[Gpu], count: int) -> Iterator[tuple[str, ...] | None]:
        with self._leasing:
            free = tuple(gpu.uuid for gpu in gpus if gpu.uuid not in self._leased)
            taken = free[:count] if len(free) >= count else None
            self._leased.update(taken or ())
        try:
            yield taken
        finally:
            with self._leasing:
                self._leased.difference_update(taken or ())

    def start(self, image: str, launch: Launch, log: Path, hosts: int) -> Process:
        image = self._cluster.images.for_nodes(image)
        with ExitStack() as held:

            def step(allocation: Allocation) -> Process:
                with ExitStack() as attempt:
                    attempt.enter_context(self._in_use())
                    process = self._step(allocation, image, launch, log, hosts, attempt)
                    held.push(attempt.pop_all())
                    return process

            return ProcessWithCleanup(self._with_allocation(step), held.pop_all())

    def release_if_idle(self, seconds: float) -> None:
        if self._allocating.acquire(blocking=False):
            if not self._users and time.monotonic() - self._last_used > seconds:
                self.release()
            self._allocating.release()

    def release(self) -> None:
        if self._allocation and not self._given:
            self._cluster.jobs.cancel(self._allocation.job)
            self._allocation = None

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._leasing:
            self._users += 1
        try:
            yield
        finally:
            with self._leasing:
                self._users, self._last_used = self._users - 1, time.monotonic()

    def _with_allocation(self, use: Callable[[Allocation], _T]) -> _T:
        with self._in_use():
            for _ in range(_MOST_FALSE_STARTS):
                try:
                    return use(self._current())
                except HostsLost as error:
                    reason = error.message
        raise Unavailable(reason, "Slurm's log of the node says more. Run again once it is mended.")

    def _current(self) -> Allocation:
        with self._allocating:
            if self._allocation and self._allocation.lost:
                if self._given:
                    raise Unavailable(self._allocation.lost, "`hvd-ci report` shows what finished.")
                progress.step("slurm", f"{self._allocation.lost}; the rest go to a new job")
                self.release()
            if not self._allocation:
                self._allocation = self._allocate()
            return self._allocation

    def _allocate(self) -> Allocation:
        cluster = self._cluster
        with ExitStack() as undo:
            if not (job := self._given):
                job = cluster.jobs.submit(self._options)
                undo.callback(cluster.jobs.cancel, job)
                self.is_queued = True
                try:
                    wait_until_running(job, cluster.cancelled)
                finally:
                    self.is_queued = False
            allocation = Allocation(job, cluster.shared, cluster.cancelled, given=bool(self._given))
            nodes = allocation.nodes
            self._nodes = self._nodes or nodes
            # The cell's code was checked against the first, and passes are stored under their name.
            if len(models := _models([*self._nodes, *nodes])) > 1:
                raise Unavailable(
                    f"Slurm gave several kinds of GPU: {'; '.join(models)}",
                    "Choose one in the runner's `options`, with --constraint or --gres=gpu:TYPE:N.",
                )
            undo.pop_all()
        has = [plural(sum(node.cores for node in nodes), "core")]
        has += [plural(gpus, "GPU")] if (gpus := sum(node.gpus for node in nodes)) else []
        progress.step("slurm", f"job {job} has {' and '.join(has)} on {plural(len(nodes), 'node')}")
        return allocation

    def _step(
        self,
        allocation: Allocation,
        image: str,
        launch: Launch,
        log: Path,
        hosts: int,
        held: ExitStack,
    ) -> Process:
        gpus = gpus_on_each_host(len(launch.gpus), hosts)
        nodes = held.enter_context(allocation.least_busy(hosts, launch.cores // hosts, gpus))
        # The same path on every node, since a launcher hands the first one's command to all.
        folder = processes.SHORT_TEMPORARY / f"hvd-ci-{uuid.uuid4().hex[:12]}"
        commands = self._cluster.images.commands(
            image, on_nodes(launch, nodes, folder), nodes, held
        )
        # Steps share the job's cores, so an idle fork server keeps none. Slurm divides its GPUs.
        options = ["--overlap", "--whole", "--gres=none"]
        if gpus:
            cores = max(1, min(node.cores * gpus // node.gpus for node in nodes))
            options = ["--exact", f"--cpus-per-task={cores}", f"--gres=gpu:{gpus}"]
        exchange = launch.exchange or held.enter_context(processes.scratch())
        step = Step(allocation, nodes, exchange, log, self._cluster.cancelled, options, folder)
        held.enter_context(closing(step))
        try:
            step.start(commands)
        except HostsLost as error:
            # A node may be dead for minutes before Slurm ends its job.
            allocation.lost = allocation.lost or ("" if self._given else error.message)
            raise
        if queue := launch.setup_queue:
            step.set_up_in_turn(self._cluster.setup_turns.setdefault(queue, threading.Lock()))
        return step


def _models(nodes: Sequence[Node]) -> list[str]:
    return sorted({model for node in nodes for model in node.models})


@dataclass(frozen=True)
class _Runner:
    pool: Pool
    hosts: int

    def start(self, image: str, launch: Launch, log: Path) -> Process:
        return self.pool.start(image, launch, log, self.hosts)

    def interact(self, image: str, launch: Launch) -> int:
        raise Unavailable("a shell does not run under Slurm", "Run `hvd-ci shell` inside `srun`.")
