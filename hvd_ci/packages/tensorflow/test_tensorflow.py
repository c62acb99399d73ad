from __future__ import annotations

from contextlib import ExitStack
from typing import Any, Callable

import horovod
import horovod.tensorflow as hvd
import numpy as np
import pytest
import tensorflow as tf

from hvd_ci.guest.suites.collectives import (
    LEARNING_RATE,
    STEPS,
    CollectivesWithAdasum,
    Rows,
    Tensors,
    example,
    first_weights,
)
from hvd_ci.guest.suites.world import (
    ON_GPU,
    RANKS,
    device,  # noqa: F401 (a fixture)
    release,
)

EAGER = tf.executing_eagerly()
PLACE = "/gpu:0" if ON_GPU else "/cpu:0"
KERAS_3 = hasattr(tf.keras, "ops")
# A GPU may multiply matrices with a 10-bit mantissa.
TOLERANCE = 1e-2 if ON_GPU else 1e-5
v1 = tf.compat.v1


class TestTensorFlow(CollectivesWithAdasum):
    hvd = hvd
    config = v1.ConfigProto(allow_soft_placement=True)

    @classmethod
    def setup_class(cls) -> None:
        hvd.init()
        cls.tensors = Tensors("tensorflow", hvd)
        if ON_GPU:
            cls.config.gpu_options.visible_device_list = str(cls.tensors.gpu)
            cls.config.gpu_options.allow_growth = True
        if not EAGER:
            v1.keras.backend.set_session(v1.Session(config=cls.config))

    def apply(self, operation: Callable[[Any], Any], rows: Rows, dtype: str) -> Rows:
        """Run the operation in a device scope, and without eager mode in a graph of its own."""
        with ExitStack() as scopes:
            if not EAGER:
                scopes.enter_context(tf.Graph().as_default())
                scopes.enter_context(v1.Session(config=self.config))
            with tf.device(PLACE):
                result = operation(self.tensors.make(rows, dtype))
            # The device is not checked: TensorFlow may run an operation on the CPU.
            assert self.tensors.adapter.dtype_of(tf, result) == dtype
            return self.tensors.adapter.to_list(tf, result)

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

        def test_distributed_gradient_tape_with_keras_variables(self) -> None:
            self.assert_trained(_train_model_with_tape)

    def test_keras_fit(self) -> None:
        """Ranks with their own data and first weights must together act as one process."""
        import horovod.tensorflow.keras as hvd_keras

        # Horovod before 0.28 takes only the legacy optimizers of Keras 2.11 and later.
        sgd = _optimizers(legacy=release(horovod.__version__) < (0, 28)).SGD
        model = _model(first_weights(hvd.rank()))
        _compile(model, hvd_keras.DistributedOptimizer(sgd(LEARNING_RATE)))
        # The callback may wait until after the first step, which these inputs leave without effect.
        examples = [([0.0, 0.0], 0.0), *[example(hvd.rank())] * STEPS]
        _fit(model, examples, callbacks=[hvd_keras.callbacks.BroadcastGlobalVariablesCallback(0)])
        self.assert_trained(lambda *_: _weights(model))

        alone = _model(first_weights(0))
        _compile(alone, sgd(LEARNING_RATE))
        _fit(alone, [example(rank) for rank in range(RANKS)], batch_size=RANKS, epochs=STEPS)
        assert _weights(model) == pytest.approx(_weights(alone), abs=TOLERANCE)

    def test_keras_metric_average(self) -> None:
        import horovod.tensorflow.keras as hvd_keras

        model = _model(first_weights(0))
        _compile(model, tf.keras.optimizers.SGD(0.0), metrics=["mae"])
        seen: dict[str, float] = {}
        # In TensorFlow 2.3 and 2.4, the history that `fit` returns has other logs than a callback.
        record = tf.keras.callbacks.LambdaCallback(on_epoch_end=lambda _, logs: seen.update(logs))
        average = hvd_keras.callbacks.MetricAverageCallback()
        _fit(model, [example(hvd.rank())], callbacks=[average, record])
        errors = np.array([np.dot(first_weights(0), x) - y for x, y in map(example, range(RANKS))])
        averaged = [seen["loss"], seen.get("mae", seen.get("mean_absolute_error"))]
        assert averaged == pytest.approx([np.mean(errors**2), np.mean(abs(errors))], rel=TOLERANCE)

    def test_keras_learning_rate_callbacks(self) -> None:
        """Train for an epoch of warm-up and two on a schedule, of two steps each, with momentum."""
        import horovod.tensorflow.keras as hvd_keras

        momentum = 0.5
        # Horovod cannot correct the momentum of the optimizers that came with Keras 2.11.
        sgd = _optimizers(legacy=True).SGD(LEARNING_RATE, momentum=momentum)
        model = _model(first_weights(0))
        _compile(model, hvd_keras.DistributedOptimizer(sgd))
        logged: list[float] = []
        callbacks = [
            hvd_keras.callbacks.LearningRateWarmupCallback(
                initial_lr=LEARNING_RATE, warmup_epochs=1, steps_per_epoch=2
            ),
            hvd_keras.callbacks.LearningRateScheduleCallback(
                initial_lr=LEARNING_RATE, multiplier=lambda epoch: 0.5**epoch, start_epoch=1
            ),
            tf.keras.callbacks.LambdaCallback(
                on_epoch_end=lambda _, logs: logged.append(float(logs["lr"]))
            ),
        ]
        _fit(model, [example(hvd.rank())] * 2, epochs=3, callbacks=callbacks)

        halfway = (1 / RANKS + 1) / 2
        rates = [LEARNING_RATE * each for each in (halfway, 1, 0.5, 0.5, 0.25, 0.25)]
        assert logged == pytest.approx(rates[1::2], rel=1e-5)
        # With the correction, the present rate applies to all the gradients that momentum holds.
        inputs, targets = map(np.array, zip(*map(example, range(RANKS))))
        weights, velocity = np.array(first_weights(0)), np.zeros(2)
        for rate in rates:
            velocity = momentum * velocity + 2 * (inputs @ weights - targets) @ inputs / RANKS
            weights = weights - rate * velocity
        assert _weights(model) == pytest.approx(weights.tolist(), abs=TOLERANCE)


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


def _train_model_with_tape(weights: list[float], inputs: list[float], target: float) -> list[float]:
    model = _model(weights)
    hvd.broadcast_variables(model.variables, root_rank=0)
    for _ in range(STEPS):
        with tf.GradientTape() as tape:
            loss = tf.square(model(tf.constant([inputs])) - target)
        (gradient,) = hvd.DistributedGradientTape(tape).gradient(loss, model.trainable_variables)
        model.trainable_variables[0].assign_sub(LEARNING_RATE * gradient)
    return _weights(model)


def _model(weights: list[float]) -> Any:
    inputs = tf.keras.Input((2,))
    model = tf.keras.Model(inputs, tf.keras.layers.Dense(1, use_bias=False)(inputs))
    model.set_weights([np.array([weights]).T])
    return model


def _weights(model: Any) -> list[float]:
    return list(model.get_weights()[0][:, 0].tolist())


def _optimizers(legacy: bool) -> Any:
    has_two_kinds = release(tf.__version__) >= (2, 11) and not KERAS_3
    return tf.keras.optimizers.legacy if legacy and has_two_kinds else tf.keras.optimizers


def _compile(model: Any, optimizer: Any, **options: Any) -> None:
    # Before 2.2, Keras's newer training loop does not ask the optimizer for its gradients.
    old_loop = {"experimental_run_tf_function": False} if release(tf.__version__) < (2, 2) else {}
    model.compile(optimizer, "mse", **options, **old_loop)


def _fit(
    model: Any, examples: list[tuple[list[float], float]], batch_size: int = 1, **options: Any
) -> None:
    inputs, targets = (np.array(each, "float32") for each in zip(*examples))
    model.fit(inputs, targets[:, None], batch_size=batch_size, shuffle=False, verbose=0, **options)
