from __future__ import annotations

from typing import Any, Callable

import horovod.torch as hvd
import torch

from hvd_ci.guest.suites.collectives import LEARNING_RATE, STEPS, CollectivesWithAdasum, Rows
from hvd_ci.guest.suites.world import ON_GPU, device, own_gpu  # noqa: F401 (device is a fixture)


class TestTorch(CollectivesWithAdasum):
    hvd = hvd
    place: Any = "cpu"

    @classmethod
    def setup_class(cls) -> None:
        hvd.init()
        if ON_GPU:
            visible = torch.cuda.device_count() if torch.cuda.is_available() else 0
            cls.place = torch.device("cuda", own_gpu(hvd, "torch", visible))
            torch.cuda.set_device(cls.place)

    def apply(self, operation: Callable[[Any], Any], rows: Rows, dtype: str) -> Rows:
        tensor = torch.tensor(rows, dtype=torch.float64).to(self.place, getattr(torch, dtype))
        result = operation(tensor)
        assert (result.dtype, result.device) == (tensor.dtype, tensor.device)
        return list(result.double().tolist())

    def train(self, weights: list[float], inputs: list[float], target: float) -> list[float]:
        model = torch.nn.Linear(2, 1, bias=False).to(self.place)
        model.weight.data.copy_(torch.tensor([weights]))
        optimizer = hvd.DistributedOptimizer(
            torch.optim.SGD(model.parameters(), lr=LEARNING_RATE),
            named_parameters=model.named_parameters(),
        )
        hvd.broadcast_parameters(model.state_dict(), root_rank=0)
        for _ in range(STEPS):
            optimizer.zero_grad()
            ((model(torch.tensor([inputs], device=self.place)) - target) ** 2).sum().backward()
            optimizer.step()
        return list(model.weight[0].tolist())
