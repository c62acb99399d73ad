"""What a test run asks of the place where its commands run. An executor builds nothing."""

from collections.abc import Sequence
from typing import Protocol

from hvd_ci.engines.protocol import CommandRunner
from hvd_ci.runner.gpu.devices import Gpu
from hvd_ci.support.capacity import Cores


class Executor(Protocol):
    """Runs commands in images that an engine has built.

    A command must find the folders that its `Launch` names at the paths that they have here, since
    its ranks report through files. Scratch folders, the project and hvd-ci itself are among them.
    """

    # Whether a command sees only its image and the folders that its launch names.
    in_containers: bool
    # Whether a launch with `network="none"` really has none.
    isolates_network: bool

    def runner(self, hosts: int = 1) -> CommandRunner:
        """Return what starts a launch on this many hosts, or raise `Unavailable` to say why not."""

    def can_mount(self) -> bool:
        """Return whether a launch can be shown one folder in the place of another."""

    def cores(self, of_builds: Cores) -> Cores:
        """Return the cores that units take: `of_builds` if they share the machine that compiles."""

    def memory_bytes(self) -> int:
        """Return the memory that all running units may use together."""

    def gpus(self) -> Sequence[Gpu]:
        """Return the GPUs that units may lease."""

    def describe_gpus(self, gpus: Sequence[Gpu]) -> list[str]:
        """Return their models and drivers. A stored pass is reused only where these are equal."""
