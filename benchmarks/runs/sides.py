"""The ways to test a project. Each is timed as a whole process, and has to pass every test."""

import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

_PYTEST = ".tox/py/bin/python -m pytest"
_HVD_CI = f"{sys.executable} -m hvd_ci test"
TOX, PYTEST, EACH_FILE = "tox-uv", "pytest", "pytest for each file"
# Plain pytest runs in the environment that tox has made.
PEERS = {
    TOX: f"{sys.executable} -m tox -e py",
    PYTEST: f"{_PYTEST} tests",
    EACH_FILE: f"ls tests/test_*.py | xargs -n 1 -P 2 {_PYTEST}",
}
# The summary of pytest, or of hvd-ci.
_PASSED = re.compile(r"^(?:=+|tests +[\d,]+:) ([\d,]+) passed", re.MULTILINE)


def ours(engine: str, suite: str) -> str:
    return f"{_HVD_CI} --engine {engine} --suite {suite} --jobs 2"


@dataclass(frozen=True, order=True)
class Measurement:
    seconds: float
    # Of the largest process that is this one's child, so not of one in a container.
    peak_megabytes: float


def measure(command: str, root: Path, tests: int) -> Measurement:
    # With bytecode, whatever this shell says about writing it.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        with subprocess.Popen(
            ["bash", "-c", command], cwd=root, env=env, stdout=output, stderr=output
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        said = output.read()
    passed = sum(int(count.replace(",", "")) for count in _PASSED.findall(said))
    if status or passed != tests:
        raise SystemExit(f"{said[-3000:]}\n`{command}` passed {passed} of {tests} tests")
    return Measurement(seconds, usage.ru_maxrss / 1024)
