"""The compatibility table, written between two markers of a Markdown page."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.version import Version

from benchmarks.sweep.cells import Baseline
from benchmarks.sweep.trial import Trial
from hvd_ci.support.files import write_atomically

START, END = "<!-- written by the sweep -->", "<!-- end of the sweep's text -->"
_OWN_COLUMNS = ("horovod", "python", "controller")
_ERROR_LENGTH = 110

Tried = tuple[Baseline, Trial | None]


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in lines)


def _described(baseline: Baseline, trial: Trial | None) -> list[str]:
    locked = trial.versions if trial else {}

    def package(key: str, value: str | list[str]) -> str:
        if isinstance(value, list):
            return ", ".join(f"`{each}`" for each in value)
        is_range = key in locked and not value[0].isdigit()
        return f"{key} {locked[key]}, from `{value}`" if is_range else f"{key} {value}"

    packages = (package(*item) for item in baseline.items() if item[0] not in _OWN_COLUMNS)
    own = [baseline["horovod"], baseline.get("python", ""), baseline.get("controller", "gloo")]
    return [*own, ", ".join(packages)]


def _error(trial: Trial) -> str:
    """Its evidence, which follows the line that names the step, without the machine's folders."""
    head, *rest = trial.error.splitlines() or [""]
    line = (
        re.sub(r"(?:\.\./|/)(?:[\w.+-]+/)+", "", next(iter(rest), head)).replace("`", "'").strip()
    )
    return f"`{line[:_ERROR_LENGTH]}{'…' if len(line) > _ERROR_LENGTH else ''}`"


def _result(trial: Trial | None) -> str:
    if not trial:
        return "**not run**"
    if trial.is_fault:
        return f"**{trial.outcome}**" + (f": {_error(trial)}" if trial.error else "")
    return f"{trial.passed} passed" + (f", {trial.skipped} skipped" if trial.skipped else "")


def text(tried: Sequence[Tried]) -> str:
    counts = Counter(trial.outcome if trial else "not run" for _, trial in tried)
    days = sorted(trial.day for _, trial in tried if trial)
    summary = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
    built, refused = [], []
    for baseline, trial in sorted(tried, key=lambda each: Version(each[0]["horovod"])):
        row = _described(baseline, trial)
        if trial and trial.outcome == "refused":
            refused.append([*row, ", ".join(f"`{id}`" for id in trial.refused_by), _error(trial)])
        else:
            built.append([*row, ", ".join(trial.patches if trial else ()), _result(trial)])
    heads = ["Horovod", "Python", "Controller", "Packages"]
    parts = [
        f"Of {len(tried)} cells: {summary}." + (f" The last ran on {days[-1]}." if days else ""),
        _table([*heads, "Patches", "Built-in suite"], built),
    ]
    if refused:
        parts.append("A rule refuses these. The error is what each gave with that rule ignored.")
        parts.append(_table([*heads, "Rule", "Error"], refused))
    return "\n\n".join(parts)


def write(page: Path, tried: Sequence[Tried]) -> None:
    before, _, rest = page.read_text("utf-8").partition(START) if page.exists() else ("", "", "")
    write_atomically(page, f"{before}{START}\n\n{text(tried)}\n\n{END}{rest.partition(END)[2]}")
