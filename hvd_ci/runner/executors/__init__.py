"""Where a run's commands run. Each folder here is one value of `test --on`.

A folder's `__init__.py` has `open_executor(matrix, engine)`, a context manager that gives an
`Executor` for the length of the run. Only the folder that was asked for is imported.
"""

from __future__ import annotations

import importlib
import pkgutil
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hvd_ci.engines.protocol import Engine
    from hvd_ci.matrix.model import Matrix
    from hvd_ci.runner.executors.protocol import Executor


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if module.ispkg]


def open_named(name: str, matrix: Matrix, engine: Engine) -> AbstractContextManager[Executor]:
    module = importlib.import_module(f"{__name__}.{name}")
    executor: AbstractContextManager[Executor] = module.open_executor(matrix, engine)
    return executor
