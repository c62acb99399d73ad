import pytest

from hvd_ci.matrix.expand.vary import vary
from hvd_ci.support.errors import BadInput


@pytest.fixture(scope="module")
def matrix(load):
    return load("""
        baseline: {python: 3.8, torch: 2.0.0, cuda: 12.1, pip: [a]}
        cells:
          - {name: named}
          - {torch: 2.1.2, device: gpu, horovod: {git: "https://example.com/h", ref: a}}
        rules: {id: own, when: {torch: ">=2.1"}, reason: why}
    """)


def test_a_varied_cell_is_the_one_that_the_matrix_would_give(matrix):
    named, other = matrix.cells

    assert vary(matrix, named, {"pytorch": "2.1.2", "device": "gpu", "horovod": "git:a"}) == other
    assert vary(matrix, other, named.axes) == matrix.baseline


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"torhc": "1"}, "no axis"),
        ({"torch": "x"}, "not a version"),
        ({"torch": None}, "framework"),
    ],
)
def test_bad_changes(matrix, changes, said):
    with pytest.raises(BadInput, match=said):
        vary(matrix, matrix.baseline, changes)
