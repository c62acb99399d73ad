"""Check that a cell's frameworks see the leased GPU, since tests may skip where they do not."""

import threading
from collections import defaultdict
from contextlib import closing

from hvd_ci.engines.protocol import Launch
from hvd_ci.matrix.axes import Device
from hvd_ci.runner.launch.watch import HARNESS, LaunchContext, tail, wait_for
from hvd_ci.runner.plan.units import Unit

_SECONDS = 300


class GpuVisibility:
    def __init__(self) -> None:
        self._asking: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._answers: dict[str, str | None] = {}

    def problem(self, unit: Unit, context: LaunchContext, gpus: tuple[str, ...]) -> str | None:
        """Return why the unit must not run. Each cell is asked once."""
        cell = unit.cell
        if not gpus or cell.device is Device.CPU or unit.suite.builtin:
            return None
        with self._asking[cell.name]:
            if cell.name not in self._answers:
                self._answers[cell.name] = _ask(unit, context, gpus)
            return self._answers[cell.name]


def _ask(unit: Unit, context: LaunchContext, gpus: tuple[str, ...]) -> str | None:
    launch = Launch((*HARNESS, "gpus", *unit.cell.frameworks), gpus=gpus)
    with closing(context.runner.start(context.image, launch, context.log)) as process:
        code = wait_for(process, _SECONDS, context.cancelled)
    if code == 0:
        return None
    last_line = tail(context.log).rpartition("\n")[2].removeprefix("error: ")
    detail = last_line if code else f"no answer in {_SECONDS} s"
    return f"this cell's frameworks cannot use the GPU that was leased: {detail}"
