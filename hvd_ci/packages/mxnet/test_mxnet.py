from __future__ import annotations

from typing import Any

import horovod.mxnet as hvd
import mxnet as mx

from hvd_ci.guest.suites.collectives import LEARNING_RATE, STEPS, Collectives, Tensors
from hvd_ci.guest.suites.fusion import Fusion
from hvd_ci.guest.suites.world import device  # noqa: F401 (a fixture)


class TestMXNet(Collectives, Fusion):
    hvd = hvd

    @classmethod
    def setup_class(cls) -> None:
        hvd.init()
        cls.tensors = Tensors("mxnet", hvd)

    def train(self, weights: list[float], inputs: list[float], target: float) -> list[float]:
        weight = self.tensors.make(weights)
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
        initial = self.tensors.make(weights)
        parameters.initialize(ctx=initial.context)
        weight.set_data(initial)
        hvd.broadcast_parameters(parameters, root_rank=0)
        trainer = hvd.DistributedTrainer(parameters, "sgd", {"learning_rate": LEARNING_RATE})
        for _ in range(STEPS):
            with mx.autograd.record():
                loss = self._loss(weight.data(), inputs, target)
            loss.backward()
            trainer.step(1)
        return list(weight.data().asnumpy().tolist())

    def _loss(self, weight: Any, inputs: list[float], target: float) -> Any:
        return ((weight * self.tensors.make(inputs)).sum() - target).square()
