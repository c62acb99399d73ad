import pytest

from hvd_ci.guest.runtime.compilers import is_compiler

COMPILERS = """
cc c++ gcc g++-12 x86_64-linux-gnu-gcc-12 x86_64-conda-linux-gnu-c++ gfortran clang++-14 cc1plus
nvcc mpicxx
"""
OTHERS = "ptxas mpirun mpiexec orted c++filt gcc-ar-12 clang-format libgcc ccache protoc"


@pytest.mark.parametrize("name", COMPILERS.split())
def test_a_compiler_is_known_by_its_name(name):
    assert is_compiler(name)


@pytest.mark.parametrize("name", OTHERS.split())
def test_what_programs_need_to_run_is_not(name):
    assert not is_compiler(name)
