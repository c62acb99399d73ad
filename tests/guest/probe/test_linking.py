import pytest

from hvd_ci.guest.probe.binaries.elf import Library, read_library
from hvd_ci.guest.probe.binaries.linking import (
    judge_abi,
    loaded_twice,
    owner_of,
    string_abis,
    unresolved,
)


def strings_in(namespace):
    body = "unsigned long f(const std::string& s) { return s.find('x', 1) + (s + s).size(); }"
    return f"#include <string>\nnamespace {namespace} {{ {body} }}"


@pytest.fixture(scope="module")
def extension(compile_library):
    def build(own, other, namespace="gloo"):
        parts = (own, strings_in("horovod")), (other, strings_in(namespace))
        return read_library(compile_library(*parts))

    return build


@pytest.mark.parametrize("abi", [0, 1])
def test_one_abi_passes_only_with_a_framework_that_does_not_differ(extension, abi):
    library = extension(abi, abi)
    assert judge_abi(library, "torch", abi, crashed=True).ok
    assert judge_abi(library._replace(internals=[]), "torch", abi, crashed=True).ok
    assert judge_abi(library, "mxnet", None, crashed=False).ok
    assert judge_abi(library, "torch", 1 - abi, crashed=False).cause == "cxx-abi"


@pytest.mark.parametrize("abi", [0, 1])
def test_a_gloo_of_the_other_abi_is_caught(extension, abi):
    library = extension(abi, 1 - abi)
    result = judge_abi(library, "torch", abi, crashed=False)
    assert result.cause == "cxx-abi"
    assert f"a Gloo with {1 - abi}" in result.detail
    stripped = library._replace(internals=[])
    assert judge_abi(stripped, "torch", abi, crashed=True).cause == "cxx-abi"


def test_other_static_code_of_the_other_abi_is_no_alarm(extension):
    library = extension(0, 1, namespace="nccl")
    assert judge_abi(library, "torch", 0, crashed=True).ok
    assert judge_abi(library._replace(internals=[]), "torch", 0, crashed=False).ok


def test_letters_in_a_name_are_not_the_old_string():
    assert string_abis(["_ZN7horovod6UseSslEv", "UseSsl"]) == set()


@pytest.mark.parametrize(
    ("symbol", "owner"),
    [
        ("_Z20MXAPIHandleExceptionRKSt9exception", "libmxnet.so"),
        ("_ZTIN10tensorflow8OpKernelE", "libtensorflow_framework.so.2"),
        ("_ZN3c106detail14torchCheckFailEPKcS2_jRKSs", "libc10.so"),
        ("_ZNK2at6Tensor8data_ptrIfEEPT_v", "libtorch_cpu.so"),
        ("_ZN3c104cuda20getCurrentCUDAStreamEa", "libc10_cuda.so"),
        ("ompi_mpi_comm_world", "libmpi.so.40"),
        ("_ZSt28__throw_bad_array_new_lengthv", "libstdc++.so.6"),
        ("mystery", "one of libtensorflow_framework.so.2, libmpi.so.40"),
    ],
)
def test_a_symbols_owner(symbol, owner):
    library = Library(["libtensorflow_framework.so.2", "libmpi.so.40"], [], [], [], [])
    assert owner_of(symbol, library) == owner


def test_the_loader_says_what_is_missing(compile_library):
    kept = compile_library((1, 'extern "C" void horovod_kept() {}'), name="libkept.so")
    gone = compile_library((1, ""), name="libgone.so")
    source = """extern "C" { void horovod_kept(); void absent(); int puts(const char*);
                void horovod_f() { horovod_kept(); absent(); puts(""); } }"""
    link = [f"-L{kept.parent}", "-lkept", f"-Wl,-rpath,{kept.parent}", f"-L{gone.parent}", "-lgone"]
    library = read_library(compile_library((1, source), link=link))
    assert unresolved(library) == (["libgone.so"], ["absent"])


def test_a_second_copy_of_a_framework_is_found():
    def maps(*paths):
        return "".join(f"7f00-7f01 r-xp 0000 fe:00 12     {path}\n" for path in paths)

    once = ["/my env/libmxnet.so", "/my env/libmxnet.so", "/a/libgomp.so.1", "/b/libgomp.so.1"]
    assert loaded_twice(maps(*once)) == []
    assert loaded_twice(maps(*once, "/b/libmxnet.so")) == ["/b/libmxnet.so", "/my env/libmxnet.so"]
