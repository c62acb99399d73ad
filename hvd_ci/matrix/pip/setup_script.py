"""Read the arguments of a setup.py's call of `setup`, without running it."""

import ast
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from hvd_ci.matrix import values
from hvd_ci.matrix.document import MAX_BYTES, MAX_ITEMS


def read_setup_arguments(folder: Path) -> dict[str, Any]:
    """Return the arguments, with None for one that is computed. An unreadable file has none."""
    path = folder / "setup.py"
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= MAX_BYTES:
            return _parse(path.read_bytes())
    return {}


def plain_requirements(script: bytes, extras: Iterable[str]) -> list[str]:
    """Return the valid requirements that are written out for the package and these extras."""
    arguments = _parse(script)
    optional = arguments.get("extras_require")
    lists = [optional.get(extra) for extra in extras] if isinstance(optional, dict) else []
    requirements = []
    for listed in (arguments.get("install_requires"), *lists):
        for text in listed if isinstance(listed, list) else ():
            with suppress(ValueError):
                requirements.append(values.requirement(text))
    return requirements


def _parse(script: bytes) -> dict[str, Any]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _arguments(ast.parse(script))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}


def _arguments(module: ast.Module) -> dict[str, Any]:
    names: dict[str, Any] = {}
    for statement in module.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                names[name] = _value(value, names)
            case ast.Assign([ast.Subscript(ast.Name(name), ast.Constant(key))], value):
                if isinstance(names.get(name), dict):
                    names[name][key] = _value(value, names)
    for node in ast.walk(module):
        match node:
            case ast.Call(ast.Name("setup") | ast.Attribute(_, "setup"), _, keywords):
                return _keywords(keywords, names)
    return {}


def _keywords(keywords: list[ast.keyword], names: dict[str, Any]) -> dict[str, Any]:
    arguments = {}
    for keyword in keywords:
        value = _value(keyword.value, names)
        if keyword.arg:
            arguments[keyword.arg] = value
        elif isinstance(value, dict):
            arguments.update(value)
    return arguments


def _value(node: ast.expr | None, names: dict[str, Any]) -> Any:
    """Evaluate literals, names and sums of lists. Anything else is None."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Name(name):
            return names.get(name)
        case ast.List(items) | ast.Tuple(items):
            return [_value(item, names) for item in items]
        case ast.Dict(keys, items):
            pairs = zip(keys, items, strict=True)
            return {k.value: _value(v, names) for k, v in pairs if isinstance(k, ast.Constant)}
        case ast.Call(ast.Name("dict"), [], keywords):
            return _keywords(keywords, names)
        case ast.BinOp(left, ast.Add(), right):
            first, second = _value(left, names), _value(right, names)
            if isinstance(first, list) and isinstance(second, list):
                return first + second if len(first) + len(second) <= MAX_ITEMS else None
    return None
