"""A lock from before the rule pypandoc-for-spark-2, of a cell that worked without it."""

import json
from pathlib import Path

import pytest

from hvd_ci.lock.locker import Locker
from hvd_ci.matrix.load import load_matrix

OLD_LOCK = Path(__file__).with_name("first") / "images/test-cpu-gloo-py3_8-torch1_8_1"
MATRIX = "baseline: {python: 3.7, horovod: 0.22.1, torch: 1.8.1, spark: 2.4.8}\n"
OWN_RULE = "rules: [{id: mine, when: {spark: any}, reason: r, build-constraints: cython<3}]"


@pytest.mark.parametrize(
    ("as_of", "more", "current"),
    [
        ("2021-06-24T23:59:59Z", "", True),
        (None, "", False),
        ("2021-06-24T23:59:59Z", OWN_RULE, False),
    ],
)
def test_it_stays_current_where_its_date_does_the_same(tmp_path, as_of, more, current):
    (tmp_path / "matrix.yaml").write_text(MATRIX + more)
    matrix = load_matrix(tmp_path)
    locker, (cell,) = Locker(matrix), matrix.cells
    inputs = locker.inputs(cell, "x86_64")
    assert "pypandoc<1.8" in inputs.pop("build_constraints")
    lock = json.loads((OLD_LOCK / "lock.x86_64.json").read_text())
    path = locker.path(cell, "x86_64")
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({**lock, "inputs": inputs, "as_of": as_of}))

    assert bool(locker.current(cell, "x86_64")) == current
