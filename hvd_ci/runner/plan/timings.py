"""Store and read how long units took, to order, divide and shard later runs."""

import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median

from pydantic import BaseModel, TypeAdapter, ValidationError

from hvd_ci.results.records import UNIT_FILE, Seconds, UnitRecord, unit_title
from hvd_ci.runner.plan.units import Unit
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import cache_folder, write_atomically

_Names = Mapping[tuple[str, str | None], set[str]]


class FileTime(BaseModel):
    """The durations of one file of a suite with `split: time`."""

    # What one launch takes besides its tests.
    launch: Seconds
    tests: dict[str, Seconds]

    @property
    def seconds(self) -> float:
        return math.fsum(self.tests.values())


# By suite with its launcher, then by cell, then by file.
_Files = dict[str, dict[str, dict[str, FileTime]]]


class Timings:
    def __init__(
        self, seconds: Mapping[str, float], names: _Names | None = None, files: _Files | None = None
    ) -> None:
        """Take seconds by `CELL/UNIT`, and the units' names by suite and launcher."""
        self.seconds = dict(seconds)
        self.files = files or {}
        self._names = names or {}
        by_unit = defaultdict(list)
        for key, value in seconds.items():
            by_unit[key.partition("/")[2]].append(value)
        self._in_any_cell = {name: median(values) for name, values in by_unit.items()}
        self._typical = median(seconds.values()) if seconds else 1.0

    def estimate(self, unit: Unit) -> float:
        if file := self.files_of(unit).get(unit.file):
            return file.launch + math.fsum(file.tests.get(t, 0) for t in unit.tests or file.tests)
        return self._estimate(unit.cell.name, unit.name)

    def files_of(self, unit: Unit) -> Mapping[str, FileTime]:
        """Return the files of a `split: time` suite, in its cell or else in another."""
        cells = self.files.get(unit_title(unit.suite_label, "", unit.launcher))
        if not cells or unit.suite.split != "time":
            return {}
        return cells.get(unit.cell.name) or cells[min(cells)]

    def parts_of(self, unit: Unit) -> dict[str, float]:
        """Return the seconds of each unit that an uncollected suite had before, by key."""
        names = self._names.get((unit.suite_label, unit.launcher), ()) if unit.uncollected else ()
        cell = unit.cell.name
        return {f"{cell}/{name}": self._estimate(cell, name) for name in sorted(names)}

    def _estimate(self, cell: str, name: str) -> float:
        # A version bump renames a cell, and its units take as long as they did.
        return self.seconds.get(f"{cell}/{name}", self._in_any_cell.get(name, self._typical))


def key_of(unit: Unit) -> str:
    return f"{unit.cell.name}/{unit.name}"


def read_timings(results: Path) -> Timings:
    """Read the timings in an earlier run's results folder, or in a folder of several."""
    if not results.is_dir():
        raise BadInput(f"--timings: {results} is not a folder", "Give an earlier run's results.")
    seconds: dict[str, float] = {}
    names = defaultdict(set)
    ran = []
    for path in sorted(results.rglob(UNIT_FILE)):
        try:
            record = UnitRecord.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise BadInput(f"--timings: {path} is damaged", "Remove that file.") from error
        if record.status != "not-run":
            seconds[f"{record.cell}/{path.parent.name}"] = record.finished - record.started
            names[record.suite, record.launcher].add(path.parent.name)
            ran.append(record)
    return Timings(seconds, names, _with_files({}, ran))


def _with_files(files: _Files, ran: Iterable[UnitRecord]) -> _Files:
    """Add the records' durations to `files`. Tests that did not run keep their old ones."""
    parts = defaultdict(list)
    for record in ran:
        if record.seconds is not None and record.file:
            suite = unit_title(record.suite, "", record.launcher)
            parts[suite, record.cell, record.file].append(record)
    for (suite, cell, file), records in parts.items():
        known = files.setdefault(suite, {}).setdefault(cell, {})
        partial = any(record.part and record.part.count > len(records) for record in records)
        tests = dict(known[file].tests) if partial and file in known else {}
        launches = []
        for record in records:
            tests |= record.seconds or {}
            launches.append(record.finished - record.started - sum((record.seconds or {}).values()))
        known[file] = FileTime(launch=max(0, round(min(launches), 2)), tests=tests)
    return files


def local_timings(project: Path) -> Timings:
    seconds: dict[str, float] = {}
    files: _Files = {}
    with suppress(OSError, ValidationError):
        seconds = TypeAdapter(dict[str, float]).validate_json(_file(project).read_bytes())
        files = TypeAdapter(_Files).validate_json(_file(project, "-tests").read_bytes())
    return Timings(seconds, files=files)


def remember(project: Path, measured: Iterable[tuple[Unit, float]]) -> None:
    seconds = {key_of(unit): round(value, 2) for unit, value in measured}
    if seconds:
        write_atomically(_file(project), json.dumps(local_timings(project).seconds | seconds))


def remember_tests(project: Path, ran: Sequence[UnitRecord]) -> None:
    if any(record.seconds for record in ran):
        files = _with_files(local_timings(project).files, ran)
        write_atomically(_file(project, "-tests"), TypeAdapter(_Files).dump_json(files))


def _file(project: Path, kind: str = "") -> Path:
    digest = hashlib.sha256(bytes(project.resolve())).hexdigest()
    return cache_folder() / "timings" / f"{digest[:16]}{kind}.json"
