"""Turn the `suites` of a matrix file into typed suites."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from hvd_ci import packages
from hvd_ci.matrix.axes import HOSTS_SUITE
from hvd_ci.matrix.model import BUILTIN_RANKS, Data, Suite
from hvd_ci.matrix.problems import Problems, quoted
from hvd_ci.matrix.schema.suite_format import SuiteSection
from hvd_ci.support.text import plural

# A suite's default name has these in this order, and is plain `builtin` if it has them all.
_NAME_ORDER = ("tensorflow", "torch", "mxnet", "spark", "lightning")
BUILTIN_SUITES = tuple(dict.fromkeys((*_NAME_ORDER, *packages.with_tests())))
BUILTIN = Suite("builtin", builtin=BUILTIN_SUITES, ranks=BUILTIN_RANKS)
_FIELDS = {
    "controllers": "launchers",
    "timeout": "timeout_seconds",
    "memory": "memory_bytes",
    "shm": "shm_bytes",
}


def read_suites(sections: Sequence[SuiteSection], problems: Problems) -> tuple[Suite, ...]:
    """Return the suites, or the built-in one if the file has none."""
    suites: list[Suite] = []
    owners: dict[str, SuiteSection] = {}
    sound = (section for section in sections if not section.has_mistakes)
    pairs = [
        (section, suite)
        for section in sound
        for ranks in section.ranks or (None,)
        for suite in _suites(section, ranks)
    ]
    for section, suite in pairs:
        if mistake := _hosts_mistake(suite):
            problems.add(suite.lines.get("hosts", section.line), mistake)
        if mistake := _mistake(suite):
            problems.add(section.line, mistake)
        elif owners.setdefault(suite.name.lower(), section) is not section:
            problems.add(section.line, f"two suites are named {quoted(suite.name)}. Rename one.")
        for at, data in enumerate(suite.data):
            if mistake := _data_mistake(suite.workdir, data, suite.data[:at]):
                problems.add(data.line, f"data: {mistake}")
        for each in (each for each in section.unless if not each.condition.patterns):
            problems.add(each.line, "this `unless` names no axis. Add one, as in torch: none.")
        suites.append(suite)
    return tuple(suites) or (BUILTIN,)


def _suites(section: SuiteSection, ranks: int | None) -> Iterator[Suite]:
    """Yield a section's suite, or two where it has `hosts` beside other built-in tests."""
    fields = {_FIELDS.get(key, key): value for key, value in section.given.items()}
    fields["ranks"] = ranks
    fields["one_of_several"] = len(section.ranks) > 1
    fields["env"] = tuple(sorted(section.env.items()))
    fields["launchers"] = tuple(dict.fromkeys(section.controllers))
    fields["run"] = (section.run or "").strip() or None
    fields["lines"] = section.lines
    fields["unless"] = tuple(each.condition for each in section.unless)
    fields["pass_env"] = tuple(dict.fromkeys(section.pass_env))
    fields["data"] = tuple(Data(**each.given, line=each.line) for each in section.data)
    if section.when:
        fields["when"] = section.when.condition
    suite = Suite(**{"name": "", **fields})
    if suite.hosts > 1:
        suite = replace(suite, ranks=suite.ranks or suite.hosts)
    if suite.pytest and not suite.split and (suite.shards or 1) > 1:
        suite = replace(suite, split="file")  # One session cannot be shared.
    if not section.builtin:
        yield suite
        return
    suite = replace(suite, ranks=suite.ranks or BUILTIN_RANKS)
    parts = tuple(part for part in BUILTIN_SUITES if {part, "all"} & set(section.builtin))
    if parts:
        name = BUILTIN.name if {*parts} >= {*_NAME_ORDER} else "-".join((BUILTIN.name, *parts))
        yield replace(suite, builtin=parts, name=section.name or name)
    if HOSTS_SUITE in section.builtin:
        # A suite of its own, since the other built-in tests may stay on one host.
        name = f"{section.name or BUILTIN.name}-{HOSTS_SUITE}"
        yield replace(
            suite,
            builtin=(*packages.with_collectives(), HOSTS_SUITE),
            name=name if parts else section.name or name,
            hosts=suite.hosts if "hosts" in section.given else BUILTIN_RANKS,
        )


def _hosts_mistake(suite: Suite) -> str | None:
    if HOSTS_SUITE in suite.builtin and suite.hosts == 1:
        return "`builtin: hosts` needs at least two hosts. Remove `hosts: 1`."
    if (suite.ranks or 1) % suite.hosts:
        return (
            f"{plural(suite.ranks or 1, 'rank')} cannot be spread evenly over {suite.hosts} hosts. "
            f"Make `ranks` a multiple of {suite.hosts}."
        )
    if suite.hosts > 1 and suite.network == "host":
        return (
            "with `network: host` the hosts would have no addresses of their own. "
            "Use `network: bridge` for a way out."
        )
    return None


def _mistake(suite: Suite) -> str | None:
    if sum(map(bool, (suite.builtin, suite.pytest, suite.run))) != 1:
        return "a suite needs exactly one of `builtin`, `pytest` and `run`."
    if not suite.name:
        return "this suite needs a `name`."
    if suite.run and suite.forked:
        return "`forked` is for pytest suites. Remove it."
    if suite.split not in (None, "file") and not suite.pytest:
        return "`split` is for suites with `pytest`. Remove it."
    if suite.builtin and suite.data:
        return "the built-in tests read no `data`. Remove it."
    return None


def _data_mistake(workdir: str, data: Data, earlier: Sequence[Data]) -> str | None:
    def place(each: Data) -> PurePosixPath:
        return PurePosixPath(posixpath.normpath(f"{workdir}/{each.path}"))

    if bool(data.url) == bool(data.folder):
        return "give exactly one of `url` and `folder`."
    if data.url and not data.sha256:
        return "a `url` needs its `sha256`. Add what `sha256sum FILE` prints."
    if data.folder and data.sha256:
        return "a `folder` is not hashed. Remove `sha256`."
    if ".." in place(data).parts or PurePosixPath(workdir).is_relative_to(place(data)):
        return (
            f"the path {quoted(data.path)} must be inside the project, and must not cover the "
            "suite's `workdir`. Write one such as data/images."
        )
    for other in earlier:
        if place(data).is_relative_to(place(other)) or place(other).is_relative_to(place(data)):
            return f"the path {quoted(data.path)} overlaps that of line {other.line}. Move one."
    return None
