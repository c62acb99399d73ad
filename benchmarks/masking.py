"""Time and memory that hiding secrets takes in 256 MB of a suite's output."""

import os
import random
import resource
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from hvd_ci.matrix.model import Suite
from hvd_ci.runner.launch.secret_env import mask_for, start_masked

_BAR = b" 45%|#########           | 4512/10000 [00:12<00:15, 361.20it/s, loss=0.123]"
_DICE = random.Random(0)
_TOKEN = "".join(_DICE.choices(string.ascii_letters + string.digits, k=40))
_KEY = "".join(_DICE.choices(string.ascii_letters + string.digits + "+/", k=3000))
# A passed value, and what is printed again and again.
CASES = {
    "progress bars": (_TOKEN, _BAR + b"\r"),
    "one line": (_TOKEN, _BAR),
    "a key of 3 kB": (_KEY, _BAR + b"\r"),
    "the value in each line": (_TOKEN, _BAR + _TOKEN.encode() + b"\n"),
}


class Printing:
    """An engine whose launch has printed everything at once."""

    def __init__(self, text: bytes) -> None:
        self._block = text * (10**6 // len(text))

    def start(self, image: str, launch: object, log: Path) -> "Printing":
        with log.open("ab") as file:
            for _ in range(256):
                file.write(self._block)
        return self

    def close(self) -> None:
        pass


def measure(case: str) -> None:
    engine: Any = Printing(CASES[case][1])
    launch: Any = None
    with tempfile.TemporaryDirectory() as folder:
        mask = mask_for(Suite("", pass_env=("TOKEN",)))
        process = start_masked(engine, "", launch, Path(folder, "log"), mask)
        started = time.process_time()
        process.close()
        seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"{case}: {seconds:.1f} s of CPU, {peak:.0f} MB at most")


if __name__ == "__main__":
    if sys.argv[1:]:
        os.environ["TOKEN"] = CASES[sys.argv[1]][0]
        measure(sys.argv[1])
    else:
        for name in CASES:
            subprocess.run([sys.executable, __file__, name], check=True)
