from __future__ import annotations

from typing import Any, Callable

import horovod.mxnet as hvd
import mxnet as mx

from hvd_ci.guest.suites.collectives import LEARNING_RATE, STEPS, Collectives, Rows
from hvd_ci.guest.suites.fusion import Fusion
from hvd_ci.guest.suites.world import ON_GPU, device, own_gpu  # noqa: F401 (device is a fixture)


class TestMXNet(Collectives, Fusion):
    hvd = hvd
    place = mx.cpu()

    @classmethod
    def setup_class(cls) -> None:
        hvd.init()
        if ON_GPU:
            cls.place = mx.gpu(own_gpu(hvd, "mxnet", mx.context.num_gpus()))

    def apply(self, operation: Callable[[Any], Any], rows: Rows, dtype: str) -> Rows:
        return self._values(operation(mx.nd.array(rows, ctx=self.place, dtype=dtype)), dtype)

    def apply_to_many(self, operation: Callable[[Any], Any], vectors: Rows, dtype: str) -> Rows:
        tensors = [mx.nd.array(vector, ctx=self.place, dtype=dtype) for vector in vectors]
        return [self._values(result, dtype) for result in operation(tensors)]

    def _values(self, tensor: Any, dtype: str) -> list[Any]:
        values = tensor.asnumpy()
        assert (values.dtype.name, tensor.context) == (dtype, self.place)
        return list(values.tolist())

    def allreduce(self, tensor: Any, reduction: str) -> Any:
        if hasattr(hvd, reduction):
            return super().allreduce(tensor, reduction)
        return hvd.allreduce(tensor, average=reduction == "Average")

    def train(self, weights: list[float], inputs: list[float], target: float) -> list[float]:
        weight = mx.nd.array(weights, ctx=self.place)
        hvd.broadcast_parameters({"weight": weight}, root_rank=0)
        weight.attach_grad()
        optimizer = hvd.DistributedOptimizer(mx.optimizer.SGD(learning_rate=LEARNING_RATE))
        state = optimizer.create_state(0, weight)
        for _ in range(STEPS):
            with mx.autograd.record():
                loss = self._loss(weight, inputs, target)
            loss.backward()
            optimizer.update(0, weight, weight.grad, state)
        return list(weight.asnumpy().tolist())

    def test_distributed_trainer(self) -> None:
        self.assert_trained(self._train_with_gluon)

    def _train_with_gluon(
        self, weights: list[float], inputs: list[float], target: float
    ) -> list[float]:
        parameters = mx.gluon.ParameterDict()
        weight = parameters.get("gluon_weight", shape=(2,))
        parameters.initialize(ctx=self.place)
        weight.set_data(mx.nd.array(weights))
        hvd.broadcast_parameters(parameters, root_rank=0)
        trainer = hvd.DistributedTrainer(parameters, "sgd", {"learning_rate": LEARNING_RATE})
        for _ in range(STEPS):
            with mx.autograd.record():
                loss = self._loss(weight.data(), inputs, target)
            loss.backward()
            trainer.step(1)
        return list(weight.data().asnumpy().tolist())

    def _loss(self, weight: Any, inputs: list[float], target: float) -> Any:
        return ((weight * mx.nd.array(inputs, ctx=self.place)).sum() - target).square()
