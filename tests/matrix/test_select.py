import pytest

from hvd_ci.matrix.select import select, select_one, suites_for
from hvd_ci.support.errors import BadInput


@pytest.fixture(scope="module")
def matrix(load):
    return load("""
        cells:
          - {name: old, torch: 1.13.1+cpu, tags: [smoke]}
          - {name: rc, torch: 2.1.0rc1, python: 3.10.4, controller: openmpi}
          - {name: head, torch: nightly, device: gpu, horovod: {path: .}}
          - {name: capped, torch: torch<2.1, mxnet: mxnet-cu112==1.7.0.post2}
          - {name: gone, python: 3.11}
        exclude: {python: 3.11, reason: too new}
        suites:
          - builtin: all
          - {name: mx, run: x, when: {mxnet: any}}
    """)


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        ("", "old rc head capped"),
        ("head smoke old", "old head"),
        ("*d", "old head capped"),
        ("tag=smoke", "old"),
        ("*d,device=CPU", "old capped"),
        ("pytorch=1.13.1", "old"),
        ("torch==1.13.1", "old"),
        ("torch=+cpu", "old"),
        ("torch>=2.1", "rc head"),
        ("torch=>=2,<2.1", "capped"),
        ("torch=2.0.*", "capped"),
        ("torch=nightly", "head"),
        ("python=3.10", "rc"),
        ("python<3.9", "old head capped"),
        ("mxnet=none", "old rc head"),
        ("mxnet=mxnet_cu112", "capped"),
        ("controller!=gloo", "rc"),
        ("cuda=any", "head"),
        ("horovod=path", "head"),
        ("horovod>=0.28", "old rc capped"),
    ],
)
def test_selectors(matrix, selectors, expected):
    assert [cell.name for cell in select(matrix, selectors.split())] == expected.split()


@pytest.mark.parametrize(
    ("selector", "said"),
    [
        ("smoek", "Did you mean 'smoke'"),
        ("gone", "excluded: too new"),
        ("old,rc", "comma means `and`"),
        ("python=3.1", "cells have python 3.8, 3.10.4"),
        ("mxnet=1.7.0", "no cell matches"),
        ("torhc=2", "Did you mean 'torch'"),
        ("torch=", "has no value"),
        ("device=gpus", "Did you mean 'gpu'"),
        ("", "no cell matches"),
    ],
)
def test_a_selector_that_matches_nothing_is_an_error(matrix, selector, said):
    with pytest.raises(BadInput, match=said):
        select(matrix, ["old", selector])


def test_suites_for(matrix):
    old, *_, capped = matrix.cells
    builtin, mx = matrix.suites

    assert suites_for(matrix, old) == (builtin,)
    assert suites_for(matrix, capped) == (builtin, mx)
    assert suites_for(matrix, old, ["mx"]) == ()
    with pytest.raises(BadInput, match="Did you mean 'builtin'"):
        suites_for(matrix, old, ["bultin"])


def test_a_command_that_takes_one_cell_is_shown_those_to_choose_from(matrix):
    assert select_one(matrix, "smoke").name == "old"
    with pytest.raises(BadInput, match="selects 4 cells") as raised:
        select_one(matrix, "*")
    assert "  capped" in raised.value.remedy
