"""Which built-in patches a checkout lacks. It is never patched unasked, so its user is told."""

import re
from dataclasses import replace

from hvd_ci.matrix.axes import Release
from hvd_ci.matrix.expand.rules import rules_for
from hvd_ci.matrix.model import Cell, Matrix, Rule
from hvd_ci.sources.patches import read_patch
from hvd_ci.sources.source_tree import SourceTree

_FILE = re.compile(r"^--- \S+.*\n\+\+\+ b/(\S+).*\n", re.MULTILINE)


def _changes(patch: str) -> dict[str, tuple[set[str], set[str]]]:
    """Return, by path, the lines that a patch removes and those that it adds."""
    _, *parts = _FILE.split(patch)

    def marked(hunks: str, sign: str) -> set[str]:
        return {line[1:].strip() for line in hunks.splitlines() if line.startswith(sign)} - {""}

    return {
        path: (marked(hunks, "-"), marked(hunks, "+"))
        for path, hunks in zip(parts[::2], parts[1::2], strict=True)
    }


def lacking(matrix: Matrix, cell: Cell, tree: SourceTree) -> dict[str, Rule]:
    """Return the patches that the release of the same number would get, with their rules.

    One is left out if the checkout has none of its files, has changed a line that it removes, or
    has in some file all the lines that it adds: its authors have then dealt with the matter.
    """
    lines: dict[str, set[str]] = {}

    def apply(name: str) -> bool:
        changes = _changes(read_patch(name, matrix.root).decode(errors="replace"))
        if changes.keys().isdisjoint(tree.contents):
            return False
        for path in changes.keys() - lines.keys():
            text = tree.contents.get(path, b"").decode(errors="replace")
            lines[path] = {line.strip() for line in text.splitlines()}
        for path, (removed, added) in changes.items():
            if not removed <= lines[path] or (added - removed and added <= lines[path]):
                return False
        for path, (_, added) in changes.items():
            lines[path] |= added
        return True

    for name in cell.all_patches:
        apply(name)
    number = re.match(r"\d+(\.\d+)*", tree.version)
    as_release = replace(cell, horovod=Release(number[0] if number else "0"))
    return {
        name: rule
        for rule in rules_for(as_release, matrix.rules)
        for name in rule.patches
        if name not in cell.all_patches and apply(name)
    }


def advice(matrix: Matrix, cell: Cell, tree: SourceTree) -> str:
    if not (patches := lacking(matrix, cell, tree)):
        return ""
    reasons = "".join(f"\n  {name}: {rule.reason}" for name, rule in patches.items())
    ids = ", ".join(dict.fromkeys(rule.id for rule in patches.values()))
    return (
        f"{matrix.place(cell, 'patches', 'horovod')}: this Horovod lacks what its release gets for "
        f"this cell. Add `patches: [{', '.join([*cell.patches, *patches])}]`, or make the same "
        f"change in the source. `ignore-rules: [{ids}]` ends this notice.{reasons}"
    )
