import pytest

from hvd_ci.guest.build.intel_mpi import link_libfabric


@pytest.mark.parametrize("folders", [("", ""), ("libfabric", "libfabric/prov")])
def test_both_layouts_of_intels_wheels_end_alike_with_no_other_library(tmp_path, folders):
    for folder, name in zip(
        (*folders, ""), ("libfabric.so.1", "libtcp-fi.so", "libssl.so.3"), strict=True
    ):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / name).write_text(name)
    link_libfabric(tmp_path)

    own = tmp_path / "libfabric"
    assert {str(p.relative_to(own)): p.read_text() for p in own.rglob("*.so*")} == {
        "libfabric.so.1": "libfabric.so.1",
        "prov/libtcp-fi.so": "libtcp-fi.so",
    }
