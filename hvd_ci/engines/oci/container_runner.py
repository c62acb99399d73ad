"""Run commands in containers, and leave no container or network behind."""

import os
import random
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import IPv4Network
from pathlib import Path

from hvd_ci.engines import mount_points
from hvd_ci.engines.oci.backend import Containers
from hvd_ci.engines.oci.containers import ContainerSpec, spec_for
from hvd_ci.engines.protocol import Launch, Network, Process, ProcessWithCleanup
from hvd_ci.support import processes
from hvd_ci.support.errors import Unavailable

# From the block that is set aside for tests of networks, so no real one is hidden.
_SUBNET_POOL = IPv4Network("198.19.0.0/16")
_SUBNET_TRIES = 20


def subnet_candidates(hosts: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield subnets to try, each with fixed addresses, so that the hosts need no name server."""
    for subnet in random.sample(list(_SUBNET_POOL.subnets(new_prefix=24)), _SUBNET_TRIES):
        # The first address is the gateway's.
        yield str(subnet), {name: str(subnet[2 + at]) for at, name in enumerate(hosts)}


class ContainerRunner:
    """The `CommandRunner` of Docker and Podman. It first removes what killed runs left."""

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

    def _start(self, image: str, spec: ContainerSpec, log: Path) -> Process:
        container = self.containers.create(image, spec)
        try:
            return self.containers.follow(container, log)
        except BaseException:
            self._remove(container)
            raise

    def start(self, image: str, launch: Launch, log: Path) -> Process:
        with ExitStack() as held:
            # The engine would make them itself, as root, and leave them.
            held.enter_context(mount_points.held(launch.mounts))
            process = self._start(image, spec_for(launch, self.containers.rootless), log)
            return ProcessWithCleanup(process, held.pop_all())

    def interact(self, image: str, launch: Launch) -> int:
        terminal = sys.stdin.isatty() and sys.stdout.isatty()
        with mount_points.held(launch.mounts):
            spec = spec_for(launch, self.containers.rootless)
            container = self.containers.create(image, spec, terminal)
            try:
                argv = [self.name, "start", "--attach", "--interactive", container]
                return processes.Child(argv, os.environ).wait() or 0
            finally:
                self._remove(container)

    @contextmanager
    def network(self, hosts: Sequence[str], internal: bool) -> Iterator[Network]:
        name = f"hvd-ci-{uuid.uuid4().hex[:12]}"
        try:
            for subnet, addresses in subnet_candidates(hosts):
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
