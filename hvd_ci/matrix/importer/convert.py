"""A baseline and its variations, written as a person would write them."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hvd_ci.matrix import values
from hvd_ci.matrix.document import parse
from hvd_ci.matrix.importer.compose import read_services
from hvd_ci.matrix.importer.translate import Translation
from hvd_ci.matrix.load import read_matrix
from hvd_ci.matrix.model import Matrix
from hvd_ci.matrix.problems import Problems, quoted
from hvd_ci.matrix.vary import vary
from hvd_ci.support.errors import BadInput

_WIDTH = 100
_Value = str | list[str] | dict[str, str]
_Entry = dict[str, _Value]


@dataclass(frozen=True)
class Imported:
    text: str
    # Everything that the matrix does not say as the compose file did.
    remarks: tuple[str, ...]


def import_compose(path: Path, *, pypi_torch: bool = False, horovod: str | None = None) -> Imported:
    """`horovod` is a release to use in place of the checkout that the compose file builds."""
    translations = []
    remarks: list[str] = []
    for service in read_services(path, remarks):
        if service.extended and service.name.endswith("base"):
            continue
        try:
            translations.append(Translation(service, pypi_torch))
        except ValueError as error:
            remarks.append(f"{path}:{service.line}: left out {quoted(service.name)}: {error}")
    if not translations:
        raise BadInput("\n".join([f"no service of {path} is a Horovod test image", *remarks]))

    first = _most_central(translations)
    baseline: _Entry = {"horovod": _horovod(first.service.context, horovod, remarks)}
    baseline.update({axis: text for axis, text in first.axes.items() if text != "none"})
    head = ["version: 1", "", "baseline:", *(f"  {line}" for line in _block(baseline))]
    alone = _read_back(head)
    ordered = sorted(translations, key=lambda each: each is not first)
    entries = _fold([_entry(each, first, alone) for each in ordered])
    lines = [*head, "", "cells:", *(line for entry in entries for line in _item(entry))]
    refused = [cell for cell in _read_back(lines).cells if cell.refused]
    remarks += _dropped(translations)
    remarks += _misnamed(translations, alone)
    if refused:
        remarks.append(f"rules refuse to build {len(refused)} of the cells; `hvd-ci list` says why")
    return Imported("\n".join([*lines, ""]), tuple(remarks))


def _read_back(lines: list[str]) -> Matrix:
    problems = Problems(Path("the imported matrix"))
    return read_matrix(parse("\n".join(lines), problems), problems)


def _most_central(translations: Sequence[Translation]) -> Translation:
    """The CPU and Gloo service that leaves the least for the others to spell out."""
    shared: dict[tuple[str, str], int] = defaultdict(int)
    for each in translations:
        for item in each.axes.items():
            shared[item] += 1
    return max(
        translations,
        key=lambda each: (
            each.axes["device"] == "cpu",
            each.axes["controller"] == "gloo",
            sum(map(shared.__getitem__, each.axes.items())),
        ),
    )


def _horovod(context: Path, release: str | None, remarks: list[str]) -> _Value:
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


def _entry(translation: Translation, baseline: Translation, alone: Matrix) -> _Entry:
    changes = {axis: text for axis, text in translation.axes.items() if text != baseline.axes[axis]}
    name = translation.service.name
    entry: _Entry = {} if vary(alone, alone.baseline, changes).name == name else {"name": name}
    entry.update(changes)
    if translation.env:
        entry["env"] = translation.env
    return entry


def _misnamed(translations: Sequence[Translation], alone: Matrix) -> Iterator[str]:
    """Horovod's pipeline acts on words in a name, and some names differ from their arguments."""
    for each in translations:
        said = vary(alone, alone.baseline, each.axes).name.replace("_", "").split("-")
        words = each.service.name.split("-")
        unsaid = [word for word in words if word.replace("_", "") not in said]
        unsaid = [word for word in unsaid if not word.endswith(("min", "none"))]
        if words[0] == "test" and unsaid:
            extra = f"{', '.join(unsaid)} of {each.service.name}"
            yield f"only in the name, not in the build arguments: {extra}"


def _fold(entries: Sequence[_Entry]) -> list[_Entry]:
    """Entries that change one and the same axis become one entry with a list."""
    folded: list[_Entry] = []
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
    return folded


def _item(entry: _Entry) -> list[str]:
    if len(line := f"  - {_flow(entry)}") <= _WIDTH:
        return [line]
    return [f"  {' ' if at else '-'} {line}" for at, line in enumerate(_block(entry))]


def _block(entry: Mapping[str, _Value]) -> list[str]:
    return [f"{key}: {_flow(value)}" for key, value in entry.items()]


def _flow(value: _Value | _Entry) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(_block(value))}}}"
    if isinstance(value, list):
        return _flow(value[0]) if len(value) == 1 else f"[{', '.join(map(_flow, value))}]"
    plain = re.fullmatch(r"[\w.][\w.+=/-]*(:[\w.-]+)?", value)
    return value if plain else json.dumps(value, ensure_ascii=False)


def _dropped(translations: Sequence[Translation]) -> Iterator[str]:
    found: dict[tuple[str, str], tuple[dict[str, None], set[str]]] = defaultdict(
        lambda: ({}, set())
    )
    for each in translations:
        for key, value, instead in each.dropped:
            texts, services = found[key, instead]
            texts[" ".join(value.split())] = None
            services.add(each.service.name)
    for (key, instead), (texts, services) in found.items():
        count = f"{len(services)} service{'' if len(services) == 1 else 's'}"
        what = " ".join(filter(None, [key, ", ".join(filter(None, texts))]))
        yield f"not carried over: {what} ({count}); {instead}"
