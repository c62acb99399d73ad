"""The guest files that each build program needs. A step sees only its own, so that a change in one
program leaves the layers of the others cached."""

import ast
import io
import re
import tokenize
from functools import cache
from pathlib import Path

from hvd_ci.support.files import GUEST, PACKAGES

# Where images/ holds them.
FOLDER = "_guest"
# The files of each package's folder that a program loads.
_LOADS = {"build.compile": ("compiling.py",), "probe": ("checks.py", "world.py")}
_DEFINITIONS = (ast.Module, ast.ClassDef, ast.FunctionDef)


@cache
def paths_of(program: str) -> tuple[str, ...]:
    """List the files and folders that a program needs, relative to the guest folder."""
    own = GUEST / program.replace(".", "/")
    own = own if own.is_dir() else own.with_suffix(".py")
    modules = sorted(own.rglob("*.py")) if own.is_dir() else [own]
    for module in modules:  # The list grows as it is read.
        modules += sorted(_imported_by(module) - set(modules))
    shared = sorted(module for module in modules if not module.is_relative_to(own))
    loaded = sorted(path for name in _LOADS.get(program, ()) for path in PACKAGES.glob(f"*/{name}"))
    return (
        "run.py",
        *(str(path.relative_to(GUEST)) for path in (own, *shared)),
        *(str(path.relative_to(PACKAGES.parent)) for path in loaded),
    )


@cache
def _imported_by(module: Path) -> set[Path]:
    """Find the guest modules that a module imports. Guest code imports them relatively."""
    stems = []
    for node in ast.walk(ast.parse(module.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            source = module.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            stems += [source, *(source / alias.name for alias in node.names)]
    return {path for stem in stems if (path := stem.with_suffix(".py")).is_file()}


@cache
def files_of(program: str) -> dict[str, bytes]:
    """Contents by path in images/."""
    files = {}
    for path in paths_of(program):
        top = PACKAGES.parent if path.startswith(f"{PACKAGES.name}/") else GUEST
        for file in (top / path, *sorted((top / path).rglob("*"))):
            if file.suffix in (".py", ".cmake"):
                files[f"{FOLDER}/{file.relative_to(top)}"] = _bare(file)
    return files


@cache
def _bare(file: Path) -> bytes:
    text = file.read_text("utf-8")
    bare = without_comments(text) if file.suffix == ".py" else re.sub(r"(?m)^\s*(#.*)?\n", "", text)
    return bare.encode()


def without_comments(source: str) -> str:
    """Without docstrings or blank lines either, so that editing any of them rebuilds no image.

    `ast.unparse` would be shorter, but what it writes differs from one Python to the next.
    """
    lines = io.StringIO(source).readlines()
    # Each line's end that is no part of a string.
    for token in tokenize.generate_tokens(iter(lines.copy()).__next__):
        row, column = token.start
        if token.type == tokenize.COMMENT:
            lines[row - 1] = lines[row - 1][:column].rstrip() + "\n"
        elif token.type == tokenize.NL and not lines[row - 1].strip():
            lines[row - 1] = ""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, _DEFINITIONS) and ast.get_docstring(node) is not None:
            first, last = node.body[0].lineno - 1, node.body[0].end_lineno or 0
            lines[first:last] = [""] * (last - first)
            if len(node.body) == 1 and not isinstance(node, ast.Module):
                lines[first] = " " * node.body[0].col_offset + "pass\n"
    return "".join(lines)
