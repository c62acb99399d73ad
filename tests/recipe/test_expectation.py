import json
from dataclasses import replace

import pytest

from hvd_ci.guest.probe.model import Expectation
from hvd_ci.matrix.axes import Controller, Device, Package
from hvd_ci.matrix.expand.catalog import builtin_catalog
from hvd_ci.matrix.model import Cell
from hvd_ci.recipe.steps.expectation import checks_for, expectation_for

CELL = Cell("one", "3.8", builtin_catalog(), packages={"torch": Package("2.0.0", "2.0.0")})


@pytest.mark.parametrize(
    ("changes", "ticked"),
    [
        ({}, "Gloo"),
        ({"controller": Controller.OPENMPI}, "MPI"),
        ({"controller": Controller.OPENMPI_GLOO}, "MPI Gloo"),
        ({"controller": Controller.ONECCL}, "MPI CCL"),
        ({"device": Device.GPU}, "Gloo NCCL"),
        ({"device": Device.MIXED}, "Gloo"),
    ],
)
def test_every_box_is_expected_one_way_or_the_other(changes, ticked):
    boxes = Expectation.from_json(expectation_for(replace(CELL, **changes))).boxes
    assert len(boxes) == 8
    assert {name for name, tick in boxes.items() if tick} == {"PyTorch", *ticked.split()}


def test_it_is_plain_json_with_the_patches_and_without_the_name():
    cell = replace(CELL, patches=("fix.patch",))
    document = expectation_for(cell)
    assert json.loads(json.dumps(document)) == expectation_for(replace(cell, name="other"))
    assert document["patches"] == ["fix.patch"]


def test_the_checks_of_a_cell():
    cell = replace(
        CELL,
        packages={"torch": Package("nightly", nightly=True)},
        controller=Controller.OPENMPI_GLOO,
    )
    assert checks_for(cell) == (
        "packages", "nightly:torch", "extension:torch", "compiled-for:torch", "abi:torch",
        "load:torch", "check-build", "allreduce:torch:gloo", "allreduce:torch:mpi",
    )  # fmt: skip


def test_what_a_flag_names_is_required_even_if_the_cell_lacks_it():
    narrowed = Expectation.from_json(expectation_for(CELL)).narrowed(["mxnet"], ["mpi"])
    assert (narrowed.frameworks, narrowed.launchers) == (["mxnet"], ["mpi"])
    assert narrowed.boxes["MXNet"]
    assert narrowed.boxes["MPI"]
