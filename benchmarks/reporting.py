"""Time `hvd-ci report` on 20,000 runs in 900 files, and on ten times as many.

    python -m benchmarks.reporting

Each timing is a fresh process that reads a results folder, compares it with a base in which torch
is older, and writes all four outputs. The exit code is 1 if a limit is exceeded.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import click

from hvd_ci.results import records
from hvd_ci.results.records import CellRecord, UnitRecord

CELLS, UNITS, RANKS = 18, 25, 2
TESTS = 556  # in each cell: 18 * 556 * 2 ranks is 20,016 runs
MAX_SECONDS, MAX_GROWTH, MAX_MEGABYTES = 2, 12, 500
TRACEBACK = "    self.assertTrue(torch.allclose(summed, expected), 'incorrect results')\n" * 40


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    megabytes: float


def write_results(folder: Path, cells: int, *, upgraded: bool) -> None:
    """A tenth of the tests skip. After the upgrade more do, and some fail in one cell of six."""
    for number in range(cells):
        torch = f"2.{number}.{int(upgraded)}"
        name = f"test-cpu-gloo-py3_8-tf2_12_0-keras2_12_0-torch{torch.replace('.', '_')}-mxnet1_9_1"
        place = folder / records.CELLS / name
        place.mkdir(parents=True)
        cell = CellRecord(
            name=name,
            axes={"device": "cpu", "controller": "gloo", "python": "3.8", "torch": torch},
            status="built",
            engine="docker",
            packages={**{f"package-{n}": "1.0" for n in range(120)}, "torch": torch},
            started=1,
            finished=100,
        )
        (place / records.CELL_FILE).write_text(cell.model_dump_json())
        for unit in range(UNITS):
            _write_unit(place, unit, upgraded, failing=upgraded and number % 6 == unit == 0)


def _write_unit(place: Path, unit: int, upgraded: bool, failing: bool) -> None:
    cases = []
    for test in range(unit, TESTS, UNITS):
        child = ""
        if failing and test % 4 == 1:
            child = f'<failure message="AssertionError: {test}">{TRACEBACK}</failure>'
        elif test % 10 == 0 or (upgraded and test % 97 == 0):
            child = '<skipped type="pytest.skip" message="No GPUs available"/>'
        cases.append(
            f'<testcase classname="test.parallel.test_{unit}.Tests" '
            f'name="test_horovod_allreduce_{test}" time="0.25">{child}</testcase>'
        )
    folder = place / f"unit-{unit}"
    (folder / "attempt-1").mkdir(parents=True)
    for rank in range(RANKS):
        (folder / "attempt-1" / f"rank-{rank}.xml").write_text(
            f'<testsuites><testsuite name="pytest">{"".join(cases)}</testsuite></testsuites>'
        )
    record = UnitRecord(
        cell=place.name,
        suite=f"suite-{unit % 5}",
        launcher="gloo",
        file=f"test_{unit}.py",
        ranks=RANKS,
        status="failed" if failing else "passed",
        started=100 + unit * 5,
        finished=110 + unit * 5,
    )
    (folder / records.UNIT_FILE).write_text(record.model_dump_json())
    (folder / records.UNIT_LOG).write_text(TRACEBACK)


def report(arguments: list[str | Path], runs: int, exit_code: int, bytecode: Path) -> Measurement:
    # As in an ordinary install, modules are compiled once: by the untimed report on the base.
    environment = {
        **os.environ,
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(bytecode),
    }
    started = time.perf_counter()
    command = [sys.executable, "-m", "hvd_ci", "report", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if os.waitstatus_to_exitcode(status) != exit_code or f"runs   {runs:,}:" not in output:
        raise click.ClickException(f"the report is wrong:\n{output}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measurement(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def measure(scale: int, repeats: int) -> Measurement:
    cells = CELLS * scale
    runs = cells * TESTS * RANKS
    with tempfile.TemporaryDirectory() as scratch:
        base, now, bytecode = (Path(scratch, name) for name in ("base", "now", "bytecode"))
        write_results(base, cells, upgraded=False)
        write_results(now, cells, upgraded=True)
        report([base, "--results", base], runs, 0, bytecode)
        arguments: list[str | Path] = [now, "--base", base / "report.json", "--results", now]
        taken = [report(arguments, runs, 1, bytecode) for _ in range(repeats)]
    result = Measurement(
        statistics.median(one.seconds for one in taken),
        statistics.median(one.cpu_seconds for one in taken),
        max(one.megabytes for one in taken),
    )
    click.echo(
        f"{runs:,} runs in {cells * UNITS * RANKS:,} files: {result.seconds:.2f} s "
        f"({result.cpu_seconds:.2f} s of CPU), {result.megabytes:.0f} MB"
    )
    return result


@click.command(help=__doc__)
@click.option("--repeats", type=click.IntRange(min=1), default=3, help="Timings for each median.")
def main(repeats: int) -> None:
    small, large = measure(1, repeats), measure(10, repeats)
    growth = large.seconds / small.seconds
    limits = {
        f"under {MAX_SECONDS} s": small.seconds < MAX_SECONDS,
        f"at most {MAX_GROWTH} times as long ({growth:.1f})": growth <= MAX_GROWTH,
        f"under {MAX_MEGABYTES} MB": large.megabytes < MAX_MEGABYTES,
    }
    for limit, met in limits.items():
        click.echo(f"{'met' if met else 'MISSED'}: {limit}")
    sys.exit(0 if all(limits.values()) else 1)


if __name__ == "__main__":
    main()
