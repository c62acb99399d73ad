"""Folders that stand in for wheels, conda-forge and an nvidia/cuda image."""

import platform

import pytest

from hvd_ci.guest.build.cuda_links import link_cuda_libraries, link_driver_stub
from hvd_ci.guest.build.environment import nccl_home


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def test_a_wheels_library_wins_and_only_cudas_are_linked(tmp_path):
    root = tmp_path / "image"
    site = root / "python/site"
    make(site, "nvidia/cublas/lib/libcublas.so.12", "nvidia/cudnn/lib/libcudnn.so.9")
    make(site, "nvidia/cu13/lib/libnvrtc.so.13", "tensorflow/libcufft.so.11")
    conda = "libcublas.so.12 libcudnn.so.8 libcudnn.so libcufft.so.11 libcurl.so.4 libcuda.so.1"
    make(root, *(f"conda/lib/{name}" for name in [*conda.split(), "libstdc++.so.6"]))

    link_cuda_libraries(root, site, site / "tensorflow")
    make(root, "cuda/lib/libnccl.so.2")
    moved = root.rename(tmp_path / "moved")

    assert {path.name: path.read_text() for path in moved.glob("python/site/tensorflow/*")} == {
        "libcublas.so.12": "nvidia/cublas/lib/libcublas.so.12",
        "libcudnn.so.9": "nvidia/cudnn/lib/libcudnn.so.9",
        "libnvrtc.so.13": "nvidia/cu13/lib/libnvrtc.so.13",
        "libcudnn.so.8": "conda/lib/libcudnn.so.8",
        "libcufft.so.11": "tensorflow/libcufft.so.11",
        "libnccl.so.2": "cuda/lib/libnccl.so.2",
    }


@pytest.mark.parametrize("folder", [f"lib/{platform.machine()}-linux-gnu", "lib64"])
def test_a_systems_nccl_comes_without_the_rest_of_the_system(tmp_path, folder):
    toolkit, system = tmp_path / "cuda", tmp_path / "usr"
    make(system, "include/nccl.h", "include/stdlib.h", f"{folder}/libnccl.so", f"{folder}/libc.so")
    home = nccl_home(toolkit, tmp_path / "work", system)
    assert {str(path.relative_to(home)): path.read_text() for path in home.glob("*/*")} == {
        "include/nccl.h": "include/nccl.h",
        "lib/libnccl.so": f"{folder}/libnccl.so",
    }
    make(toolkit, "include/nccl.h")
    assert nccl_home(toolkit, tmp_path / "work", system) == toolkit


@pytest.mark.parametrize(
    ("there", "taken"),
    [
        ((), "local/cuda/lib64/stubs/libcuda.so"),
        (("lib/libcuda.so.1",), "lib/libcuda.so.1"),
    ],
)
def test_the_drivers_stub_replaces_no_driver(tmp_path, there, taken):
    make(tmp_path, "local/cuda/lib64/stubs/libcuda.so", "lib/other", *there)
    link_driver_stub(tmp_path)
    assert (tmp_path / "lib/libcuda.so.1").read_text() == taken
