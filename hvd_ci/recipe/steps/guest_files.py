"""The guest files that each build program needs. A step sees only its own, so that a change in one
program leaves the layers of the others cached."""

import ast
import io
import re
import tokenize
from functools import cache
from pathlib import Path

from hvd_ci.support.derived import derived
from hvd_ci.support.files import GUEST, PACKAGE, PACKAGES

# Where images/ holds them.
FOLDER = "_guest"
# How a program loads a file from each package's folder.
_LOADS = re.compile(r'package_code\.having\("(\w+)"\)')
_THIS_FILE = Path(__file__)
_DEFINITIONS = (ast.Module, ast.ClassDef, ast.FunctionDef)


def _in_images(path: Path) -> str:
    """Return a file's path in FOLDER, which has packages/ and builders/ beside the guest's own."""
    return str(path.relative_to(GUEST if path.is_relative_to(GUEST) else PACKAGE))


@cache
def _needs(program: str) -> tuple[Path, ...]:
    top = PACKAGE if program.startswith("builders.") else GUEST
    own = top / program.replace(".", "/")
    own = own if own.is_dir() else own.with_suffix(".py")
    modules = sorted(own.rglob("*.py")) if own.is_dir() else [own]
    for module in modules:  # The list grows as it is read.
        modules += sorted(_imported_by(module) - set(modules))
    shared = sorted(module for module in modules if not module.is_relative_to(own))
    names = {name for module in modules for name in _LOADS.findall(module.read_text("utf-8"))}
    loaded = sorted(path for name in names for path in PACKAGES.glob(f"*/{name}.py"))
    return (GUEST / "run.py", own, *shared, *loaded)


def paths_of(program: str) -> list[str]:
    """List the files and folders that a program needs, relative to FOLDER."""
    return [_in_images(path) for path in _needs(program)]


@cache
def _imported_by(module: Path) -> set[Path]:
    """Find the guest modules that a module imports. Guest code imports them relatively."""
    named = derived((_THIS_FILE, "imports", module), lambda: _relative_imports(module))
    stems = (module.parents[level - 1].joinpath(*name.split(".")) for level, name in named)
    return {path for stem in stems if (path := stem.with_suffix(".py")).is_file()}


def _relative_imports(module: Path) -> list[tuple[int, str]]:
    """List the level and the dotted name of all that a module may import relatively."""
    return [
        (node.level, name)
        for node in ast.walk(ast.parse(module.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.level
        for source in [node.module or ""]
        for name in (source, *(f"{source}.{alias.name}" for alias in node.names))
    ]


@cache
def files_of(program: str) -> dict[str, bytes]:
    """Return the contents of a program's files, by path in images/."""
    files = {}
    for path in _needs(program):
        for file in (path, *sorted(path.rglob("*"))):
            if file.suffix in (".py", ".cmake"):
                files[f"{FOLDER}/{_in_images(file)}"] = _bare(file)
    return files


@cache
def _bare(file: Path) -> bytes:
    text = file.read_text("utf-8")
    if file.suffix != ".py":
        return re.sub(r"(?m)^\s*(#.*)?\n", "", text).encode()
    return derived((_THIS_FILE, file), lambda: without_comments(text)).encode()


def without_comments(source: str) -> str:
    """Strip comments, docstrings and blank lines, so that editing them rebuilds no image.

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
