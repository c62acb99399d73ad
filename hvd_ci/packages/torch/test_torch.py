from __future__ import annotations

import importlib
import os
from typing import Any

import pytest
import torch
import torch.distributed as dist

from hvd_ci.guest.suites import collectives
from hvd_ci.guest.suites.collectives import DTYPES, LEARNING_RATE, STEPS, Tensors, flat, rows_of
from hvd_ci.guest.suites.fusion import Fusion
from hvd_ci.guest.suites.world import HOROVOD, ON_GPU, RANKS, device  # noqa: F401

hvd: Any = importlib.import_module("horovod.torch") if HOROVOD else None


def linear(weights: list[float], tensors: Tensors) -> Any:
    initial = tensors.make([weights])
    model = torch.nn.Linear(2, 1, bias=False).to(initial.device)
    model.weight.data.copy_(initial)
    return model


def take_steps(model: Any, optimizer: Any, inputs: list[float], target: float) -> list[float]:
    (weight,) = model.parameters()
    for _ in range(STEPS):
        optimizer.zero_grad()
        ((model(torch.tensor([inputs], device=weight.device)) - target) ** 2).sum().backward()
        optimizer.step()
    return list(weight[0].tolist())


class TestTorch(collectives.CollectivesWithAdasum, Fusion):
    __test__ = HOROVOD
    hvd = hvd

    @classmethod
    def setup_class(cls) -> None:
        hvd.init()
        cls.tensors = Tensors("torch", hvd)

    def allreduce_at_once(self, tensors: Any, **options: Any) -> Any:
        handles = [hvd.allreduce_async(tensor, **options) for tensor in tensors]
        return [hvd.synchronize(handle) for handle in handles]

    def train(self, weights: list[float], inputs: list[float], target: float) -> list[float]:
        model = linear(weights, self.tensors)
        optimizer = hvd.DistributedOptimizer(
            torch.optim.SGD(model.parameters(), lr=LEARNING_RATE),
            named_parameters=model.named_parameters(),
        )
        hvd.broadcast_parameters(model.state_dict(), root_rank=0)
        return take_steps(model, optimizer, inputs, target)


class TestTorchDistributed:
    __test__ = not HOROVOD
    tensors: Tensors
    rank: int

    @classmethod
    def setup_class(cls) -> None:
        cls.tensors = Tensors("torch", hvd)
        # NCCL refuses two ranks on one GPU.
        dist.init_process_group("nccl" if ON_GPU and torch.cuda.device_count() >= RANKS else "gloo")
        cls.rank = dist.get_rank()

    @classmethod
    def teardown_class(cls) -> None:
        dist.destroy_process_group()

    def everyones(self, values: Any, dtype: str) -> list[Any]:
        own = self.tensors.make(values, dtype)
        gathered = [torch.zeros_like(own) for _ in range(RANKS)]
        dist.all_gather(gathered, own)
        return [each.tolist() for each in gathered]

    def test_every_rank_joined(self) -> None:
        assert (self.rank, dist.get_world_size()) == (int(os.environ["HVD_CI_RANK"]), RANKS)
        assert flat(self.everyones([self.rank], "int64")) == list(range(RANKS))

    @pytest.mark.parametrize("dtype", DTYPES)
    @pytest.mark.parametrize("reduction", ["Sum", "Min", "Max", "Product"])
    def test_allreduce(self, reduction: str, dtype: str) -> None:
        tensor = self.tensors.make(rows_of(self.rank), dtype)
        dist.all_reduce(tensor, getattr(dist.ReduceOp, reduction.upper()))
        by_element = zip(*(flat(rows_of(rank)) for rank in range(RANKS)))
        expected = list(map(collectives.REDUCTIONS[reduction], by_element))
        assert flat(tensor.tolist()) == pytest.approx(expected)

    @pytest.mark.parametrize("dtype", DTYPES)
    def test_allgather(self, dtype: str) -> None:
        assert self.everyones(rows_of(self.rank), dtype) == list(map(rows_of, range(RANKS)))

    @pytest.mark.parametrize("dtype", DTYPES)
    def test_broadcast_from_each_rank(self, dtype: str) -> None:
        tensors = [self.tensors.make([self.rank, 7], dtype) for _ in range(RANKS)]
        for root, tensor in enumerate(tensors):
            dist.broadcast(tensor, root)
        assert [each.tolist() for each in tensors] == [[root, 7] for root in range(RANKS)]

    def test_distributed_data_parallel(self) -> None:
        model = torch.nn.parallel.DistributedDataParallel(
            linear(collectives.first_weights(self.rank), self.tensors),
            device_ids=[self.tensors.gpu] if ON_GPU else None,
        )
        optimizer = torch.optim.SGD(model.parameters(), lr=LEARNING_RATE)
        weights = take_steps(model, optimizer, *collectives.example(self.rank))
        assert self.everyones(weights, "float64") == [weights] * RANKS
        # A GPU may multiply matrices with a 10-bit mantissa.
        assert weights == pytest.approx(collectives.trained_weights(), abs=1e-2 if ON_GPU else 1e-5)
