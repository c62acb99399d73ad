"""Give a base the ids that its tests have now, where one has gained or lost a namesake."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hvd_ci.results.duplicate_names import classless, label, lacks_class
from hvd_ci.results.model import CaseId, CellResult, Outcome, Snapshot


def with_present_ids(base: Sequence[Snapshot], cells: Sequence[CellResult]) -> Sequence[Snapshot]:
    # By name, the tests that their origin tells apart. And the id that each lone one would have.
    namesakes: dict[str, dict[CaseId, Outcome]] = defaultdict(dict)
    lone: dict[CaseId, CaseId] = {}
    for cell in cells:
        for run in (run for unit in cell.units for run in unit.runs if run.origin):
            if not lacks_class(run.test):
                known = namesakes[run.test.name]
                known[run.test] = max(run.outcome, known.get(run.test, run.outcome))
                continue
            told_apart = CaseId(label(run.origin), run.test.name)
            if told_apart not in cell.outcomes and any(told_apart in old.outcomes for old in base):
                lone[told_apart] = run.test
    if not namesakes and not lone:
        return base
    by_name = {cell.name: cell for cell in cells}
    return [_renamed(old, lone, namesakes, by_name.get(old.name)) for old in base]


def _renamed(
    old: Snapshot,
    lone: Mapping[CaseId, CaseId],
    namesakes: Mapping[str, Mapping[CaseId, Outcome]],
    partner: CellResult | None,
) -> Snapshot:
    outcomes = {lone.get(test, test): outcome for test, outcome in old.outcomes.items()}
    for name, everywhere in namesakes.items():
        here = {t: partner.outcomes[t] for t in everywhere if partner and t in partner.outcomes}
        now = here or everywhere
        for shared in (test for test in classless(name) if test in outcomes):
            worst = outcomes.pop(shared)
            # The base knows only the worst of them. While one still runs, a skip may be an old one.
            some_ran = max(now.values()) > Outcome.SKIPPED
            for test, outcome in now.items():
                old_skip = some_ran and outcome is Outcome.SKIPPED
                outcomes.setdefault(test, outcome if old_skip else worst)
    return replace(old, outcomes=outcomes)
