"""Write a first matrix for a project that already has requirements or tests."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from hvd_ci.importer.baseline import Baseline, choose_baseline
from hvd_ci.importer.project_files import OPTIONAL, ProjectFiles
from hvd_ci.importer.yaml_writer import HOROVODS_SUITE, Draft, flow

_HINTS = {
    "horovod": "a release, {path: DIR}, {git: URL, ref: REF} or none",
    "controller": "gloo, openmpi, openmpi-gloo, mpich or oneccl",
}
# The versions of Horovod's own tests, which a checkout needs no patch for.
_CHECKOUT = {"controller": "gloo", "python": "3.8", "torch": "2.0.0"}


def adopt_project(folder: Path) -> Draft | None:
    """Return a matrix, or None if the folder holds nothing that one could use."""
    project = ProjectFiles(folder.resolve())
    if not (project.lines or project.used):
        return None
    baseline = Baseline(_CHECKOUT, []) if project.is_horovod else choose_baseline(project.needs)
    lines = [
        "# `hvd-ci list` shows the cells of this file, and `hvd-ci test` builds and tests them.",
        "version: 1",
        "",
        "baseline:",
        *_axes(project, baseline),
        *_requirements(project, "pip"),
        *_requirements(project, "constraints"),
        *_requirements(project, "build-constraints"),
        "",
        "# Each entry varies the baseline, and its lists multiply.",
        "cells:",
        "  - {tags: [smoke]}",
        "  # - {controller: [openmpi, mpich]}",
        "  # - {device: gpu, cuda: 12.4}",
        "",
        "# Paths are relative to this file.",
        "suites:",
        "  - builtin: all",
        *_suites(project),
    ]
    unused = [line.text[3:] for line in project.lines if line.left_out == OPTIONAL]
    remarks = [
        *(f"found {each}" for each in project.used),
        f"chose {', '.join(f'{axis} {value}' for axis, value in baseline.axes.items())}",
        *(f"left  in a comment {each}" for each in project.faults),
        *([f"left  in a comment {', '.join(unused)}, which tests may not need"] if unused else []),
        *(f"note  {each}." for each in baseline.warnings),
    ]
    if project.compiles:
        remarks.append(
            "note  setup.py compiles extensions. If they need a framework or MPI, declare the "
            "project under `packages` with a `compile`, in place of `.` under `pip`."
        )
    if project.is_horovod and (folder / "docker-compose.test.yml").is_file():
        remarks.append("note  `hvd-ci import docker-compose.test.yml` prints Horovod's own cells.")
    return Draft("\n".join([*lines, ""]), remarks)


def _comment(text: str, indent: int) -> list[str]:
    start = f"{' ' * indent}# "
    printable = "".join(each if each.isprintable() else " " for each in text)
    return textwrap.wrap(
        printable, 100, initial_indent=start, subsequent_indent=start, break_on_hyphens=False
    )


def _axes(project: ProjectFiles, baseline: Baseline) -> Iterator[str]:
    for warning in baseline.warnings:
        yield from _comment(f"{warning}.", 2)
    if project.is_horovod:
        yield "  horovod: {path: .}"
    for axis, value in baseline.axes.items():
        line = f"  {axis}: {flow(value)}"
        yield f"{line:<20}  # {_HINTS[axis]}" if axis in _HINTS else line
    if not project.is_horovod:
        # Under `auto`, a requirement that is newer than the frameworks would not resolve.
        yield f"{'  as-of: none':<20}  # today's releases, as pip takes them, or a date"


def _requirements(project: ProjectFiles, key: str) -> Iterator[str]:
    lines = [line for line in project.lines if line.key == key]
    if lines:
        yield f"  {key}:" if any(not line.left_out for line in lines) else f"  # {key}:"
    reason = ""
    for line in sorted(lines, key=lambda line: (bool(line.left_out), line.left_out)):
        if line.left_out != reason:
            yield from _comment(reason := line.left_out, 4)
        entry = f"- {flow(line.text)}"
        yield from _comment(entry, 4) if line.left_out else [f"    {entry}"]


def _suites(project: ProjectFiles) -> Iterator[str]:
    if project.tests:
        yield "  # One process runs these. With `ranks: 2`, horovodrun starts two."
        yield f"  - {{name: tests, pytest: {flow(project.tests)}}}"
    elif project.is_horovod:
        yield HOROVODS_SUITE
    else:
        yield "  # - {name: distributed, pytest: [tests/distributed], ranks: 2, timeout: 15m}"
