"""Write a project's first matrix, with comments for the person who will edit it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from hvd_ci.importer.project.entries import Entry
from hvd_ci.importer.project.needs import Needs
from hvd_ci.importer.project.trials import platforms
from hvd_ci.importer.project.versions import Fit
from hvd_ci.importer.yaml_writer import HOROVODS_SUITE, flow
from hvd_ci.matrix.axes import HOROVOD
from hvd_ci.matrix.expand.catalog import builtin_catalog

_HINTS = {
    "horovod": "a release, {path: DIR}, {git: URL, ref: REF} or none",
    "controller": "gloo, openmpi, openmpi-gloo, mpich, intelmpi or oneccl",
    "as-of": "resolve with the releases up to this date; `none` is today, as for pip",
}
# The versions of Horovod's own tests, which a checkout needs no patch for.
_CHECKOUT = {HOROVOD: {"path": "."}, "controller": "gloo", "python": "3.8", "torch": "2.0.0"}


def of_checkout(for_tests: Sequence[str]) -> str:
    entries = [Entry("pip", text, "the extra test of setup.py") for text in for_tests]
    suites = ["  - builtin: all", HOROVODS_SUITE]
    return _text([], _CHECKOUT, entries, [{"tags": ["smoke"]}], suites)


def of_project(needs: Needs, cells: Sequence[Fit], suite: Iterable[str]) -> str:
    baseline = cells[0].axes
    varied: list[dict[str, object]] = []
    for cell in cells:
        axes = {**dict.fromkeys(baseline, "none"), **cell.axes}
        varied.append({axis: value for axis, value in axes.items() if value != baseline.get(axis)})
        varied[-1] |= {"extra-pip": cell.pins} if cell.pins else {}
    varied[0]["tags"] = ["smoke"]
    suites = [*_builtin_suite(cells), *suite]
    axes_of_all = {**baseline, **needs.fixed_axes()}
    return _text(list(_top(needs)), axes_of_all, needs.installed(), varied, suites)


def _top(needs: Needs) -> Iterator[str]:
    if needs.output_folder:
        yield "# Keeps hvd-ci's images/ and results/ apart from the project's own folders."
        yield f"output-folder: {needs.output_folder}"
    if packages := needs.packages():
        yield from (
            "",
            "# What is compiled in each cell, and what has to be there first.",
            "packages:",
        )
        yield from (f"  {name}: {flow(described)}" for name, described in packages.items())


def _builtin_suite(cells: Sequence[Fit]) -> list[str]:
    """Return the built-in suite, if it has a test for any of the cells."""
    kinds = builtin_catalog().kinds
    tested = {axis for axis, kind in kinds.items() if kind.tests and kind.tests.without_horovod}
    for cell in cells:
        axes = cell.trial.cell.packages if cell.trial else cell.axes
        if cell.axes[HOROVOD] != "none" or tested.intersection(axes):
            return ["  - builtin: all"]
    return []


def own_suite(paths: Sequence[str], options: Sequence[str], ranks: Sequence[int]) -> Iterator[str]:
    if not paths:
        yield "  # - {name: tests, pytest: [tests], ranks: 2}"
        return
    yield "  - name: tests"
    yield f"    pytest: {flow(list(paths))}"
    yield from [f"    args: {flow(list(options))}"] if options else []
    yield "    timeout: 1h"
    if max(ranks, default=1) > 1:
        yield f"    ranks: {flow([str(count) for count in ranks])}"
    else:
        yield "    # ranks: [1, 2]      # run them on each of these numbers of processes"
    yield "    # network: bridge    # if they download anything"


def _text(
    top: Sequence[str],
    axes: Mapping[str, object],
    entries: Sequence[Entry],
    cells: Sequence[Mapping[str, object]],
    suites: Sequence[str],
) -> str:
    lines = [
        "# `hvd-ci list` shows the cells of this file, and `hvd-ci test` builds and tests them."
    ]
    lines += ["version: 1"]
    lines += [f"platforms: {flow(platforms())}"] if len(platforms()) > 1 else []
    lines += [*top, "", "baseline:"]
    for axis, value in axes.items():
        line = f"  {axis}: {flow(value)}"
        lines.append(f"{line:<24}  # {_HINTS[axis]}" if axis in _HINTS else line)
    lines += _entries(entries)
    lines += ["", "# Each entry varies the baseline, and its lists multiply.", "cells:"]
    lines += [f"  - {flow(cell)}" for cell in cells]
    lines += ["  # - {controller: [openmpi, mpich]}"] if len(cells) == 1 else []
    return "\n".join([*lines, "", "# Paths are relative to this file.", "suites:", *suites, ""])


def _entries(entries: Sequence[Entry]) -> Iterator[str]:
    for key in dict.fromkeys(each.key for each in entries):
        yield f"  {key}:"
        origin = ""
        for entry in (each for each in entries if each.key == key):
            line = f"    - {flow(entry.text)}"
            is_plain = not (entry.is_project or entry.text.startswith("-"))
            said = "".join(filter(str.isprintable, entry.origin))
            yield f"{line:<24}  # {said}" if is_plain and entry.origin != origin else line
            origin = entry.origin
