"""Tell whether an id means the same test in two processes.

pytest numbers the parameters that it cannot print, so `cfg3` is whichever object comes fourth. In a
set, that is another one in each process.
"""

from __future__ import annotations

import hashlib
import pickle
import types
from typing import Any

# Of a test that has no parameters, and of one whose parameters cannot be compared.
PLAIN, UNKNOWN = "", "unknown"


def identity_of(item: Any) -> str:
    """Return a digest of a test's parameters. Call it before any test can change them."""
    parameters = sorted(getattr(getattr(item, "callspec", None), "params", {}).items())
    # Tests that a loop makes hold their parameters in a closure, or in their class.
    held = [*_held_by(getattr(item, "function", None)), *_data_of(getattr(item, "cls", None))]
    digests = [_digest(value) for value in (parameters, *held)]
    # A decorator holds the function that it wraps, and often itself.
    if any(it == UNKNOWN and not callable(v) for it, v in zip(digests, (parameters, *held))):
        return UNKNOWN
    return _digest(digests) if parameters or held else PLAIN


def _data_of(cls: type | None) -> list[object]:
    """List a class's public attributes that are plain data."""
    own = sorted(vars(cls).items()) if cls else []
    public = ((name, value) for name, value in own if name[0] != "_" and name != "pytestmark")
    return [(name, value) for name, value in public if not hasattr(type(value), "__get__")]


def _held_by(function: object) -> list[object]:
    """List a function's default arguments and the contents of its closure."""
    function = getattr(function, "__func__", function)
    if not isinstance(function, types.FunctionType):
        return []
    held: list[object] = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).items()]
    for cell in function.__closure__ or ():
        try:
            held.append(cell.cell_contents)
        except ValueError:  # It is not filled yet.
            held.append(None)
    return held


def _digest(value: object) -> str:
    try:
        return _Hasher().of(value)
    except Exception:  # Pickling runs the value's own code, and a circle raises too.
        return UNKNOWN


class _Hasher(pickle.Pickler):
    """A digest by value alone: neither the order of a set nor shared objects change it."""

    def __init__(self, depth: int = 0) -> None:
        self._hash = hashlib.sha256()
        self._depth = depth
        super().__init__(types.SimpleNamespace(write=self._hash.update), 4)
        self.fast = True

    def of(self, value: object) -> str:
        if self._depth > 8:
            raise RecursionError
        self.dump(value)
        return self._hash.hexdigest()[:16]

    def persistent_id(self, value: Any) -> str | None:
        kind = type(value)
        if issubclass(kind, (set, frozenset)):
            return repr(sorted(_Hasher(self._depth + 1).of(each) for each in value))
        if issubclass(kind, type):
            return f"{value.__module__}.{value.__qualname__}"
        if issubclass(kind, types.ModuleType):
            return str(value.__name__)
        if kind is types.FunctionType:
            code = value.__code__
            constants = [each for each in code.co_consts if not isinstance(each, types.CodeType)]
            text = [value.__qualname__, code.co_firstlineno, code.co_code, code.co_names, constants]
            return _Hasher(self._depth + 1).of([value.__module__, text, _held_by(value)])
        return None
