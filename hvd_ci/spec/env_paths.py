"""The paths in a cell's variables for the compiler, found by their text alone."""

import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath

from hvd_ci.guest.build.settings import REACHES_COMPILER
from hvd_ci.matrix.axes import HOROVOD
from hvd_ci.matrix.model import Cell
from hvd_ci.spec import requirements
from hvd_ci.spec.runtime_env import IMAGE_ROOT, given_variables
from hvd_ci.support import digests

# Given a path and whether it must exist, returns what is to stand in its place.
Replace = Callable[[str, bool], str]

_SYSTEM = re.compile(r"/(usr|lib\w*|s?bin|etc|opt|dev|proc|sys)(/|$)")
_FLAGS = re.compile(r".*(FLAGS|_ARGS|_OPTIONS)")
_ONE_FILE = re.compile(r"CMAKE_TOOLCHAIN_FILE|HOROVOD_CMAKE")
_FOLDERS = re.compile(r".*_(HOME|ROOT|INCLUDE|LIB|PATH|DIR|LAUNCHER)")
# Horovod writes to these as it runs, or CMake as it installs.
_NO_INPUT = re.compile(r"HOROVOD_(TIMELINE|\w+_LOG|\w+_ADDR|LOCAL_VERSION)|CMAKE_INSTALL_PREFIX")
_PATH_OPTION = re.compile(
    r"-[ILBT]|-(isystem|iquote|idirafter|isysroot|include|imacros|specs=?)"
    r"|--(sysroot|include|specs|version-script|dynamic-list|script|pre-include|options-file)=?"
    r"|-f(plugin|profile-use|auto-profile)=|-rpath(-link)?=?"
)
_NO_INPUT_OPTION = ("-o", "-MF", "-MT", "-MQ", "-Map", "-D", "-U")
_LIKE_A_PATH = re.compile(r"(?!-)(?!.*://).*(/.*|\.[A-Za-z]\w*)")


def compiler_variables(cell: Cell, for_horovod: bool = True) -> dict[str, str]:
    """Return the variables of the cell and its packages that reach the compiler."""
    given = given_variables(cell, IMAGE_ROOT)
    reaching = {name: value for name, value in given.items() if REACHES_COMPILER.fullmatch(name)}
    described = cell.catalog.every_kind[HOROVOD].compile
    if for_horovod and cell.horovod and described:
        return {**described.env, **reaching}
    return {name: value for name, value in reaching.items() if not name.startswith("HOROVOD_")}


def is_system(path: str) -> bool:
    return bool(_SYSTEM.match(path))


def _in_words(words: list[str], replace: Replace) -> list[str]:
    result = []
    before = ""
    for word in words:
        new = word
        if word.startswith(("-Wl,", "-Wp,", "-Wa,")):
            new = word[:4] + ",".join(_in_words(word[4:].split(","), replace))
        elif word.startswith("@"):
            new = "@" + replace(word[1:], True)
        elif option := _PATH_OPTION.match(word):
            new = option[0] + (word[option.end() :] and replace(word[option.end() :], False))
        elif _PATH_OPTION.fullmatch(before) or (
            before not in _NO_INPUT_OPTION and _LIKE_A_PATH.fullmatch(word)
        ):
            new = replace(word, False)
        result.append(new)
        before = before if word in ("-Xlinker", "-Xcompiler", "-Xpreprocessor") else word
    return result


def in_flags(text: str, replace: Replace) -> str:
    with suppress(ValueError):  # The compiler will say that a quote is open.
        words = shlex.split(text)
        if (new := _in_words(words, replace)) != words:
            return shlex.join(new)
    return text


def in_variable(name: str, value: str, replace: Replace) -> str:
    if not value or not REACHES_COMPILER.fullmatch(name) or _NO_INPUT.fullmatch(name):
        return value
    if _FLAGS.fullmatch(name):
        return in_flags(value, replace)
    if _ONE_FILE.fullmatch(name):
        # A program with no folder may be on PATH.
        return replace(value, name != "HOROVOD_CMAKE" or "/" in value)
    if _FOLDERS.fullmatch(name) or _LIKE_A_PATH.fullmatch(value):
        return re.sub(r"[^:;]+", lambda part: replace(part[0], False), value)
    return value


def paths_of(cell: Cell) -> list[str]:
    paths: list[str] = []

    def note(path: str, required: bool) -> str:
        paths.append(path)
        return path

    for name, value in compiler_variables(cell).items():
        in_variable(name, value, note)
    return paths


def has_own_system(cell: Cell) -> bool:
    return bool(cell.apt or requirements.base_of(cell))


def staged_path(cell: Cell) -> str | None:
    """Return where images/ holds the files that the cell's variables name, if they can name any."""
    paths = [
        path
        for path in paths_of(cell)
        if not (has_own_system(cell) and is_system(path)) or is_in_image_root(path)
    ]
    compiles = requirements.compiles(cell)
    return f".staged/env-{digests.of_json(cell.name)[:12]}.tar" if paths and compiles else None


def is_in_image_root(path: str) -> bool:
    return PurePosixPath(path).is_relative_to(IMAGE_ROOT)
