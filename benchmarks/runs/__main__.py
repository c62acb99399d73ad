"""Time `hvd-ci test` beside tox with tox-uv and plain pytest: `nox -s benchmark -- runs`.

Everything is built before it is timed, and the sides take turns. It takes about 20 minutes.
"""

import compileall
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click

from benchmarks.runs.projects import Project, edit_package
from benchmarks.runs.sides import EACH_FILE, PEERS, PYTEST, TOX, Measurement, measure, ours
from hvd_ci.support.files import PACKAGE


@dataclass(frozen=True)
class Case:
    title: str
    suite: str = "session"
    peer: str = TOX
    rounds: int = 1
    # The package is edited before each run, so every side has to build its wheel.
    edits: bool = False


_SESSION, _BY_FILE = Case("one session"), Case("by file", "file")
_EDITED = Case("one session, after an edit", rounds=3, edits=True)
CASES: dict[str, tuple[Project, Sequence[Case]]] = {
    "small": (Project(50), [replace(_SESSION, rounds=7), replace(_BY_FILE, rounds=5), _EDITED]),
    "other-files": (Project(50, other_files=100_000), [replace(_SESSION, rounds=5), _EDITED]),
    "torch": (Project(50, torch=True), [_SESSION, replace(_BY_FILE, peer=EACH_FILE)]),
    "200-files": (Project(200), [_SESSION, _BY_FILE]),
    "2000-files": (Project(2000), [_SESSION, _BY_FILE]),
    "5000-tests": (Project(50, 100), [_SESSION]),
    "50000-tests": (Project(500, 100), [_SESSION]),
}


def rows(name: str, engines: Sequence[str], root: Path) -> Iterator[str]:
    project, cases = CASES[name]
    project.write(root)
    # These build the environments and the wheels, and leave the peers their bytecode.
    measure(PEERS[TOX], root, project.tests)
    for engine in engines:
        first = f"{ours(engine, 'session')} --test tests/test_0000.py"
        measure(first, root, project.tests_a_file)
    for case in cases:
        commands = {case.peer: PEERS[case.peer]}
        if case.suite == "session" and not case.edits:
            commands[PYTEST] = PEERS[PYTEST]
        commands |= {engine: ours(engine, case.suite) for engine in engines}
        runs: dict[str, list[Measurement]] = {side: [] for side in commands}
        for _ in range(case.rounds):
            if case.edits:
                edit_package(root)
            for side, command in commands.items():
                runs[side].append(measure(command, root, project.tests))
        yield _row(f"{name}, {case.title}", case, engines, runs)


def _row(title: str, case: Case, engines: Sequence[str], runs: dict[str, list[Measurement]]) -> str:
    medians = {side: statistics.median_low(each) for side, each in runs.items()}
    peer = medians[case.peer].seconds
    plain = f"{medians[PYTEST].seconds:.2f} s" if PYTEST in medians else ""
    columns = [title, str(case.rounds), plain, f"{case.peer}: {peer:.2f} s"]
    for own in map(medians.__getitem__, engines):
        columns += [
            f"{own.seconds:.2f} s, {own.peak_megabytes:.0f} MB",
            f"{peer / own.seconds:.2f}",
        ]
    return f"| {' | '.join(columns)} |"


@click.command(help=__doc__)
@click.option("--project", "names", type=click.Choice(list(CASES)), multiple=True, default=[*CASES])
@click.option("--engine", "engines", multiple=True, default=["host", "docker"], show_default=True)
def main(names: tuple[str, ...], engines: tuple[str, ...]) -> None:
    compileall.compile_dir(PACKAGE, quiet=2)  # As `pip install` does.
    heads = ["Case", "Runs", "Plain pytest", "Peer"]
    heads += [head for engine in engines for head in (f"hvd-ci, {engine}", "Peer / hvd-ci")]
    click.echo(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    for name in names:
        with tempfile.TemporaryDirectory(prefix="run-benchmark-") as folder:
            for row in rows(name, engines, Path(folder)):
                click.echo(row)


if __name__ == "__main__":
    main()
