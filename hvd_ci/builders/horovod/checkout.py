"""Which files of a checkout are offered to its setup.py, and which of them can change a compile.

setup.py decides inside the build what Horovod holds. A key is needed before that, and without
running the checkout's code, so this takes all that the build files name or that MANIFEST.in may
match, and errs towards more. A build sees nothing else.
"""

import ast
import os
import posixpath
import re
import warnings
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import filterfalse
from pathlib import Path, PurePosixPath

from hvd_ci.builders.horovod.guest import parts
from hvd_ci.sources import gitignore, snapshot
from hvd_ci.sources.files import PathTest, is_litter, list_files

_ALWAYS = re.compile(
    r"horovod(\.lds|\.exp)?|cmake|third_party|CMakeLists\.txt|LICENSE|NOTICE"
    r"|setup\.(py|cfg)|pyproject\.toml|MANIFEST\.in"
)
_SETTINGS = ("setup.cfg", "pyproject.toml")
# Hidden files, and what a build of Horovod in place leaves in its checkout.
_NOT_SOURCE = re.compile(
    r"(^|/)\.[^/]*$|\.so$|^third_party/compatible\d*_gloo$|^horovod/metadata\.json$"
)
# Of these folders only a file that is named counts, unless CMake builds in them.
_ASIDE = re.compile(r"tests?|docs?|examples|benchmarks")
_OUTPUT = ("build", "dist", "images", "results")
_WORD = re.compile(r"[\w.+-]+")
_CMAKE_PROSE = re.compile(r'#\[(=*)\[.*?\]\1\]|#[^\n]*|\bmessage\s*\((?:"[^"]*"|[^")])*\)', re.S)
_INCLUDE = re.compile(rb'#\s*include\s*"(\.\./[^"]+)"')


def _text(content: bytes) -> str:
    return content.decode(errors="replace")


def _python_names(content: bytes, package: str) -> tuple[set[str], set[str]]:
    """Return the words in a module's strings that may be paths, and the files that it imports."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = list(ast.walk(ast.parse(content)))
    except (SyntaxError, ValueError):
        # The cell's Python may be newer than this one, and is the judge.
        words = set(_WORD.findall(_text(content)))
        return words, {f"{word.replace('.', '/')}.py" for word in words}
    words = set()
    modules: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            words.update(node.value.split("/"))
        elif isinstance(node, ast.Import):
            modules.update(alias.name.replace(".", "/") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = posixpath.join(package, *[".."] * (node.level - 1)) if node.level else ""
            base = posixpath.join(start, (node.module or "").replace(".", "/"))
            modules.update([base, *(posixpath.join(base, alias.name) for alias in node.names)])
    ends = (".py", "/__init__.py")
    return words, {posixpath.normpath(module + end) for module in modules for end in ends}


def _setup_names(files: dict[str, bytes]) -> tuple[set[str], set[str]]:
    """Return the words of setup.py and its helpers, and the helpers' files."""
    words: set[str] = set()
    helpers, waiting = set(), ["setup.py"]
    while waiting:
        path = waiting.pop()
        # This one is read for its version, and imports the launcher: everyday Python.
        if path in helpers or path == "horovod/__init__.py":
            continue
        helpers.add(path)
        if path in files:
            found, imported = _python_names(files[path], posixpath.dirname(path))
            words |= found
            waiting += imported
    # A helper's folder may be put on sys.path, and a module may be listed without its suffix.
    words |= {part for path in helpers for part in (path.split("/")[0], path.split("/")[-1])}
    words |= {f"{word}.py" for word in words}
    for name in _SETTINGS:
        words.update(_WORD.findall(re.sub(r"#.*", "", _text(files.get(name, b"")))))
    return words, helpers & files.keys()


def _compiler_words(files: dict[str, bytes]) -> set[str]:
    words: set[str] = set()
    for path, content in files.items():
        if path.startswith(("third_party/", "cmake/upstream/")):
            continue
        if path.endswith(("CMakeLists.txt", ".cmake")):
            words.update(_WORD.findall(_CMAKE_PROSE.sub("", _text(content))))
        elif not path.endswith(".py"):
            for name in map(_text, _INCLUDE.findall(content)):
                included = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
                words.add(included.split("/")[0])
    return words


def _manifest_lines(files: dict[str, bytes]) -> Iterator[tuple[str, str]]:
    """Yield each pattern that adds files, as patterns for the top folder and the file's name."""
    for line in _text(files.get("MANIFEST.in", b"")).replace("\\\n", " ").splitlines():
        action, *words = line.partition("#")[0].split() or [""]
        paths = [posixpath.normpath(word).split("/") for word in words]
        if action == "include":
            yield from ((path[0], path[-1]) for path in paths)
        elif action == "graft":
            yield from ((path[0], "*") for path in paths)
        elif action == "recursive-include":
            yield from ((paths[0][0], path[-1]) for path in paths[1:])
        elif action == "global-include":
            yield from (("*", path[-1]) for path in paths)


def _matching(start: Path, root: Path, names: list[str], skip: PathTest) -> Iterator[Path]:
    """Yield the matching files that the compiler could read by a computed path."""
    for path in list_files(start, skip) if names else ():
        native = parts.is_native(PurePosixPath(path.relative_to(root)))
        if native and path.is_file() and any(fnmatchcase(path.name, name) for name in names):
            yield path


def _named_inside(folder: Path, words: set[str]) -> Iterator[Path]:
    for child in sorted(folder.iterdir()):
        if child.name in words and child.name != "__init__.py":
            yield from _named_inside(child, words) if child.is_dir() else [child]


def _wanted(root: Path, files: dict[str, bytes], is_no_source: PathTest) -> Iterable[Path]:
    """Yield the files and whole folders to take, as far as `files` tell."""

    def skip(path: Path) -> bool:
        return not os.access(path, os.R_OK) or is_no_source(path)

    compiled = _compiler_words(files)
    words = _setup_names(files)[0] | compiled
    lines = list(_manifest_lines(files))
    patterns = [top for top, _ in lines if top.strip("*.")]
    anywhere = [name for top, name in lines if not top.strip("*.")]
    for path in sorted(root.iterdir()):
        name = path.name
        named = name in words or any(fnmatchcase(name, pattern) for pattern in patterns)
        if _ALWAYS.fullmatch(name):
            yield path
        elif not path.is_dir():
            if named and (name in words or not is_no_source(path)):
                yield path
            elif not skip(path):
                yield from _matching(path, root, anywhere, skip)
        elif name in _OUTPUT or not os.access(path, os.X_OK) or skip(path):
            continue
        elif _ASIDE.fullmatch(name) and name not in compiled:
            yield from _named_inside(path, words) if name in words else ()
            yield from _matching(path, root, anywhere, skip)
        elif named or (path / "__init__.py").exists():
            yield path
        else:
            yield from _matching(path, root, anywhere, skip)


def read_files(root: Path, project: Path) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    is_ignored = gitignore.Ignored(root, project)

    def is_no_source(path: Path) -> bool:
        name = gitignore.name_in(root, path)
        return bool(_NOT_SOURCE.search(name)) or is_litter(path) or is_ignored(path)

    taken: set[Path] = set()
    # What is taken may name more.
    while more := set(_wanted(root, files, is_no_source)) - taken:
        taken |= more
        for start in filterfalse(is_ignored, more):
            for path in filter(Path.is_file, list_files(start, is_no_source)):
                files[gitignore.name_in(root, path)] = snapshot.read(path).content
    return files


def compile_inputs(files: dict[str, bytes]) -> dict[str, bytes]:
    """Select what the compiler may read, and what decides its files and CMake's arguments."""
    deciding = {"MANIFEST.in", *_SETTINGS, *_setup_names(files)[1]}
    return {
        path: content
        for path, content in files.items()
        if path in deciding or parts.is_native(PurePosixPath(path))
    }


def requirement_files(files: dict[str, bytes]) -> dict[str, bytes]:
    """Select files such as a requirements.txt from which setup.py takes `install_requires`."""
    words = _setup_names(files)[0]
    return {
        path: content
        for path, content in files.items()
        if "require" in path
        and not path.startswith(("horovod/", "third_party/"))
        and posixpath.basename(path) in words
    }
