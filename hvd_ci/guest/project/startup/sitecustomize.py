"""Runs at the start of every Python process of a project's suite, by way of PYTHONPATH.

What the cell has installed from a folder is imported as it is installed, even where that folder is
on `sys.path`: it may lack what the build makes, and hold what the wheel leaves out. A project that
is not installed comes before installed packages.
"""

# pathlib is slow to import.
# ruff: noqa: PTH112, PTH114, PTH120, PTH123

from __future__ import annotations

import os
import site
import sys
from importlib import machinery
from importlib.machinery import FileFinder, ModuleSpec, PathFinder
from importlib.util import module_from_spec

TYPE_CHECKING = False  # `typing` is slow to import.
if TYPE_CHECKING:
    from typing import Any

PROJECT_VARIABLE = "HVD_CI_PROJECT"
# The file in which project/sources.py says what is installed from where.
INSTALLED_VARIABLE = "HVD_CI_INSTALLED"
_IMPORTERS = ("/assertion/rewrite.py", "/importlib/__init__.py")
_LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)


def is_test_code(name: str) -> bool:
    """Return whether a module is a test. Those come from the project, not from its wheel."""
    return name in ("test", "tests", "conftest") or name[:5] == "test_" or name[-5:] == "_test"


class InstalledHorovod:
    """A finder that prefers the installed Horovod, since a checkout has no compiled extensions."""

    def __init__(self, folders: list[str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, self._folders) if name == "horovod" else None


class Installed:
    """The packages that are installed from a folder, and where each has its source."""

    def __init__(self, file: str) -> None:
        import json

        with open(file, encoding="ascii") as opened:
            record = json.load(opened)
        # The source of each installed package or module, by its path.
        self.sources: dict[str, str] = record["sources"]
        # The folders of the projects that are not editable.
        self.wheels_only: list[str] = record["wheels_only"]
        # Those of the sources that are editable, and of which the build made only Python files.
        self.in_place: list[str] = record["in_place"]
        self._homes = {*map(os.path.dirname, self.sources.values()), *self.wheels_only}
        self._real_folders: dict[str, str] = {}

    def source_of(self, path: str) -> str | None:
        for installed, source in self.sources.items():
            if path == installed or path.startswith(f"{installed}/"):
                return source + path[len(installed) :]
        return None

    def _real(self, entry: str) -> str:
        """Resolve a folder. A package's are many, and each look stops for the tracer."""
        parent, _, name = entry.rpartition("/")
        is_plain = (
            parent in self._real_folders and name.isidentifier() and not os.path.islink(entry)
        )
        real = f"{self._real_folders[parent]}/{name}" if is_plain else os.path.realpath(entry)
        if entry.startswith(sys.prefix):  # The project's own links may move.
            self._real_folders[entry] = real
        return real

    def path_hook(self, entry: str) -> FileFinder:
        """Choose a folder's finder. A path hook, since pytest's importer skips `sys.meta_path`."""
        folder = self._real(entry)
        if folder in self._homes:
            return _InSource(folder, self)
        source = self.source_of(folder)
        if source and os.path.isdir(folder):
            return _InPackage(entry, source, self)
        for installed, source in self.sources.items():
            if source in self.in_place and f"{folder}/".startswith(f"{source}/"):
                return _InEditable(entry, installed + folder[len(source) :])
        raise ImportError

    def is_in_a_wheel(self, frame: Any) -> bool:
        source = self.source_of(frame.f_code.co_filename) or ""
        return source.startswith(tuple(f"{each}/" for each in self.wheels_only))

    def name_sources(self) -> None:
        """Have pytest and coverage.py take an installed file for the one that it is a copy of."""
        same = os.path.samefile

        def samefile(one: Any, other: Any) -> bool:
            return (
                same(one, other)
                or len({self.source_of(str(it)) or str(it) for it in (one, other)}) == 1
            )

        os.path.samefile = samefile  # type: ignore[assignment]
        if "coverage.files" in sys.modules:
            self._in_coverage(sys.modules["coverage.files"])
        else:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name == "coverage.files" else None
        if spec:
            run = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                run(module)
                self._in_coverage(module)

            spec.loader.exec_module = exec_module
        return spec  # type: ignore[no-any-return]

    def _in_coverage(self, files: Any) -> None:
        # A link would do this too, but `Path(__file__).resolve()` would then leave the wheel.
        absolute = files.abs_file

        def abs_file(path: str) -> str:
            resolved: str = absolute(path)
            source = self.source_of(resolved)
            return source if source and os.path.exists(source) else resolved  # noqa: PTH110

        files.abs_file = abs_file


class _InSource(FileFinder):
    """The finder for a folder that holds the source of an installed package."""

    def __init__(self, folder: str, installed: Installed) -> None:
        super().__init__(folder, *_LOADERS)
        self._installed = installed

    def find_spec(self, name: str, target: Any = None) -> ModuleSpec | None:
        for installed, source in self._installed.sources.items():
            if source.rpartition("/")[2].partition(".")[0] == name and not is_test_code(name):
                top = source if source in self._installed.in_place else installed
                return FileFinder(os.path.dirname(top), *_LOADERS).find_spec(name)
        spec = super().find_spec(name, target)
        # Tests may import what lies beside the package, and hand it over. The package could not.
        frame = _asker()
        return None if spec and self._installed.is_in_a_wheel(frame) and _imports(frame) else spec


class _InPackage(FileFinder):
    """The finder for a folder of an installed package."""

    def __init__(self, folder: str, source: str, installed: Installed) -> None:
        super().__init__(folder, *_LOADERS)
        self._source = FileFinder(source, *_LOADERS)
        self._installed = installed

    def find_spec(self, name: str, target: Any = None) -> ModuleSpec | None:
        shipped = super().find_spec(name, target)
        if not is_test_code(name.rpartition(".")[2]):
            return shipped
        frame = _asker()
        collected = frame.f_locals.get("path") if "/_pytest/" in frame.f_code.co_filename else ""
        wanted = str(collected).startswith(f"{self._source.path}/") or not (
            (shipped and shipped.loader) or self._installed.is_in_a_wheel(frame)
        )
        return (self._source.find_spec(name) if wanted else None) or shipped


class _InEditable(FileFinder):
    """The finder for an editable package's source. It prefers what the build made: no link."""

    def __init__(self, folder: str, installed: str) -> None:
        super().__init__(folder, *_LOADERS)
        self._built = FileFinder(installed, *_LOADERS)

    def find_spec(self, name: str, target: Any = None) -> ModuleSpec | None:
        built = self._built.find_spec(name)
        is_made = built and built.origin and os.path.realpath(built.origin) == built.origin
        return built if is_made else super().find_spec(name, target)


def _asker() -> Any:
    """Return the frame whose import the calling finder is serving."""
    frame: Any = sys._getframe(2)
    while frame.f_back and _is_importer(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def _is_importer(file: str) -> bool:
    return file.startswith("<frozen importlib._") or file.endswith(_IMPORTERS)


def _imports(frame: Any) -> bool:
    """Return whether the frame is at an `import` statement, and so has the name in its code."""
    from opcode import opname

    return bool(opname[frame.f_code.co_code[frame.f_lasti]] == "IMPORT_NAME")


def installed_projects() -> Installed | None:
    file = os.getenv(INSTALLED_VARIABLE)
    return Installed(file) if file else None


def add_project(project: str) -> None:
    """Put a project that is not installed on `sys.path`, just after the standard library."""
    installed = installed_projects()
    if installed and project in installed.wheels_only:
        return
    sites = {*site.getsitepackages(), site.getusersitepackages()}
    first = next((at for at, entry in enumerate(sys.path) if entry in sites), len(sys.path))
    sys.path[first:first] = [project, f"{project}/src"]


def _start() -> None:
    # The script's folder and the working folder are not on sys.path yet.
    added = {os.path.realpath(entry) for entry in os.getenv("PYTHONPATH", "").split(os.pathsep)}
    own = [entry for entry in sys.path if os.path.realpath(entry) not in added]
    sys.meta_path.insert(0, InstalledHorovod(own))
    installed = installed_projects()
    if installed:
        sys.path_hooks.insert(0, installed.path_hook)
        sys.path_importer_cache.clear()
        installed.name_sources()

    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    project = os.getenv(PROJECT_VARIABLE)
    if project:
        add_project(project)

    hidden = PathFinder.find_spec("sitecustomize")
    if hidden and hidden.loader and hidden.origin != __file__:
        hidden.loader.exec_module(module_from_spec(hidden))


if __name__ == "sitecustomize":
    _start()
