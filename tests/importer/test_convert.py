from pathlib import Path

import pytest

from hvd_ci.cli.main import run
from hvd_ci.importer.convert import import_compose
from hvd_ci.matrix.axes import Checkout, Release
from hvd_ci.support.errors import BadInput

COMPOSE = Path(__file__).with_name("compose.yaml")


def test_services_become_cells_with_their_names(load, capsys):
    assert run(["import", str(COMPOSE)]) == 0

    text = capsys.readouterr().out
    axes = ("device", "controller", "python", "tensorflow", "torch", "cuda")
    cells = load(text).cells
    assert {cell.name: " ".join(str(cell.axes[axis]) for axis in axes) for cell in cells} == {
        "test-cpu-gloo-py3_10-tf2_13_0-torch2_0_1": "cpu gloo 3.10 2.13.0 2.0.1+cpu None",
        "test-cpu-openmpi-py3_10-tf2_13_0-torch2_0_1": "cpu openmpi 3.10 2.13.0 2.0.1+cpu None",
        "test-cpu-mpich-py3_10-tf2_13_0-torch2_0_1": "cpu mpich 3.10 2.13.0 2.0.1+cpu None",
        "test-gpu-openmpi-gloo-py3_10-tfhead-keras_none-torchhead": (
            "gpu openmpi-gloo 3.10 nightly nightly 12.1"
        ),
        "oldest": "mixed openmpi-gloo 3.9 tensorflow-gpu==2.9.0 1.12.0+cu116 12.1",
    }
    assert "  - {}\n  - {controller: [openmpi, mpich]}\n" in text
    assert cells[-1].base == "nvidia/cuda:12.1.1-devel-ubuntu22.04"
    assert cells[-1].env == (("MOTTO", "a: 'b' #c"),)


@pytest.mark.parametrize(
    "lost",
    [
        "UBUNTU_VERSION 22.04 (5 services)",
        "privileged",
        "HOROVOD_DEBUG=1",
        "CUDA_VISIBLE_DEVICES",
        "GREETING",
        "torch-nightly-cu121",
        "left out 'database'",
        "Horovod 0.28.1",
    ],
)
def test_nothing_is_dropped_in_silence(lost):
    assert lost in "\n".join(import_compose(COMPOSE).remarks)


def test_options(load):
    matrix = load(import_compose(COMPOSE, pypi_torch=True, horovod="0.27.0").text)

    assert {cell.packages["torch"].text for cell in matrix.cells} == {"2.0.1", "nightly", "1.12.0"}
    assert matrix.baseline.horovod == Release("0.27.0")


def test_a_checkout_its_dockerfile_and_a_second_file(load, tmp_path, monkeypatch):
    (tmp_path / "horovod").mkdir()
    (tmp_path / "setup.py").touch()
    (tmp_path / "Dockerfile.cpu").write_text('ARG MXNET_PACKAGE="mxnet==1.9.1"\n')
    (tmp_path / "shared.yml").write_bytes(COMPOSE.read_text().encode("utf-16"))
    (tmp_path / "own.yml").write_text(
        "services:\n  test-ofi: {}\n  test-ofi: {extends: {file: shared.yml, service: cpu-base}}"
    )
    monkeypatch.chdir(tmp_path)

    imported = import_compose(Path("own.yml"))

    (cell,) = load(imported.text).cells
    assert (cell.name, cell.horovod, cell.packages["mxnet"].text) == (
        "test-ofi",
        Checkout("."),
        "1.9.1",
    )
    assert imported.remarks[0].startswith("own.yml:3: duplicate key")
    assert "not in the build arguments: ofi" in imported.remarks[-1]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: 1", "no `services:`"),
        ("services: {a: {extends: b}, b: {extends: a}}", ":1: `extends` goes round"),
        ("services: {base: {}, a: {extends: bsae}}", "Did you mean 'base'"),
        ("services: {a: {extends: {file: gone.yml, service: a}}}", "cannot read"),
        ("services: {a: [1], b: {build: {args: [{}]}}}", "no service of"),
    ],
)
def test_bad_files(tmp_path, text, said):
    (tmp_path / "c.yml").write_text(text)
    with pytest.raises(BadInput, match=said):
        import_compose(tmp_path / "c.yml")


@pytest.mark.parametrize(
    ("given", "tag", "cuda"),
    [
        ("11.6.1-devel-ubuntu20.04", "11.6.1-devel-ubuntu20.04", "11.6"),
        ("11.2.0-devel-ubuntu20.04", "11.2.2-devel-ubuntu20.04", "11.2"),
        ("11.0-devel-ubuntu18.04", "11.0.3-devel-ubuntu20.04", "11.0"),
        ("10.1-cudnn7-devel-ubuntu18.04", "11.0.3-devel-ubuntu20.04", "11.0"),
    ],
)
def test_a_cuda_image_that_is_gone_gives_way_to_the_nearest(load, tmp_path, given, tag, cuda):
    compose = tmp_path / "compose.yaml"
    compose.write_text(COMPOSE.read_text().replace("12.1.1-devel-ubuntu22.04", given))
    imported = import_compose(compose)
    matrix = load(imported.text)

    assert (matrix.cells[-1].base, matrix.cells[-1].cuda) == (f"nvidia/cuda:{tag}", cuda)
    assert (given in "\n".join(imported.remarks)) == (given != tag)
    assert not matrix.warnings
