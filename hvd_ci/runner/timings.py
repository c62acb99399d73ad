"""How long units took before."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import median

from pydantic import TypeAdapter, ValidationError

from hvd_ci.results.records import UNIT_FILE, UnitRecord
from hvd_ci.runner.units import Unit
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import cache_folder, write_atomically

_Names = Mapping[tuple[str, str | None], set[str]]


class Timings:
    def __init__(self, seconds: Mapping[str, float], names: _Names | None = None) -> None:
        """`seconds` is keyed by `CELL/UNIT`; `names` has the units of each suite and launcher."""
        self.seconds = dict(seconds)
        self._names = names or {}
        by_unit = defaultdict(list)
        for key, value in seconds.items():
            by_unit[key.partition("/")[2]].append(value)
        self._in_any_cell = {name: median(values) for name, values in by_unit.items()}
        self._typical = median(seconds.values()) if seconds else 1.0

    def estimate(self, unit: Unit) -> float:
        return self._estimate(unit.cell.name, unit.name)

    def parts_of(self, unit: Unit) -> dict[str, float]:
        """By key, the units that an unlisted suite had before."""
        names = self._names.get((unit.suite_label, unit.launcher), ()) if unit.unlisted else ()
        cell = unit.cell.name
        return {f"{cell}/{name}": self._estimate(cell, name) for name in sorted(names)}

    def _estimate(self, cell: str, name: str) -> float:
        # A version bump renames a cell, and its units take as long as they did.
        return self.seconds.get(f"{cell}/{name}", self._in_any_cell.get(name, self._typical))


def key_of(unit: Unit) -> str:
    return f"{unit.cell.name}/{unit.name}"


def read_timings(results: Path) -> Timings:
    """From the results folder of an earlier run, or a folder of several."""
    if not results.is_dir():
        raise BadInput(f"--timings: {results} is not a folder", "Give an earlier run's results.")
    seconds: dict[str, float] = {}
    names = defaultdict(set)
    for path in sorted(results.rglob(UNIT_FILE)):
        try:
            record = UnitRecord.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise BadInput(f"--timings: {path} is damaged", "Remove that file.") from error
        if record.status != "not-run":
            seconds[f"{record.cell}/{path.parent.name}"] = record.finished - record.started
            names[record.suite, record.launcher].add(path.parent.name)
    return Timings(seconds, names)


def local_timings(project: Path) -> Timings:
    try:
        return Timings(TypeAdapter(dict[str, float]).validate_json(_file(project).read_bytes()))
    except (OSError, ValidationError):
        return Timings({})


def remember(project: Path, measured: Iterable[tuple[Unit, float]]) -> None:
    seconds = {key_of(unit): round(value, 2) for unit, value in measured}
    if seconds:
        write_atomically(_file(project), json.dumps(local_timings(project).seconds | seconds))


def _file(project: Path) -> Path:
    digest = hashlib.sha256(bytes(project.resolve())).hexdigest()
    return cache_folder() / "timings" / f"{digest[:16]}.json"
