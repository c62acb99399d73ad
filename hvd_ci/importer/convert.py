"""Convert a compose file to a baseline and its variations, as a person would write them."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from hvd_ci.importer.compose import read_services
from hvd_ci.importer.omissions import summarise
from hvd_ci.importer.translate import Translation
from hvd_ci.importer.yaml_writer import HOROVODS_SUITE, Draft, Entry, Value, block, item, read_back
from hvd_ci.matrix import values
from hvd_ci.matrix.expand.catalog import builtin_catalog
from hvd_ci.matrix.expand.vary import vary
from hvd_ci.matrix.model import Matrix
from hvd_ci.matrix.problems import quoted
from hvd_ci.support.errors import BadInput


def import_compose(path: Path, *, pypi_torch: bool = False, horovod: str | None = None) -> Draft:
    """Return the matrix for a compose file. `horovod` is a release to use for its checkout."""
    translations = []
    remarks: list[str] = []
    for service in read_services(path, remarks):
        if service.extended and service.name.endswith("base"):
            continue
        try:
            translations.append(Translation(service, pypi_torch))
        except ValueError as error:
            remarks.append(f"{service.place}: left out {quoted(service.name)}: {error}")
    if not translations:
        raise BadInput("\n".join([f"no service of {path} is a Horovod test image", *remarks]))

    first = _most_central(translations)
    baseline: Entry = {"horovod": _horovod(first.service.context, horovod, remarks)}
    baseline.update({axis: text for axis, text in first.axes.items() if text != "none"})
    baseline.update({key: listed for key, listed in first.lists.items() if listed})
    head = ["version: 1", "", "baseline:", *(f"  {line}" for line in block(baseline))]
    alone = read_back(head)
    ordered = sorted(translations, key=lambda each: each is not first)
    entries = _fold([_entry(each, first, alone) for each in ordered])
    lines = [*head, "", "cells:", *(line for entry in entries for line in item(entry))]
    lines += ["", "suites:", "  - builtin: all", HOROVODS_SUITE]
    refused = [cell for cell in read_back(lines).cells if cell.refused]
    remarks += summarise({each.service.name: each.dropped for each in translations})
    remarks += _undated(first)
    remarks += _misnamed(translations, alone)
    if refused:
        remarks.append(f"rules refuse to build {len(refused)} of the cells; `hvd-ci list` says why")
    return Draft("\n".join([*lines, ""]), remarks)


def _most_central(translations: Sequence[Translation]) -> Translation:
    """Return the CPU and Gloo service that leaves the least for the others to spell out."""
    shared = Counter(pair for each in translations for pair in each.axes.items())
    return max(
        translations,
        key=lambda each: (
            each.axes["device"] == "cpu",
            each.axes["controller"] == "gloo",
            sum(shared[pair] for pair in each.axes.items()),
        ),
    )


def _horovod(context: Path, release: str | None, remarks: list[str]) -> Value:
    if release:
        if not values.release(release):
            raise BadInput(f"--horovod: {quoted(release)} is not a release, such as 0.28.1.")
        return release
    if (context / "setup.py").is_file() and (context / "horovod").is_dir():
        return {"path": os.path.relpath(context)}
    remarks.append(
        "the compose file builds the checkout around it, and there is none: the matrix uses "
        "Horovod 0.28.1. Write `horovod: {path: DIR}` to build a checkout"
    )
    return "0.28.1"


def _entry(translation: Translation, baseline: Translation, alone: Matrix) -> Entry:
    """Return the keys in which a service differs from the baseline."""
    changes = {axis: text for axis, text in translation.axes.items() if text != baseline.axes[axis]}
    name = translation.service.name
    lists: Entry = {}
    for key, own in translation.lists.items():
        usual = baseline.lists[key]
        if key == "pip" and {*own} > {*usual}:
            lists["extra-pip"] = [each for each in own if each not in usual]
        elif {*own} != {*usual}:
            lists[key] = own
    # Two cells that differ only in a list would get one name.
    fits = not lists and vary(alone, alone.baseline, changes).name == name
    entry: Entry = {**({} if fits else {"name": name}), **changes, **lists}
    if translation.env:
        entry["env"] = translation.env
    return entry


def _undated(baseline: Translation) -> Iterator[str]:
    """Yield a remark if the baseline takes the newest release of a package."""
    kinds = builtin_catalog().kinds
    if bare := [axis for axis, kind in kinds.items() if baseline.axes[axis] == kind.distribution]:
        yield (
            f"the image takes the newest {' and '.join(bare)}, so the cells resolve with today's "
            "releases, as it would. Set `as-of` to a date to get those of that time"
        )


def _misnamed(translations: Sequence[Translation], alone: Matrix) -> Iterator[str]:
    """Yield a remark for each name that says more than its arguments. Horovod's CI reads names."""
    for each in translations:
        expected = vary(alone, alone.baseline, each.axes).name.replace("_", "").split("-")
        words = each.service.name.split("-")
        unexplained = [word for word in words if word.replace("_", "") not in expected]
        unexplained = [word for word in unexplained if not word.endswith(("min", "none"))]
        if words[0] == "test" and unexplained:
            extra = f"{', '.join(unexplained)} of {each.service.name}"
            yield f"{each.service.place}: only in the name, not in the build arguments: {extra}"


def _fold(entries: Sequence[Entry]) -> list[Entry]:
    """Join the entries that change one and the same axis into one entry with a list."""
    folded: list[Entry] = []
    lists: dict[str, list[str]] = {}
    for entry in entries:
        axis, value = next(iter(entry.items()), ("name", ""))
        if len(entry) != 1 or axis == "name" or not isinstance(value, str):
            folded.append(entry)
        elif axis in lists:
            lists[axis].append(value)
        else:
            lists[axis] = [value]
            folded.append({axis: lists[axis]})
    for axis, listed in lists.items():
        if len(listed) == 1:
            folded[folded.index({axis: listed})] = {axis: listed[0]}
    return folded
