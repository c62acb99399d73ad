"""Note in a log that the kernel ran out of memory during a launch. A SIGKILL does not tell."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# It also counts the kills at a container's limit.
_COUNTERS = Path("/proc/vmstat")
# The sign `kernel-killed` of diagnosis/rules.yaml.
_NOTE = "meanwhile, the kernel killed a process of this machine for lack of memory"


def _kills() -> int:
    with suppress(OSError):
        if match := re.search(r"^oom_kill (\d+)", _COUNTERS.read_text(), re.MULTILINE):
            return int(match[1])
    return 0


@contextmanager
def noting_kills(log: Path) -> Iterator[None]:
    before = _kills()
    yield
    if _kills() > before:
        with log.open("a", encoding="utf-8") as file:
            file.write(f"\n==> {_NOTE}\n")
