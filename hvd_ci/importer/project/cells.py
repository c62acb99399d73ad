"""Find a cell for each of a project's variants, and give up as little as it takes to find one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta

from packaging.version import Version

from hvd_ci.importer.project.model import Account, Variant
from hvd_ci.importer.project.needs import Needs
from hvd_ci.importer.project.versions import Fit, Search, unresolved
from hvd_ci.support import git
from hvd_ci.support.errors import BadInput, Failed, HvdCiError, Unavailable

# A project that was worked on since then is meant for today's releases.
_RECENT = timedelta(days=180)


def newest_first(variants: Sequence[Variant]) -> list[Variant]:
    def newness(variant: Variant) -> tuple[Version, bool, list[Version]]:
        pinned = re.findall(r"==(\d+(?:\.\d+)*)", " ".join(variant.pins))
        return Version(variant.python or "99"), not variant.pins, [*map(Version, pinned)]

    return sorted(variants, key=newness, reverse=True)


def summary(message: str) -> str:
    """Return an error on one line, without the middle of a build's output."""
    lines = [line.strip() for line in message.splitlines() if line.strip()]
    lines = lines if len(lines) < 6 else [*lines[:2], "...", lines[-1]]
    return " ".join(line[:400] for line in lines)


def first_fit(search: Search, needs: Needs, variants: Sequence[Variant], survey: bool) -> Fit:
    """Fit the newest variant, or else the oldest, or else any Python. Raise the first error."""
    errors = []
    for variant in dict.fromkeys((variants[0], variants[-1], Variant(mpi=variants[0].mpi))):
        try:
            return search.fit(needs, variant, survey)
        except (Failed, BadInput) as error:
            errors.append(error)
    raise errors[0]


def find_cells(
    search: Search, needs: Needs, variants: Sequence[Variant], account: Account
) -> tuple[Needs, list[Fit]]:
    """Return the needs that can be met, and their cells."""
    cells: list[Fit] = []
    left_out: dict[str, list[str]] = {}
    try:
        needs, fallback = _what_locks(search, needs, variants, account)
        for variant in variants:
            try:
                fit = search.fit(needs, variant)
            except (Failed, BadInput) as error:
                left_out.setdefault(summary(error.message), []).append(str(variant))
                continue
            if all((fit.axes, fit.pins) != (each.axes, each.pins) for each in cells):
                cells.append(fit)
    except (Failed, BadInput, Unavailable) as error:
        account.todo.append(
            "The matrix does not lock yet, so its versions are left open. `hvd-ci lock` gives "
            f"the remedy for this:\n{summary(error.message)}"
        )
        return needs, [unresolved(needs, variant) for variant in variants]
    for reason, named in left_out.items():
        account.unused.append(f"the cell with {'; with '.join(named)}. It does not lock: {reason}")
    if not cells:
        account.todo.append("The cell has other versions than the project names. Check them.")
    return needs, cells or [fallback]


def _what_locks(
    search: Search, needs: Needs, variants: Sequence[Variant], account: Account
) -> tuple[Needs, Fit]:
    errors: list[HvdCiError] = []
    for attempt in _attempts(needs):
        try:
            fit = first_fit(search, attempt, variants, survey=False)
        except (Failed, BadInput) as error:
            errors.append(error)
            continue
        if attempt.as_of != needs.as_of:
            account.todo.append(
                f"`as-of` is {attempt.as_of}, the day of the last commit, because of this:\n"
                f"{summary(errors[0].message)}"
            )
        return _with_what_fits(search, needs, attempt, fit, account)
    raise errors[0]


def _attempts(needs: Needs) -> Iterator[Needs]:
    """Yield the needs as they are, then as of the last commit, then without what is optional."""
    day = git.ask(needs.folder, "log", "-1", "--no-show-signature", "--format=%cs")
    is_old = day and date.fromisoformat(day) < date.today() - _RECENT
    required = [each for each in needs.entries if not each.optional]
    for entries in [needs.entries, required] if required != needs.entries else [required]:
        for as_of in [needs.as_of, day] if is_old else [needs.as_of]:
            yield replace(needs, entries=entries, as_of=as_of)


def _with_what_fits(
    search: Search, needs: Needs, met: Needs, fit: Fit, account: Account
) -> tuple[Needs, Fit]:
    """Put back each file, group or extra that was left out and that does lock."""
    for origin in dict.fromkeys(each.origin for each in needs.entries if each not in met.entries):
        entries = [each for each in needs.entries if each in met.entries or each.origin == origin]
        try:
            more = replace(met, entries=entries)
            met, fit = more, search.fit(more, replace(fit.variant, python=fit.axes["python"]))
        except (Failed, BadInput) as error:
            reason = summary(error.message)
            account.todo.append(f"The matrix goes without {origin}, because of this:\n{reason}")
    return met, fit
