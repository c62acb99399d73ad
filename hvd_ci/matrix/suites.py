"""From the `suites` of a matrix file to typed suites."""

from collections.abc import Sequence

from hvd_ci import packages
from hvd_ci.matrix.model import BUILTIN_RANKS, Suite
from hvd_ci.matrix.problems import Problems, quoted
from hvd_ci.matrix.suite_format import SuiteSection

# A suite's default name has these in this order, and is plain `builtin` if it has them all.
_IN_FORMAT_1 = ("tensorflow", "torch", "mxnet", "spark", "lightning")
BUILTIN_SUITES = tuple(dict.fromkeys((*_IN_FORMAT_1, *packages.with_tests())))
BUILTIN = Suite("builtin", builtin=BUILTIN_SUITES, ranks=BUILTIN_RANKS)
_FIELDS = {
    "controllers": "launchers",
    "timeout": "timeout_seconds",
    "memory": "memory_bytes",
    "shm": "shm_bytes",
}


def read_suites(sections: Sequence[SuiteSection], problems: Problems) -> tuple[Suite, ...]:
    suites: dict[str, Suite] = {}
    for section in (section for section in sections if not section.flawed):
        suite = _suite(section)
        if mistake := _mistake(suite):
            problems.add(section.line, mistake)
        elif suite.name.lower() in suites:
            problems.add(section.line, f"two suites are named {quoted(suite.name)}. Rename one.")
        suites[suite.name.lower()] = suite
    return tuple(suites.values()) or (BUILTIN,)


def _suite(section: SuiteSection) -> Suite:
    fields = {_FIELDS.get(key, key): value for key, value in section.given.items()}
    fields["env"] = tuple(sorted(section.env.items()))
    fields["launchers"] = tuple(dict.fromkeys(section.controllers))
    fields["run"] = (section.run or "").strip() or None
    fields["lines"] = section.lines
    if section.when:
        fields["when"] = section.when.condition
    if section.builtin:
        parts = tuple(part for part in BUILTIN_SUITES if {part, "all"} & set(section.builtin))
        name = BUILTIN.name if {*parts} >= {*_IN_FORMAT_1} else "-".join((BUILTIN.name, *parts))
        fields.update(
            builtin=parts, name=section.name or name, ranks=section.ranks or BUILTIN_RANKS
        )
    return Suite(**{"name": "", **fields})


def _mistake(suite: Suite) -> str | None:
    if sum(map(bool, (suite.builtin, suite.pytest, suite.run))) != 1:
        return "a suite needs exactly one of `builtin`, `pytest` and `run`."
    if not suite.name:
        return "this suite needs a `name`."
    if suite.run and suite.forked:
        return "`forked` is for pytest suites. Remove it."
    if suite.split != "file" and not suite.pytest:
        return "`split` is for suites with `pytest`. Remove it."
    return None
