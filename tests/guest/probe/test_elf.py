import pytest

from hvd_ci.guest.probe.binaries.elf import demangle, read_library

SOURCE = """
extern "C" int needed(); extern "C" __attribute__((weak)) int optional();
extern "C" int hidden() { return needed() + optional(); }
extern "C" int horovod_init() { return hidden(); }
"""


@pytest.fixture(scope="module")
def path(compile_library):
    return compile_library((1, SOURCE), link=["-Wl,-rpath,$ORIGIN/lib:/opt/other"])


def test_a_real_library_is_read(path):
    library = read_library(path)
    assert "libstdc++.so.6" in library.needed
    assert library.search_path[-2:] == [f"{path.parent}/lib", "/opt/other"]
    assert "needed" in library.imports
    assert "optional" not in library.imports
    assert library.exports == ["horovod_init"]
    assert "hidden" in library.internals


@pytest.mark.parametrize("kept", [0, 3, 20, 64, 1000, -1, -40])
def test_a_file_that_is_cut_short_is_refused(path, tmp_path, kept):
    cut = tmp_path / "cut.so"
    cut.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match=r"not a 64-bit ELF|cut short"):
        read_library(cut)


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_Z20MXAPIHandleExceptionRKSt9exception", "MXAPIHandleException(std::exception const&)"),
        ("MPI_Init", "MPI_Init"),
        ("i", "i"),
        ("_Zbroken", "_Zbroken"),
    ],
)
def test_demangle(symbol, name):
    assert demangle(symbol) == name
