"""From what was read to a report with a verdict."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hvd_ci.diagnosis.findings import diagnose
from hvd_ci.diagnosis.origin import Origin
from hvd_ci.results import records
from hvd_ci.results.advice import (
    build_remedy,
    command_for,
    last_output,
    origin_of,
    place_of,
    unit_remedy,
)
from hvd_ci.results.collect import Collection
from hvd_ci.results.compare import compare, overall
from hvd_ci.results.coverage import Coverage, merge_coverage
from hvd_ci.results.expected import Plan, missing_results
from hvd_ci.results.model import (
    CaseId,
    CellResult,
    Counts,
    Failure,
    Occurrence,
    Outcome,
    Problem,
    Report,
    Run,
    Snapshot,
    Unit,
    outcomes_of,
)
from hvd_ci.results.names import axes_in
from hvd_ci.results.patterns import find_patterns
from hvd_ci.results.records import CellRecord
from hvd_ci.results.shards import missing_shards
from hvd_ci.support.text import gist, natural, plural

_REASONS = {
    "build": ("build", "failed"),
    "unit": ("unit", "failed"),
    "not-run": ("unit", "not run"),
    "unreadable": ("file", "unreadable"),
    "missing": ("expected result", "missing"),
    "coverage": ("coverage check", "failed"),
}


def judge(
    found: Collection,
    base: Sequence[Snapshot] | None = None,
    plan: Plan | None = None,
    fail_on_new_skips: bool = False,
    *,
    shard: bool = False,
) -> Report:
    """A `shard` need not prove anything by itself; the report that merges it must."""
    cells = cells_of(found)
    tolerant = {cell.name for cell in cells if cell.allow_failure}
    origins = {cell.name: origin_of(cell.record) for cell in cells}
    failures = _failures(cells, origins)
    coverage = tuple(merge_coverage(found.coverage, shard))
    problems = [
        replace(problem, allowed=True) if problem.cell in tolerant else problem
        for problem in (
            *_failed_builds(found),
            *(missing_results(plan, found) if plan else ()),
            *(() if shard else missing_shards(found.runs, found.units)),
            *found.problems,
            *filter(None, (_unit_problem(unit, origins[unit.cell]) for unit in found.units)),
            *_too_little(coverage),
        )
    ]
    runs = Counts.of(run.outcome for unit in found.units for run in unit.runs)
    if not runs.total and not problems and not shard:
        remedy = "Check the path, and that a suite applies to the selected cells."
        problems.append(Problem("empty", "nothing to report", "no test was found", remedy=remedy))
    comparison = None if base is None else compare(cells, base)
    changes = comparison.newly_skipped if comparison and fail_on_new_skips else ()
    skips = sum(not tolerant.issuperset(change.cells) for change in changes)
    failing_skips = defaultdict(set)
    for change in changes:
        for name in change.cells:
            failing_skips[name].add(change.test)
    reasons = tuple(_reasons(failures, problems, skips))
    if not reasons and not shard and _only_skipped(cells):
        reasons = ("every test was skipped",)
    return Report(
        cells=cells,
        tests=Counts.of(overall(cells).values()),
        runs=runs,
        failures=failures,
        flaky=_flaky(cells),
        problems=tuple(sorted(problems, key=lambda problem: problem.allowed)),
        patterns=find_patterns(cells, failures),
        comparison=comparison,
        notes=(*found.notes, *_unproven(found)),
        coverage=coverage,
        reasons=reasons,
        skips_fail=skips > 0,
        failing_skips=dict(failing_skips),
    )


def cells_of(found: Collection) -> tuple[CellResult, ...]:
    # Of a cell that several shards report, a failure tells most, then a real build.
    order = ("cached", "built", "failed")
    copies = sorted((record for record, _ in found.cells), key=lambda r: order.index(r.status))
    known = {record.name: record for record in copies}
    units: dict[str, list[Unit]] = {name: [] for name in known}
    for unit in found.units:
        units.setdefault(unit.cell, []).append(unit)
    return tuple(_cell(name, known.get(name), units[name]) for name in sorted(units, key=natural))


def _cell(name: str, record: CellRecord | None, units: list[Unit]) -> CellResult:
    outcomes = outcomes_of(run for unit in units for run in unit.runs)
    seen, skip_reasons = [], dict[CaseId, str]()
    for run in (run for unit in units for run in unit.runs):
        seen.append(run.outcome)
        if run.outcome is Outcome.SKIPPED and outcomes[run.test] is Outcome.SKIPPED:
            skip_reasons.setdefault(run.test, run.message or "no reason given")
    return CellResult(
        name=name,
        axes=record.axes if record else axes_in(name),
        packages=record.packages if record else {},
        outcomes=outcomes,
        record=record,
        units=tuple(units),
        tests=Counts.of(outcomes.values()),
        runs=Counts.of(seen),
        skip_reasons=skip_reasons,
    )


def _failures(cells: Sequence[CellResult], origins: Mapping[str, Origin]) -> tuple[Failure, ...]:
    found: dict[CaseId, list[Occurrence]] = defaultdict(list)
    for cell in cells:
        for unit in cell.units if cell.tests.bad else ():
            for occurrence in _occurrences(unit, cell.allow_failure, origins[cell.name]):
                found[occurrence.run.test].append(occurrence)
    failures = (
        Failure(test, tuple(sorted(occurrences, key=lambda occurrence: occurrence.allowed)))
        for test, occurrences in found.items()
    )
    return tuple(sorted(failures, key=lambda failure: (failure.allowed, failure.test)))


def _occurrences(unit: Unit, allowed: bool, origin: Origin) -> Iterator[Occurrence]:
    failed: dict[CaseId, list[tuple[int | None, Run]]] = defaultdict(list)
    for source in unit.sources:
        for run in source.runs:
            if run.outcome.bad:
                failed[run.test].append((source.rank, run))
    for runs in failed.values():
        ranks = tuple(sorted({rank for rank, _ in runs if rank is not None}))
        occurrence = Occurrence(unit, _as_one(runs), ranks, allowed)
        if record := unit.record:
            cause = record.cause
            said = "".join(f"{run.message}\n{run.detail}\n" for _, run in runs)
            # The unit's cause comes from its whole log, which may tell of another test.
            if cause and (len(failed) > 1 or unit.flaky):
                cause = _cause_in(said)
            run = occurrence.run
            occurrence = replace(
                occurrence,
                cause=cause,
                remedy=unit_remedy(record, origin, cause, said),
                place=place_of(origin),
                reproduce=command_for(record, run),
                output=last_output(record, run),
            )
        yield occurrence


def _cause_in(text: str) -> str | None:
    findings = diagnose(io.BytesIO(text.encode(errors="replace")), of_a_suite=True)
    return findings[0].cause if findings else None


def _as_one(runs: list[tuple[int | None, Run]]) -> Run:
    """Where ranks fail differently, one is often only the other's echo, so show each."""
    different: dict[tuple[str, str], tuple[int | None, Run]] = {}
    for rank, run in runs:
        different.setdefault((run.message, run.detail), (rank, run))
    messages: dict[str, str] = {}
    details = []
    for rank, run in different.values():
        named = rank is None or run.message.startswith(f"rank {rank} ")
        messages.setdefault(run.message, ("" if named else f"rank {rank}: ") + gist(run.message))
        details.append(("" if rank is None else f"[rank {rank}]\n") + (run.detail or run.message))
    first = runs[0][1]
    return first._replace(
        message="; ".join(messages.values()) if len(messages) > 1 else first.message,
        detail="\n\n".join(details) if len(details) > 1 else first.detail,
    )


def _flaky(cells: Sequence[CellResult]) -> tuple[Failure, ...]:
    found: dict[CaseId, list[Occurrence]] = defaultdict(list)
    for cell in cells:
        for unit in cell.units:
            for run in unit.flaky:
                reproduce = command_for(unit.record, run) if unit.record else ""
                found[run.test].append(Occurrence(unit, run, allowed=True, reproduce=reproduce))
    return tuple(Failure(test, tuple(found[test])) for test in sorted(found))


def _failed_builds(found: Collection) -> Iterator[Problem]:
    failed = {cell.name: (cell, folder) for cell, folder in found.cells if cell.status == "failed"}
    for cell, folder in failed.values():
        log = folder / records.BUILD_LOG
        yield Problem(
            "build",
            "build",
            cell.error or "the build failed",
            cell.name,
            cause=cell.cause,
            remedy=build_remedy(cell),
            place=place_of(origin_of(cell)),
            reproduce=cell.reproduce,
            log=log if log.is_file() else None,
        )


def _unit_problem(unit: Unit, origin: Origin) -> Problem | None:
    record = unit.record
    if record is None:
        return None
    if record.status == "not-run":
        message = record.reason or "it was planned, but never ended"
    elif record.status != "failed":
        if unit.sources:
            return None
        message = f"it is recorded as {record.status}, but its JUnit files are missing"
    else:
        said = {run.message for run in unit.runs if run.outcome.bad}
        if said and (not record.reason or record.reason in said):
            return None
        message = record.reason or "it failed, though no test did"
    return Problem(
        "not-run" if record.status == "not-run" else "unit",
        unit.title,
        message,
        unit.cell,
        unit.suite,
        allowed=record.status == "not-run" and record.allowed,
        cause=record.cause,
        remedy=unit_remedy(record, origin, record.cause, message),
        place=None if record.status == "not-run" else place_of(origin),
        reproduce=record.reproduce,
        log=unit.log if unit.log and unit.log.stat().st_size else None,
    )


def _too_little(coverage: Sequence[Coverage]) -> Iterator[Problem]:
    for each in coverage:
        if message := each.shortfall:
            subject, log = f"coverage of {each.suite}", each.folder / records.UNIT_LOG
            found = log if log.is_file() else None
            yield Problem("coverage", subject, message, each.cell, each.suite, log=found)


def _unproven(found: Collection) -> Iterator[str]:
    """What fails no run, and should not be taken for a pass."""
    idle = {name: why for run in found.runs for name, why in run.idle_suites.items()}
    for name, why in idle.items():
        yield f"The suite {name} {why}."
    skipped = {(u.title, u.cell) for u in found.units if u.record and u.record.status == "skipped"}
    for title, cells in sorted(Counter(title for title, _ in skipped).items()):
        yield f"Every test of {title} was skipped in {plural(cells, 'cell')}."


def _only_skipped(cells: Sequence[CellResult]) -> bool:
    """Whether hvd-ci's own run proved nothing, and was not told that it may lack GPUs."""
    strict = [cell for cell in cells if not cell.allow_failure]
    ran = [unit.record for cell in strict for unit in cell.units if unit.record]
    excused = any(record.allowed and not record.empty_in for record in ran)
    return bool(ran) and not excused and all(c.tests.total == c.tests.skipped for c in strict)


def _reasons(failures: Sequence[Failure], problems: Sequence[Problem], skips: int) -> Iterator[str]:
    if failed := sum(not failure.allowed for failure in failures):
        yield f"{plural(failed, 'test')} failed"
    for kind, number in Counter(p.kind for p in problems if not p.allowed).items():
        if kind == "empty":
            yield "nothing to report"
        else:
            noun, state = _REASONS[kind]
            yield f"{plural(number, noun)} {state}"
    if skips:
        yield f"{plural(skips, 'test')} newly skipped"
