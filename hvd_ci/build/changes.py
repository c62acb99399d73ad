"""What a user gave for a cell, in their own terms, and how it differs from an earlier build."""

import os
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache

from pydantic import BaseModel

from hvd_ci.matrix.axes import Checkout
from hvd_ci.recipe.recipe import Recipe
from hvd_ci.recipe.steps import keys
from hvd_ci.sources import snapshot
from hvd_ci.sources.patches import PATCHES, patch_name
from hvd_ci.sources.source_tree import SourceTree
from hvd_ci.spec.requirements import name_in
from hvd_ci.support import digests
from hvd_ci.support.redaction import redact
from hvd_ci.support.text import first_few, printable

_LISTS = (
    "pip", "extra-pip", "apt", "conda", "constraints", "overrides", "build-constraints", "patches",
    "ignore-rules",
)  # fmt: skip
_FILES_NAMED = 3


class Given(BaseModel):
    # Its axes, and the other keys that have one value.
    values: dict[str, str] = {}
    # By a key of the matrix or a requirement file: each entry, with its line in that file or 0.
    entries: dict[str, dict[str, int]] = {}
    # A checksum of each file that the build reads, by its path from the matrix.
    files: dict[str, int] = {}
    # Digests of what may only have followed from the rest, such as the rules that apply.
    indirect: dict[str, str] = {}


def given_for(recipe: Recipe) -> Given:
    cell, locked = recipe.cell, recipe.lock.inputs
    listed = {axis for axis, package in cell.packages.items() if package.listed}
    values = {axis: value for axis, value in cell.axes.items() if value and axis not in listed}
    values |= {"as-of": str(cell.as_of), "base": recipe.inputs["base"]}
    values["debug-info"] = str(cell.debug_info).lower()
    values |= {f"env: {name}": f"#{digests.of_json(value)}" for name, value in cell.env}
    indirect = {
        "the rules": f"#{digests.of_json(repr(cell.rules))}",
        "`indexes`": f"#{digests.of_json(locked.get('indexes'))}",
        "what the project declares": f"#{digests.of_json(locked.get('projects'))}",
    }
    return Given(values=values, entries=_entries(recipe), files=_files(recipe), indirect=indirect)


def _entries(recipe: Recipe) -> dict[str, dict[str, int]]:
    cell = recipe.cell
    entries = {key: dict.fromkeys(getattr(cell, key.replace("-", "_")), 0) for key in _LISTS}
    for file in cell.requested.files:
        entries[file.path] = {text: line for line, text in enumerate(file.lines, 1) if text}
    in_files = {text for file in cell.requested.files for text in file.lines}
    declared = (text for _, text in cell.requested.read if text not in in_files)
    entries["the project's dependencies"] = dict.fromkeys(declared, 0)
    return {
        place: {redact(text): line for text, line in texts.items()}
        for place, texts in entries.items()
        if texts
    }


def _files(recipe: Recipe) -> dict[str, int]:
    files = _checksums("images", recipe.own_files)
    for package, read in recipe.sources.items():
        if isinstance(package.source, Checkout):
            files |= _checksums_of_tree(package.source.path, read())
    for patch in recipe.cell.patches:
        files[patch] = zlib.crc32(recipe.files.get(f"{PATCHES}/{patch_name(patch)}", b""))
    if recipe.template:
        files[os.path.relpath(recipe.template, recipe.project)] = zlib.crc32(
            recipe.template.read_bytes()
        )
    if recipe.env_files and recipe.env_files.files:
        files["a file that `env` names"] = zlib.crc32(recipe.env_files.digest.encode())
    return files


def _checksums(folder: str, files: snapshot.Snapshot) -> dict[str, int]:
    return {
        printable(os.path.normpath(f"{folder}/{name}")): zlib.crc32(file.content, file.mode)
        for name, file in files.items()
        if file
    }


@lru_cache(maxsize=4)
def _checksums_of_tree(folder: str, tree: SourceTree) -> dict[str, int]:
    """Cells share a tree, which may hold thousands of files."""
    return _checksums(folder, tree.files)


def changes(before: Given, after: Given) -> list[str]:
    """List what the user changed, as in "requirements.txt:3: numpy<2 -> numpy"."""
    found = keys.explain(before.values, after.values)
    for place in dict.fromkeys([*after.entries, *before.entries]):
        found += _entry_changes(place, before.entries.get(place, {}), after.entries.get(place, {}))
    paths = sorted({*before.files, *after.files})
    edited = [path for path in paths if before.files.get(path) != after.files.get(path)]
    if edited:
        found.append(f"{first_few(edited, _FILES_NAMED)} changed")
    return found or keys.explain(before.indirect, after.indirect)


def _entry_changes(
    place: str, before: Mapping[str, int], after: Mapping[str, int]
) -> Iterator[str]:
    gone = [text for text in before if text not in after]
    for text in (text for text in after if text not in before):
        where = f"{place}:{after[text]}" if after[text] else place
        if old := next((each for each in gone if name_in(each) == name_in(text)), None):
            gone.remove(old)
            yield f"{where}: {old} -> {text}"
        else:
            yield f"{where}: added {text}"
    yield from (f"{place}: removed {text}" for text in gone)
