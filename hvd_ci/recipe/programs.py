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
_SETUP_PY = ("build/leftout.py", "build/settings.py", "build/setuppy.py")
_WHEEL = (*_SETUP_PY, "build/parts.py", "build/standin.py", "build/wheel.py")
_DOWNLOAD = ("build/download.py", "build/retry.py")
_COMPILER = (
    *("build/settings.py", "build/environment.py", "build/headers.py", "build/relocate.py"),
    "cpu.py",
)
_ALSO_NEEDS = {
    "build.source": ("build/parts.py", *_DOWNLOAD),
    "build.install": (
        "build/cuda_links.py",
        "build/headers.py",
        "build/keeping.py",
        "build/uv_cache.py",
    ),
    "build.conda": ("build/keeping.py",),
    "build.fetch": _DOWNLOAD,
    "build.adopt": ("distributions.py",),
    "build.native": (*_COMPILER, "build/leftout.py", "build/tracked.py", "distributions.py"),
    "build.requires": ("distributions.py", "requirements.py"),
    "build.place": ("build/settings.py", "build/libraries.py", "distributions.py"),
    "build.inputs": ("build/settings.py",),
    "build.sdist": _SETUP_PY,
    "build.ask": _WHEEL,
    "build.compile": (*_SETUP_PY, *_COMPILER[1:], "package_code.py"),
    "build.package": (*_WHEEL, "build/records.py"),
    "probe": ("distributions.py", "frameworks.py", "package_code.py", "ranks.py"),
}
# The files of each package's folder that a program loads.
_LOADS = {"build.compile": ("compiling.py",), "probe": ("checks.py", "world.py")}
_DEFINITIONS = (ast.Module, ast.ClassDef, ast.FunctionDef)


@cache
def paths_of(program: str) -> tuple[str, ...]:
    """Files and folders, relative to the guest folder."""
    own = program.replace(".", "/")
    shared = ("build/common.py",) if program.startswith("build.") else ()
    own = own if (GUEST / own).is_dir() else f"{own}.py"
    loaded = sorted(path for name in _LOADS.get(program, ()) for path in PACKAGES.glob(f"*/{name}"))
    of_packages = (str(path.relative_to(PACKAGES.parent)) for path in loaded)
    return ("run.py", *shared, own, *_ALSO_NEEDS.get(program, ()), *of_packages)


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
