from __future__ import annotations

from typing import Any, Callable

import horovod
import horovod.tensorflow as hvd
import pytest
import tensorflow as tf

from hvd_ci.guest.suites.collectives import (
    LEARNING_RATE,
    STEPS,
    CollectivesWithAdasum,
    Rows,
    first_weights,
)
from hvd_ci.guest.suites.world import ON_GPU, device, own_gpu, release  # noqa: F401 (device is a fixture)

EAGER = tf.executing_eagerly()
PLACE = "/gpu:0" if ON_GPU else "/cpu:0"
v1 = tf.compat.v1


class TestTensorFlow(CollectivesWithAdasum):
    hvd = hvd
    config = v1.ConfigProto(allow_soft_placement=True)

    @classmethod
    def setup_class(cls) -> None:
        hvd.init()
        if ON_GPU:
            gpus = tf.config.experimental.list_physical_devices("GPU")
            index = own_gpu(hvd, "tensorflow", len(gpus))
            tf.config.experimental.set_visible_devices(gpus[index], "GPU")
            tf.config.experimental.set_memory_growth(gpus[index], True)
            cls.config.gpu_options.visible_device_list = str(index)
            cls.config.gpu_options.allow_growth = True
        if not EAGER:
            v1.keras.backend.set_session(v1.Session(config=cls.config))

    def apply(self, operation: Callable[[Any], Any], rows: Rows, dtype: str) -> Rows:
        def compute() -> Any:
            with tf.device(PLACE):
                return operation(tf.cast(tf.constant(rows, tf.float64), dtype))

        if EAGER:
            values = compute().numpy()
        else:
            with tf.Graph().as_default(), v1.Session(config=self.config) as session:
                values = session.run(compute())
        assert values.dtype.name == dtype
        return list(values.tolist())

    def train(self, weights: list[float], inputs: list[float], target: float) -> list[float]:
        with tf.Graph().as_default(), tf.device(PLACE), v1.Session(config=self.config) as session:
            weight = tf.Variable(weights)
            optimizer = hvd.DistributedOptimizer(v1.train.GradientDescentOptimizer(LEARNING_RATE))
            step = optimizer.minimize(_loss(weight, inputs, target), var_list=[weight])
            session.run(weight.initializer)
            session.run(weight.assign(hvd.broadcast(weight.read_value(), 0)))
            for _ in range(STEPS):
                session.run(step)
            return list(session.run(weight).tolist())

    if EAGER:

        def test_distributed_gradient_tape(self) -> None:
            with tf.device(PLACE):
                self.assert_trained(_train_with_tape)

    def test_keras_fit(self) -> None:
        if hasattr(tf.keras, "ops"):
            pytest.skip("Horovod's Keras optimizer does not support Keras 3")
        self.assert_trained(lambda _, inputs, target: _train_with_keras(inputs, target))


def _loss(weight: Any, inputs: list[float], target: float) -> Any:
    return tf.square(tf.reduce_sum(weight * inputs) - target)


def _train_with_tape(weights: list[float], inputs: list[float], target: float) -> list[float]:
    weight = tf.Variable(weights)
    hvd.broadcast_variables([weight], root_rank=0)
    for _ in range(STEPS):
        with tf.GradientTape() as tape:
            loss = _loss(weight, inputs, target)
        (gradient,) = hvd.DistributedGradientTape(tape).gradient(loss, [weight])
        weight.assign_sub(LEARNING_RATE * gradient)
    return list(weight.numpy().tolist())


def _train_with_keras(inputs: list[float], target: float) -> list[float]:
    import horovod.tensorflow.keras as hvd_keras
    import numpy as np

    model = tf.keras.Sequential([tf.keras.layers.Dense(1, use_bias=False, input_shape=(2,))])
    # Horovod's callback broadcasts only after the first step, so all ranks must start alike.
    model.set_weights([np.array([first_weights(0)]).T])
    optimizers = tf.keras.optimizers
    if release(horovod.__version__) < (0, 28) and release(tf.__version__) >= (2, 11):
        optimizers = optimizers.legacy
    # Before 2.2, Keras's newer training loop does not ask the optimizer for its gradients.
    old_loop = {"experimental_run_tf_function": False} if release(tf.__version__) < (2, 2) else {}
    model.compile(hvd_keras.DistributedOptimizer(optimizers.SGD(LEARNING_RATE)), "mse", **old_loop)
    callbacks = [hvd_keras.callbacks.BroadcastGlobalVariablesCallback(0)]
    model.fit(np.array([inputs]), np.array([target]), epochs=STEPS, callbacks=callbacks, verbose=0)
    return list(model.get_weights()[0][:, 0].tolist())
