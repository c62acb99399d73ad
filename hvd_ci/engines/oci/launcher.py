"""Running commands in containers, and leaving no container or network behind."""

import os
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from hvd_ci.engines import mount_points, subnets
from hvd_ci.engines.oci.backend import Containers
from hvd_ci.engines.oci.containers import Holding, Setup, setup_of
from hvd_ci.engines.protocol import Launch, Network, Process
from hvd_ci.support import processes
from hvd_ci.support.errors import Unavailable


class Launcher:
    def __init__(self, name: str, containers: Containers) -> None:
        # Also the name of the engine's command.
        self.name = name
        self.containers = containers
        for owners, remove in (
            (containers.owners, containers.remove),
            (containers.network_owners, containers.remove_network),
        ):
            for each, owner in owners().items():
                if processes.is_orphaned(owner):
                    with suppress(Unavailable):
                        remove(each)

    def can_mount(self) -> bool:
        return True

    def _remove(self, container: str) -> None:
        with suppress(Unavailable):
            self.containers.remove(container)

    def _start(self, image: str, setup: Setup, log: Path) -> Process:
        container = self.containers.create(image, setup)
        try:
            return self.containers.follow(container, log)
        except BaseException:
            self._remove(container)
            raise

    def _output(self, image: str, setup: Setup) -> str:
        with processes.scratch() as scratch:
            with closing(self._start(image, setup, scratch / "log")) as process:
                process.wait()
            return (scratch / "log").read_text(errors="replace")

    def start(self, image: str, launch: Launch, log: Path) -> Process:
        with ExitStack() as held:
            # The engine would make them itself, as root, and leave them.
            held.enter_context(mount_points.held(launch.mounts))
            process = self._start(image, setup_of(launch, self.containers.rootless), log)
            return Holding(process, held.pop_all())

    def interact(self, image: str, launch: Launch) -> int:
        terminal = sys.stdin.isatty() and sys.stdout.isatty()
        with mount_points.held(launch.mounts):
            setup = setup_of(launch, self.containers.rootless)
            container = self.containers.create(image, setup, terminal)
            try:
                argv = [self.name, "start", "--attach", "--interactive", container]
                return processes.Child(argv, os.environ).wait() or 0
            finally:
                self._remove(container)

    @contextmanager
    def network(self, hosts: Sequence[str], internal: bool) -> Iterator[Network]:
        name = f"hvd-ci-{uuid.uuid4().hex[:12]}"
        try:
            for subnet, addresses in subnets.candidates(hosts):
                if self.containers.create_network(name, subnet, internal):
                    yield Network(name, addresses)
                    return
        finally:
            with suppress(Unavailable):
                self.containers.remove_network(name)
        raise Unavailable(
            f"{self.name.title()} has no free subnet",
            f"Remove unused networks: `{self.name} network ls`.",
        )
