"""report.json: the report for programs, and the base of a later comparison."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from hvd_ci.report.overview import state_of
from hvd_ci.results.model import (
    CaseId,
    CellResult,
    Change,
    Comparison,
    Failure,
    Outcome,
    Report,
    Snapshot,
)
from hvd_ci.results.records import first_mistake
from hvd_ci.support.errors import BadInput

FORMAT = 1


def to_json(report: Report) -> str:
    changes = report.comparison or Comparison()
    document = {
        "version": FORMAT,
        "ok": report.ok,
        "reasons": report.reasons,
        "whole": report.whole,
        "skip_gate_failed": report.skips_fail,
        "date": report.date,
        "commits": [commit.model_dump() for commit in report.commits],
        "tests": asdict(report.tests),
        "runs": asdict(report.runs),
        "reused": len(report.reused),
        "reused_units": [
            {"cell": unit.cell, "unit": unit.title, "date": unit.reused} for unit in report.reused
        ],
        "flaky": [_failure_json(failure) for failure in report.flaky],
        "newly_failed": [_change_json(change) for change in changes.newly_failed],
        "newly_skipped": [
            {**_change_json(change), "reason": next(iter(change.cells.values()), "")}
            for change in changes.newly_skipped
        ],
        "removed": [_change_json(change) for change in changes.removed],
        "fixed": [_change_json(change) for change in changes.fixed],
        "failures": [_failure_json(failure) for failure in report.failures],
        "not_rerun": [
            {**each.model_dump(), "tests": list(each.tests.values())} for each in report.not_rerun
        ],
        "problems": [
            {**vars(problem), "log": problem.log and str(problem.log)}
            for problem in report.problems
        ],
        "patterns": [
            {"text": f"fails {pattern.text}", "tests": [str(test) for test in pattern.tests]}
            for pattern in report.patterns
        ],
        "notes": report.notes,
        "compared": report.comparison is not None,
        "new_cells": changes.new_cells,
        "gone_cells": changes.gone_cells,
        "cells": [_cell_json(report, cell, changes) for cell in report.cells],
    }
    return json.dumps(document, indent=2) + "\n"


def _test_json(test: CaseId, cells: Iterable[str]) -> dict[str, object]:
    return {"test": str(test), **test._asdict(), "cells": [cell for cell in cells if cell]}


def _change_json(change: Change) -> dict[str, object]:
    return {**_test_json(change.test, change.cells), "overall": change.overall}


def _failure_json(failure: Failure) -> dict[str, object]:
    occurrences = [
        {
            "cell": occurrence.unit.cell,
            "unit": occurrence.unit.title,
            "ranks": occurrence.ranks,
            "file": occurrence.file or None,
            "line": occurrence.run.line,
            "message": occurrence.run.message,
            "allowed": occurrence.allowed,
            "cause": occurrence.cause,
            "remedy": occurrence.remedy,
            "place": occurrence.place,
            "reproduce": occurrence.reproduce,
            "output": occurrence.output,
        }
        for occurrence in failure.occurrences
    ]
    return {**_test_json(failure.test, failure.cells), "occurrences": occurrences}


def _cell_json(report: Report, cell: CellResult, changes: Comparison) -> dict[str, object]:
    pair = changes.pairs.get(cell.name)
    built = cell.record.model_dump(include={"engine", "image", "compiled"}) if cell.record else {}
    return {
        "name": cell.name,
        "state": state_of(report, cell),
        "build": {"status": cell.record.status, **built} if cell.record else None,
        "allow_failure": cell.allow_failure,
        "gpu_unused": cell.gpu_unused,
        "warnings": cell.warnings,
        "tests": asdict(cell.tests),
        "runs": asdict(cell.runs),
        "coverage": {
            each.suite: {"percent": each.percent, "required": each.required, "judged": each.judged}
            for each in report.coverage
            if each.cell == cell.name and each.error is None
        },
        "base": pair and pair.base,
        "changed_versions": pair.versions if pair else {},
        "patches": cell.patches,
        **snapshot_fields(cell),
    }


def snapshot_fields(cell: Snapshot) -> dict[str, object]:
    return {
        "axes": cell.axes,
        "packages": cell.packages,
        "outcomes": _by_outcome(cell.outcomes),
        "suites": {name: _by_outcome(tests) for name, tests in cell.suites.items()},
    }


def _by_outcome(tests: Mapping[CaseId, Outcome]) -> dict[str, dict[str, list[str]]]:
    outcomes: dict[Outcome, dict[str, list[str]]] = {}
    for test, outcome in tests.items():
        outcomes.setdefault(outcome, {}).setdefault(test.classname, []).append(test.name)
    return {outcome.name.lower(): outcomes[outcome] for outcome in sorted(outcomes)}


_SavedOutcomes = dict[Literal["skipped", "passed", "failed", "error"], dict[str, list[str]]]


def _by_test(outcomes: _SavedOutcomes) -> dict[CaseId, Outcome]:
    return {
        CaseId(classname, name): Outcome[outcome.upper()]
        for outcome, classes in outcomes.items()
        for classname, names in classes.items()
        for name in names
    }


class _SavedCell(BaseModel):
    name: str
    axes: dict[str, str | None]
    packages: dict[str, str]
    outcomes: _SavedOutcomes
    suites: dict[str, _SavedOutcomes] = {}

    def snapshot(self) -> Snapshot:
        suites = {name: _by_test(tests) for name, tests in self.suites.items()}
        return Snapshot(self.name, self.axes, self.packages, _by_test(self.outcomes), suites=suites)


class SavedReport(BaseModel):
    """What a comparison reads of a report.json. The defaults are for older files."""

    version: Literal[1]
    whole: bool = True
    skip_gate_failed: bool = False
    cells: list[_SavedCell]


def read_saved(path: Path) -> SavedReport:
    try:
        # json.loads tells UTF-16 from UTF-8, which a Windows shell's `>` makes necessary.
        document = json.loads(path.read_bytes())
        version = document.get("version") if isinstance(document, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise BadInput(
                f"{path} has format {version}, and this hvd-ci reads up to {FORMAT}",
                "Upgrade hvd-ci, or give that run's JUnit files as the base.",
            )
        return SavedReport.model_validate(document)
    except (ValueError, RecursionError) as error:
        why = first_mistake(error) if isinstance(error, ValidationError) else str(error)
        raise BadInput(
            f"{path} is not a report.json of hvd-ci: {why}",
            "Give a report.json, a results folder or JUnit files as the base.",
        ) from error
