"""A lock that was written before a built-in rule came."""

import pytest

from hvd_ci.lock.locker import Locker, this_platform
from tests.index_server import PYTHON

MATRIX = f"baseline: {{horovod: none, python: '{PYTHON}', tensorflow: 2.22.1, as-of: none, %s}}"


@pytest.mark.parametrize(("newest", "stays"), [("2.5.5", True), ("2.6.0", False)])
def test_it_is_stale_only_if_it_breaks_the_rule(bare_project, index, newest, stays):
    for name in ("tensorflow", "tensorflow_cpu"):
        index.add(name, "2.22.1", requires=["numpy"])
    for version in {"2.5.5", newest}:
        index.add("numpy", version)
    earlier = bare_project.matrix(MATRIX % "ignore-rules: numpy-2.5-for-tensorflow")
    assert Locker(earlier).write(earlier.cells[0], this_platform()).versions["numpy"] == newest

    matrix = bare_project.matrix(MATRIX % "")
    locker, (cell,) = Locker(matrix), matrix.cells
    assert bool(locker.current(cell, this_platform())) == stays
    assert locker.write(cell, this_platform()).versions["numpy"] == "2.5.5"
    assert locker.current(cell, this_platform())
