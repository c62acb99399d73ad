"""A project's tests may skip where they see no GPU, so a GPU cell has to show that it sees one."""

import threading
from collections import defaultdict
from contextlib import closing

from hvd_ci.engines.protocol import Launch
from hvd_ci.matrix.model import Device
from hvd_ci.runner.execute.commands import HARNESS
from hvd_ci.runner.launch.watch import Place, tail, wait_for
from hvd_ci.runner.plan.units import Unit

_SECONDS = 300


class GpuSight:
    def __init__(self) -> None:
        self._asking: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._answers: dict[str, str | None] = {}

    def problem(self, unit: Unit, place: Place, gpus: tuple[str, ...]) -> str | None:
        """Why the unit must not run. Each cell is asked once."""
        cell = unit.cell
        if not gpus or cell.device is Device.CPU or unit.suite.builtin:
            return None
        with self._asking[cell.name]:
            if cell.name not in self._answers:
                self._answers[cell.name] = _ask(unit, place, gpus)
            return self._answers[cell.name]


def _ask(unit: Unit, place: Place, gpus: tuple[str, ...]) -> str | None:
    launch = Launch((*HARNESS, "gpus", *unit.cell.frameworks), gpus=gpus)
    with closing(place.engine.start(place.image, launch, place.log)) as process:
        code = wait_for(process, _SECONDS, place.cancelled)
    if code == 0:
        return None
    said = tail(place.log).rpartition("\n")[2].removeprefix("error: ")
    detail = said if code else f"no answer in {_SECONDS} s"
    return f"this cell's frameworks cannot use the GPU that was leased: {detail}"
