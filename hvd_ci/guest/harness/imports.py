"""Find the installed packages that a test file imports before it does anything else."""

from __future__ import annotations

import ast
import os
import re
import sys
from collections import Counter
from functools import lru_cache
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Iterable, Iterator

from ..project.startup.sitecustomize import installed_projects

# A package with fewer modules takes too little time to be worth a server of its own.
_LARGE = 20
_INSTALLED = re.compile(r"/(site|dist)-packages/")
_LIBRARY = f"{Path(os.__file__).parent}/"
_DEFINES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
# What code may call or assign to before an import. A job checks its variables and its path as it
# imports, and the others decide nothing about an import.
_HARMLESS = re.compile(
    r"(os\.environ|sys\.path|__all__|pytest\.mark|re)(\.\w+)*|os\.(getenv|path\.\w+)|TypeVar"
    r"|pytest\.(param|fixture|skip|register_assert_rewrite)|warnings\.(filterwarnings|simplefilter)"
    r"|logging\.(NullHandler|getLogger(\.addHandler)?)"
    r"|(pathlib\.)?Path(\.(absolute|resolve|parents?|joinpath|with_name|exists|is_dir|is_file))*"
    r"|bool|dict|float|frozenset|getattr|hasattr|int|isinstance|len|list|max|min|object|print|range"
    r"|set|sorted|str|tuple"
    r"|\w+\.(addinivalue_line|addoption|addini|getgroup|getoption|getini)"
)
_SETS_VARIABLE = re.compile(r"os\.environ(?!\.get$)")
# The hooks that may run before a test file is imported.
_EARLY_HOOK = re.compile(
    r"pytest_(?!runtest|collection_(modifyitems|finish)|generate_tests|pyfunc|fixture|assert"
    r"|sessionfinish|terminal_summary|unconfigure)"
)
_projects = lru_cache(maxsize=None)(installed_projects)


def top_of(name: str) -> str:
    return name.partition(".")[0]


def loaded_modules() -> list[tuple[str, ModuleType]]:
    """List `sys.modules`, without waking a lazy module or another kind of object."""
    plain = ModuleType.__getattribute__
    modules = (
        (name, it) for name, it in list(sys.modules.items()) if issubclass(type(it), ModuleType)
    )
    return [(name, it) for name, it in modules if type(it).__getattribute__ is plain]


def is_own_code(module: ModuleType) -> bool:
    """Tell a module of the project, or one that pytest has rewritten."""
    file, loader = vars(module).get("__file__"), vars(module).get("__loader__")
    if not (isinstance(file, str) and file.startswith("/")):
        return False
    return type(loader).__name__ == "AssertionRewritingHook" or is_own_file(file)


def is_own_file(file: str) -> bool:
    projects = _projects()
    if _INSTALLED.search(file):
        return bool(projects and projects.source_of(file))
    return not file.startswith(_LIBRARY) and Path(file).exists()


class FirstImports:
    """Reads the source of modules that have been imported, in the order in which Python ran it."""

    def __init__(self, from_the_start: Iterable[str]) -> None:
        self._modules = dict(loaded_modules())
        sizes = Counter(map(top_of, self._modules))
        self._large = {top for top, size in sizes.items() if size >= _LARGE}
        self._pytests = set(map(top_of, from_the_start))
        self._large -= self._pytests
        self._known: dict[ModuleType, tuple[list[str], bool]] = {}

    def of(self, modules: Iterable[ModuleType]) -> list[str]:
        """Return what these import, up to a statement that could change what an import gives."""
        if not self._large:
            return []
        found: list[str] = []
        for module in modules:
            packages = _with_parents(module.__name__)[:-1]
            if not (self._import(packages, found) and self._run(module, found)):
                break
        # A small package may prepare the way for a large one. After the last it gains nothing.
        while found and top_of(found[-1]) not in self._large:
            found.pop()
        return list(dict.fromkeys(found))

    def _import(self, names: Iterable[str], found: list[str]) -> bool:
        for name in filter(self._modules.__contains__, names):
            module = self._modules[name]
            if is_own_code(module):
                if not self._run(module, found):
                    return False
            elif top_of(name) not in self._pytests and _INSTALLED.search(
                str(vars(module).get("__file__"))
            ):
                found.append(name)
        return True

    def _run(self, module: ModuleType, found: list[str]) -> bool:
        if module not in self._known:
            self._known[module] = [], True  # It may come to import itself.
            own: list[str] = []
            try:
                tree = ast.parse(Path(vars(module)["__file__"]).read_bytes())
                package = vars(module).get("__package__") or ""
                statements = _statements([*tree.body, *_in_early_hooks(tree)])
                whole = all(self._step(each, package, own) for each in statements)
            except (OSError, KeyError, SyntaxError, ValueError, ImportError, RecursionError):
                whole = False  # A compiled module, for one.
            self._known[module] = list(dict.fromkeys(own)), whole
        found += self._known[module][0]
        return self._known[module][1]

    def _step(self, statement: ast.stmt, package: str, found: list[str]) -> bool:
        names = _imported(statement, package)
        if names:
            return self._import((each for name in names for each in _with_parents(name)), found)
        return _is_harmless(statement, may_set_variables=not found)


def _with_parents(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[: end + 1]) for end in range(len(parts))]


def _in_early_hooks(tree: ast.Module) -> Iterator[ast.stmt]:
    for each in tree.body:
        if isinstance(each, ast.FunctionDef) and _EARLY_HOOK.match(each.name):
            # Whether the hook runs is not known, and so neither is whether its imports do.
            yield ast.If(ast.Name("called"), each.body, [])


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, ast.Try):
            yield from _statements([*statement.body, *statement.orelse, *statement.finalbody])
        elif isinstance(statement, ast.If) and _is_false_on_import(statement.test):
            yield from _statements(statement.orelse)
        else:
            yield statement


def _is_false_on_import(test: ast.expr) -> bool:
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq):
        return _dotted(test.left) == "__name__" and "'__main__'" in ast.dump(test)
    return _dotted(test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING")


def _imported(statement: ast.stmt, package: str) -> list[str]:
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        source = resolve_name("." * statement.level + (statement.module or ""), package)
        return [f"{source}.{alias.name}" for alias in statement.names]
    call = getattr(statement, "value", None)
    if isinstance(call, ast.Call) and _dotted(call.func) == "pytest.importorskip" and call.args:
        return [ast.literal_eval(call.args[0])]
    return []


def _is_harmless(node: ast.AST, may_set_variables: bool) -> bool:
    """Return whether running this leaves later imports as they were."""
    if isinstance(node, _DEFINES):
        return True
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return False
    is_read = isinstance(getattr(node, "ctx", None), ast.Load)
    if isinstance(node, ast.Call) or (
        isinstance(node, (ast.Attribute, ast.Subscript)) and not is_read
    ):
        name = _dotted(node)
        if not _HARMLESS.fullmatch(name) or (_SETS_VARIABLE.match(name) and not may_set_variables):
            return False
    return all(_is_harmless(each, may_set_variables) for each in ast.iter_child_nodes(node))


def _dotted(node: ast.expr) -> str:
    """Return `a.b` for `a.b`, `a.b[0]` and `a.b()`."""
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    if isinstance(node, (ast.Subscript, ast.Call)):
        return _dotted(node.value if isinstance(node, ast.Subscript) else node.func)
    return node.id if isinstance(node, ast.Name) else ""
