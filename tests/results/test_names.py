from hvd_ci.results.compare import _versions, pair_cells
from hvd_ci.results.model import Snapshot
from hvd_ci.results.names import describe, label_cells
from hvd_ci.results.patterns import explain

OLD = {"horovod": "0.28.1", "device": "cpu", "controller": "gloo", "torch": "2.0.0"}
NEW = {**OLD, "resolution": "highest", "mpi4py": None}


def cell(name, axes, **changes):
    return Snapshot(f"test-cpu-gloo-py3_8-{name}".ljust(60, "x"), {**axes, **changes}, {}, {})


def test_results_without_a_resolution_had_the_highest():
    assert _versions(cell("a", NEW), cell("a", OLD)) == {}
    changed = _versions(cell("a", NEW, resolution="lowest"), cell("a", OLD))
    assert changed == {"resolution": ("highest", "lowest")}
    assert explain([NEW], [OLD]) is None


def test_a_label_has_only_what_differs():
    cells = [
        cell("a", NEW),
        cell("b", OLD, torch="existing"),
        cell("c", NEW, resolution="lowest"),
        cell("d", NEW, horovod=None),
        cell("e", NEW, mpi4py="mpi4py==3.1.4"),
    ]
    assert list(label_cells(cells)[1].values()) == [
        "reference", "torch existing", "resolution lowest", "no horovod", "mpi4py 3.1.4",
    ]  # fmt: skip
    assert describe("mpi4py", "mpi4py>=3") == "mpi4py>=3"


def test_a_listed_package_is_the_same_as_its_axis():
    listed, axis = ({**NEW, "mpi4py": text} for text in ("mpi4py==3.1.4", "3.1.4"))
    assert explain([listed], [axis]) is None
    assert "with mpi4py 3.1.4," in explain([listed, axis], [{**NEW, "mpi4py": "4.0.0"}])


def test_neither_dropping_horovod_nor_the_lowest_resolution_is_a_version_bump():
    old, bumped = cell("old", OLD), cell("z", NEW, torch="2.1.2", python="3.9")
    others = [cell("a", NEW, horovod=None), cell("b", NEW, resolution="lowest")]
    assert pair_cells([*others, bumped], [old]) == {bumped.name: old}
