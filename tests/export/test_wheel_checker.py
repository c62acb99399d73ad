"""The checker's judgement. Lists stand in for GPU tensors, since no test has a GPU."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from hvd_ci.export.wheel.offline import checker
from hvd_ci.guest.wheels.checker import main, rank
from hvd_ci.sources.exported import CHECKER


class OneRank:
    Sum = "sum"
    rank = staticmethod(lambda: 0)
    size = nccl_built = staticmethod(lambda: 1)
    allgather = alltoall = broadcast = staticmethod(lambda tensor, root=0: tensor)

    def allreduce(self, tensor, op, prescale_factor=1, postscale_factor=1):
        return [value * prescale_factor * postscale_factor for value in tensor]

    def grouped_allreduce(self, tensors, **options):
        return [self.allreduce(tensor, **options) for tensor in tensors]


class KernelsThatNeverRan(OneRank):
    def allreduce(self, tensor, **options):
        return tensor


def report(hvd, on_gpu=True):
    adapter = SimpleNamespace(
        use_device=lambda module, gpu: "Some GPU",
        to_tensor=lambda module, values, dtype, gpu: values,
        to_list=lambda module, tensor: list(tensor),
        is_on=lambda module, tensor, gpu: on_gpu,
    )
    return rank.check_collectives(adapter, SimpleNamespace(__version__="1"), hvd, 0)


def test_right_values_on_a_gpu_pass():
    assert main.judge([report(OneRank())], 1, True) == "GPU 0 (Some GPU)"


@pytest.mark.parametrize(
    ("reports", "ranks", "message"),
    [
        ([report(KernelsThatNeverRan())], 1, r"scaled allreduce gave \[1.0, 16.0.*\n.*fused"),
        ([report(OneRank(), on_gpu=False)], 1, "the result of allreduce is not on a GPU"),
        ([report(OneRank())] * 2, 2, "did not form one world of 2"),
        ([], 1, "did not form one world of 1"),
        ([{**report(OneRank()), "rank": n, "size": 2} for n in (0, 1)], 2, "not each have a GPU"),
    ],
)
def test_anything_less_fails(reports, ranks, message):
    with pytest.raises(main.CheckFailed, match=message):
        main.judge(reports, ranks, True)


@pytest.mark.parametrize(
    ("gpus", "nccl", "words"),
    [
        (0, True, "0 GPUs took part, so this proves nothing about a GPU"),
        (1, True, "does not prove any exchange between GPUs"),
        (4, True, "4 GPUs took part, one for each rank"),
        (2, False, "has no NCCL"),
    ],
)
def test_it_says_how_many_gpus_took_part(gpus, nccl, words):
    assert words in main.conclusion(gpus, nccl)


def test_each_rank_needs_a_gpu():
    assert (main.ranks_on_gpus("torch", 4, None), main.ranks_on_gpus("torch", 4, 2)) == (4, 2)
    for gpus, asked in ((0, None), (1, 2)):
        with pytest.raises(main.CheckFailed) as stop:
            main.ranks_on_gpus("torch", gpus, asked)
        assert stop.value.code == 3


@pytest.mark.parametrize(
    ("arguments", "message"), [([], "has 0 Horovod wheels"), (["gone.whl"], "cannot read")]
)
def test_it_runs_with_nothing_installed(tmp_path, arguments, message):
    (tmp_path / CHECKER).write_bytes(checker())
    command = [sys.executable, "-I", "-S", tmp_path / CHECKER, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr


def test_it_carries_each_frameworks_adapter(tmp_path):
    (tmp_path / CHECKER).write_bytes(checker())
    (tmp_path / "horovod").mkdir()
    (tmp_path / "horovod/mxnet.py").touch()
    (tmp_path / "mxnet.py").write_text("class context: num_gpus = lambda: 3")
    command = [sys.executable, "-S", CHECKER, "--count", "mxnet", "answer"]
    subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)}, check=True)
    assert (tmp_path / "answer").read_text() == "3"
