"""What the keras-3 patch promises. test_keras_3.py runs this on two ranks inside a cell.

Most cases give each rank its own data, and compare with plain Keras on the data of both.
"""

import importlib
from unittest import mock

import horovod.keras
import horovod.tensorflow as hvd_tf
import horovod.tensorflow.keras as hvd
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.optimizers import SGD, Adam, LossScaleOptimizer

FIRST = hvd.ProcessSet([0])
hvd.init(process_sets=[FIRST])
RANK, SIZE = hvd.rank(), hvd.size()
STEPS = 4
# By step, rank and feature.
X = np.random.default_rng(1).normal(size=(STEPS, SIZE, 3)).astype("float32")
Y = np.random.default_rng(2).normal(size=(STEPS, SIZE, 1)).astype("float32")
WORDS = np.array([[[0, 1, 1], [1, 2, 4]], [[3, 3, 0], [0, 2, 2]]] * 2)


@pytest.fixture(params=["horovod.tensorflow.keras", "horovod.keras"])
def api(request):
    return importlib.import_module(request.param)


@pytest.fixture
def mixed_precision():
    keras.mixed_precision.set_global_policy("mixed_float16")
    yield
    keras.mixed_precision.set_global_policy("float32")


def seeded(layers, seed, dtype="float32"):
    model = keras.Sequential([keras.Input((3,), dtype=dtype), *layers])
    random = np.random.default_rng(seed)
    model.set_weights([random.uniform(0.1, 0.6, each.shape) for each in model.get_weights()])
    return model


def dense(seed=0):
    """Both layers call their variables "kernel" and "bias"."""
    return seeded([keras.layers.Dense(3, activation="tanh"), keras.layers.Dense(1)], seed)


def embedding():
    layers = [keras.layers.Embedding(6, 2), keras.layers.Flatten(), keras.layers.Dense(1)]
    return seeded(layers, 0, "int32")


def fit(model, optimizer=None, x=X, callbacks=(), **options):
    if optimizer is not None:
        model.compile(optimizer, "mse", **options)
    model.fit(x[:, RANK], Y[:, RANK], batch_size=1, shuffle=False, verbose=0, callbacks=callbacks)
    return model


def alone(model, optimizer=None, x=X, batch_size=SIZE, callbacks=()):
    if optimizer is not None:
        model.compile(optimizer, "mse", run_eagerly=True)
    x, y = x.reshape(-1, 3), Y.reshape(-1, 1)
    model.fit(x, y, batch_size=batch_size, shuffle=False, verbose=0, callbacks=callbacks)
    return model


def flat(variables):
    return np.concatenate([np.ravel(each.numpy()) for each in variables])


def assert_same(model, expected, tolerance=1e-5):
    np.testing.assert_allclose(flat(model.weights), flat(expected.weights), atol=tolerance)


def gradients(model, step, wrap=lambda tape: tape, x=X, rank=RANK):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x[step, rank][None]) - Y[step, rank]))
    return wrap(tape).gradient(loss, model.trainable_variables)


@pytest.mark.parametrize(
    "options", [{}, {"run_eagerly": True}, {"steps_per_execution": 2}], ids=str
)
def test_fit_from_different_weights(api, options):
    optimizer = api.DistributedOptimizer(Adam(0.1, global_clipnorm=0.5))
    broadcast = api.callbacks.BroadcastGlobalVariablesCallback(1)
    model = fit(dense(RANK), optimizer, callbacks=[broadcast], **options)
    assert_same(model, alone(dense(1), Adam(0.1, global_clipnorm=0.5)))


@pytest.mark.parametrize(
    ("options", "rate"),
    [
        ({"op": hvd.Sum}, 0.05 * SIZE),
        ({"gradient_predivide_factor": 4.0}, 0.05),
        ({"groups": 2}, 0.05),
    ],
    ids=["sum", "predivide", "groups"],
)
def test_options(api, options, rate):
    model = fit(dense(), api.DistributedOptimizer(SGD(0.05), **options))
    assert_same(model, alone(dense(), SGD(rate)))


def test_compression_rounds_the_gradient_to_16_bits(api):
    variable = keras.Variable([0.0])
    optimizer = api.DistributedOptimizer(SGD(1.0), compression=hvd.Compression.fp16)
    optimizer.apply([tf.constant([1.0001 + 2 * RANK])], [variable])
    assert variable.numpy() == -2


def test_groups_of_variables_with_the_same_names(api):
    model = dense()
    groups = [[layer.kernel for layer in model.layers], [model.layers[0].bias]]
    fit(model, api.DistributedOptimizer(SGD(0.1), groups=groups))
    assert_same(model, alone(dense(), SGD(0.1)))


@pytest.mark.parametrize("options", [{}, {"sparse_as_dense": True}, {"groups": 1}], ids=str)
def test_sparse_gradients(api, options):
    assert isinstance(gradients(embedding(), 0, x=WORDS)[0], tf.IndexedSlices)
    model = fit(embedding(), api.DistributedOptimizer(SGD(0.1), **options), WORDS)
    assert_same(model, alone(embedding(), SGD(0.1), WORDS))


@pytest.mark.parametrize(("average", "eager"), [(True, False), (False, False), (True, True)])
def test_backward_passes_per_step(average, eager):
    optimizer = hvd.DistributedOptimizer(
        SGD(0.05, momentum=0.5), backward_passes_per_step=2, average_aggregated_gradients=average
    )
    model = fit(dense(), optimizer, run_eagerly=eager)
    expected = alone(dense(), SGD(0.05 if average else 0.1, momentum=0.5), batch_size=2 * SIZE)
    assert_same(model, expected)
    assert optimizer.iterations.numpy() == STEPS


def test_backward_passes_of_sparse_gradients():
    with pytest.raises(ValueError, match="sparse_as_dense"):
        fit(embedding(), hvd.DistributedOptimizer(SGD(), backward_passes_per_step=2), WORDS)
    optimizer = hvd.DistributedOptimizer(
        SGD(0.05), backward_passes_per_step=2, sparse_as_dense=True
    )
    expected = alone(embedding(), SGD(0.1), WORDS, 2 * SIZE)
    assert_same(fit(embedding(), optimizer, WORDS), expected)


def test_gradient_accumulation_of_keras():
    model = fit(dense(), hvd.DistributedOptimizer(SGD(0.1, gradient_accumulation_steps=2)))
    assert_same(model, alone(dense(), SGD(0.1), batch_size=2 * SIZE))
    with pytest.raises(ValueError, match="not both"):
        hvd.DistributedOptimizer(SGD(gradient_accumulation_steps=2), backward_passes_per_step=2)


class OwnApplyGradients(SGD):
    def apply_gradients(self, grads_and_vars):
        for gradient, variable in grads_and_vars:
            variable.assign_sub(gradient)


class DelegatesToApply(SGD):
    def apply_gradients(self, grads_and_vars):
        return super().apply_gradients(grads_and_vars)


@pytest.mark.parametrize("graph", [False, True])
@pytest.mark.parametrize(
    ("make", "method"),
    [
        (lambda: SGD(1.0), "apply_gradients"),
        (lambda: SGD(1.0), "apply"),
        (lambda: SGD(1.0), "apply to those it was built for"),
        (lambda: OwnApplyGradients(1.0), "apply_gradients"),
        (lambda: DelegatesToApply(1.0), "apply_gradients"),
        (lambda: hvd.DistributedOptimizer(SGD(1.0)), "apply_gradients"),
        (lambda: LossScaleOptimizer(SGD(1.0), initial_scale=1.0), "apply_gradients"),
        (lambda: LossScaleOptimizer(hvd.DistributedOptimizer(SGD(1.0)), 1.0), "apply"),
    ],
)
def test_a_custom_loop_reduces_exactly_once(make, method, graph):
    """A second sum would double the step."""
    variables = [keras.Variable([0.0]), tf.Variable([0.0])]
    optimizer = hvd.DistributedOptimizer(make(), op=hvd.Sum)
    if "built" in method:
        optimizer.build(variables)

    def step():
        grads = [tf.constant([RANK + 1.0]), tf.constant([10.0])]
        if method == "apply_gradients":
            optimizer.apply_gradients(zip(grads, variables, strict=True))
        else:
            optimizer.apply(grads, variables if method == "apply" else None)

    (tf.function(step) if graph else step)()
    assert flat(variables).tolist() == [-3, -20]


@pytest.mark.parametrize("passes", [1, 2])
def test_a_variable_without_a_gradient(passes):
    variables = [keras.Variable([0.0]), keras.Variable([0.0])]
    optimizer = hvd.DistributedOptimizer(SGD(1.0), backward_passes_per_step=passes)
    for _ in range(2):
        optimizer.apply([None, tf.constant([float(RANK)])], variables)
    assert flat(variables).tolist() == [0, -1]


def test_a_copy_from_its_config_reduces_too():
    first = hvd_tf.DistributedOptimizer(SGD(1.0))
    variable = keras.Variable([0.0])
    type(first).from_config(first.get_config()).apply([tf.constant([float(RANK)])], [variable])
    assert variable.numpy() == -0.5


def test_only_the_ranks_of_a_process_set_reduce():
    variable = keras.Variable([0.0])
    optimizer = hvd.DistributedOptimizer(LossScaleOptimizer(SGD(1.0), 1.0), process_set=FIRST)
    optimizer.apply([tf.constant([RANK + 1.0])], [variable])
    assert variable.numpy() == -(RANK + 1)


def test_a_schedule_of_ones_own_and_exclusions_from_weight_decay_are_kept():
    class Constant(keras.optimizers.schedules.LearningRateSchedule):
        def __call__(self, step):
            return 0.1

        def get_config(self):
            return {}

    def make():
        optimizer = SGD(Constant(), weight_decay=0.5)
        optimizer.exclude_from_weight_decay(var_names=["bias"])
        return optimizer

    assert_same(fit(dense(), hvd.DistributedOptimizer(make())), alone(dense(), make()))


@pytest.mark.parametrize("how", ["registered", "partial", "partial under a loss scale", "tape"])
def test_local_variables(how):
    model = dense()
    before, local = flat(model.weights), model.layers[1]
    each_rank = [gradients(model, 0, rank=rank) for rank in range(SIZE)]
    shared = np.mean([flat(grads[:2]) for grads in each_rank], axis=0)
    expected = np.concatenate([shared, flat(each_rank[RANK][2:]) / SIZE])
    optimizer, grads = SGD(1.0), each_rank[RANK]
    if how == "tape":
        grads = gradients(
            model, 0, lambda tape: hvd_tf.PartialDistributedGradientTape(tape, local_layers=local)
        )
    elif how == "registered":
        optimizer = hvd.DistributedOptimizer(optimizer)
        for variable in local.weights:
            optimizer.register_local_var(variable)
    else:
        optimizer = optimizer if how == "partial" else LossScaleOptimizer(optimizer, 1.0)
        optimizer = horovod.keras.PartialDistributedOptimizer(optimizer, local_layers=local)
    optimizer.apply(grads, model.trainable_variables)
    np.testing.assert_allclose(before - flat(model.weights), expected, atol=1e-5)


@pytest.mark.parametrize("outside", [False, True])
def test_mixed_precision(api, mixed_precision, outside):
    def scaled(optimizer):
        return LossScaleOptimizer(optimizer, initial_scale=64.0)

    if outside:
        optimizer = api.DistributedOptimizer(scaled(SGD(0.1)))
    else:
        optimizer = scaled(api.DistributedOptimizer(SGD(0.1)))
    assert_same(fit(dense(), optimizer), alone(dense(), scaled(SGD(0.1))), 3e-3)


@pytest.mark.parametrize("eager", [False, True])
def test_all_ranks_skip_a_step_that_overflows_on_one(mixed_precision, eager):
    """`compile` adds the LossScaleOptimizer here, and its first scale is 32768."""
    model = seeded([keras.layers.Dense(1, use_bias=False)], 0)
    before = flat(model.weights)
    model.compile(hvd.DistributedOptimizer(SGD(1.0)), "mae", run_eagerly=eager)
    model.train_on_batch(np.full((1, 3), 100.0 if RANK else 1.0), np.zeros((1, 1)))
    assert model.optimizer.dynamic_scale.numpy() == 16384
    assert flat(model.weights).tolist() == before.tolist()
    model.train_on_batch(np.full((1, 3), RANK + 1.0), np.zeros((1, 1)))
    np.testing.assert_allclose(flat(model.weights), before - 1.5, atol=1e-5)


def test_auto_chooses_no_xla_beside_a_gpu():
    plain, distributed = dense(), dense()
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    with mock.patch.object(tf.config, "list_physical_devices", return_value=[gpu]):
        distributed.compile(hvd.DistributedOptimizer(SGD(0.1)), "mse")
        plain.compile(SGD(0.1), "mse")
    assert (plain.jit_compile, distributed.jit_compile) == (True, False)


def test_xla_that_was_asked_for():
    with pytest.warns(UserWarning, match="jit_compile=False"):
        model = fit(dense(), hvd.DistributedOptimizer(SGD(0.1)), jit_compile=True)
    assert_same(model, alone(dense(), SGD(0.1)))
    grads = gradients(model, 0)
    with pytest.raises(RuntimeError, match="XLA cannot compile"):
        tf.function(lambda: model.optimizer.apply(grads), jit_compile=True)()


def test_what_cannot_work_raises():
    variable = keras.Variable([0.0])
    with pytest.raises(ValueError, match="1 gradients for 0 variables"):
        hvd.DistributedOptimizer(SGD()).apply([tf.ones(1)])
    variable.overwrite_with_gradient = True
    with pytest.raises(NotImplementedError, match="float8"):
        hvd.DistributedOptimizer(SGD()).apply([tf.ones(1)], [variable])
    with pytest.raises(ValueError, match="legacy"):
        hvd.load_model("model.keras", legacy_opts=True)
    on_jax = mock.patch.object(keras.backend, "backend", return_value="jax")
    with on_jax, pytest.raises(RuntimeError, match="KERAS_BACKEND"):
        hvd.DistributedOptimizer(SGD())


@pytest.mark.parametrize("graph", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_gradient_tape(grouped, graph):
    model, optimizer = dense(RANK), SGD(0.1)
    groups = [[layer.kernel for layer in model.layers]] if grouped else None

    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x) - y))
        tape = hvd_tf.DistributedGradientTape(tape, groups=groups)
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    hvd_tf.broadcast_variables(model.variables, 0)
    run = tf.function(step) if graph else step
    for x, y in zip(X[:, RANK, None], Y[:, RANK, None], strict=True):
        run(x, y)
    assert_same(model, alone(dense(), SGD(0.1)))


@pytest.mark.parametrize("graph", [False, True])
@pytest.mark.parametrize("inplace", [False, True])
def test_broadcast_variables_leaves_each_rank_its_seeds(inplace, graph):
    def make(seed):
        dropout = keras.layers.Dropout(0.5, seed=seed)
        return seeded([keras.layers.Dense(2), dropout, keras.layers.Dense(2)], seed)

    def broadcast():
        hvd_tf.broadcast_variables(model.variables, 1, inplace=inplace)

    model = make(RANK)
    (tf.function(broadcast) if graph else broadcast)()
    assert_same(model, make(1), 0)
    assert model.layers[1].seed_generator.state.numpy()[0] == RANK


def test_the_broadcast_callback_leaves_local_variables(api):
    model = dense(RANK)
    local = model.layers[0].weights
    callback = api.callbacks.BroadcastGlobalVariablesCallback(0, local_variables=local)
    fit(model, SGD(0.0), callbacks=[callback])
    expected = [*dense(RANK).layers[0].weights, *dense(0).layers[1].weights]
    assert flat(model.weights).tolist() == flat(expected).tolist()


def test_the_broadcast_callback_when_only_the_root_has_built_its_model():
    model = keras.Sequential([keras.layers.Dense(1)])
    if RANK == 0:
        model.build((None, 3))
    callback = hvd.callbacks.BroadcastGlobalVariablesCallback(0)
    fit(model, hvd.DistributedOptimizer(Adam(0.1)), callbacks=[callback])
    first, second = hvd_tf.allgather_object(flat(model.weights + model.optimizer.variables))
    assert first.tolist() == second.tolist()


def test_metric_average(api):
    model = dense()
    model.compile(SGD(0.0), "mse", metrics=["mae"])
    x, y = X[:, RANK], Y[:, RANK]
    callbacks = [api.callbacks.MetricAverageCallback()]
    history = model.fit(x, y, validation_data=(x, -y), callbacks=callbacks, verbose=0).history
    predicted = model(X.reshape(-1, 3)).numpy().reshape(Y.shape)
    assert history["loss"] == pytest.approx([np.mean((predicted - Y) ** 2)], rel=1e-5)
    assert history["val_mae"] == pytest.approx([np.mean(abs(predicted + Y))], rel=1e-5)


@pytest.mark.parametrize("correction", [True, False])
@pytest.mark.parametrize("kind", ["SGD", "RMSprop", "loss scale"])
def test_warm_up(api, kind, correction):
    """The gradient is always 1, and so is RMSprop's with rho=0."""
    model = seeded([keras.layers.Dense(1, use_bias=False)], 0)
    before = flat(model.weights)
    optimizer = {
        "SGD": SGD(0.8, momentum=0.5),
        "RMSprop": keras.optimizers.RMSprop(0.8, rho=0.0, momentum=0.5),
        "loss scale": LossScaleOptimizer(SGD(0.8, momentum=0.5)),
    }[kind]
    model.compile(api.DistributedOptimizer(optimizer), lambda _, predicted: predicted)
    callback = api.callbacks.LearningRateWarmupCallback(0.8, 1, momentum_correction=correction)
    logs = model.fit(np.ones((4, 3)), np.ones(4), batch_size=1, callbacks=[callback], verbose=0)
    rates = [0.5, 0.6, 0.7, 0.8]
    steps = [
        sum(0.5 ** (now - then) * rates[now if correction else then] for then in range(now + 1))
        for now in range(4)
    ]
    np.testing.assert_allclose(before - flat(model.weights), sum(steps), rtol=1e-5)
    assert logs.history["lr"] == pytest.approx([0.8])


def test_a_schedule(api):
    model = dense()
    model.compile(api.DistributedOptimizer(Adam(0.1)), "mse")
    callback = api.callbacks.LearningRateScheduleCallback(0.2, 0.5, start_epoch=1, end_epoch=3)
    logs = model.fit(X[:, RANK], Y[:, RANK], epochs=4, callbacks=[callback], verbose=0)
    assert logs.history["lr"] == pytest.approx([0.1, 0.2, 0.1, 0.1])


def test_a_momentum_that_cannot_be_corrected_raises():
    optimizer = hvd.DistributedOptimizer(Adam())
    optimizer.momentum = 0.9
    with pytest.raises(ValueError, match="momentum_correction=False"):
        fit(dense(), optimizer, callbacks=[hvd.callbacks.LearningRateWarmupCallback(0.1)])


@keras.saving.register_keras_serializable("cases")
class Registered(Adam):
    pass


class Unregistered(Adam):
    pass


@pytest.mark.parametrize("kind", [Adam, Registered, Unregistered])
def test_training_goes_on_from_a_saved_model(api, kind, tmp_path):
    path = str(tmp_path / "model.keras")
    fit(dense(), api.DistributedOptimizer(kind(0.1))).save(path)
    custom = [kind] if kind is Unregistered else []
    model = fit(api.load_model(path, custom_optimizers=custom))
    assert_same(model, alone(alone(dense(), Adam(0.1))))
    plain = keras.models.load_model(path, {each.__name__: each for each in custom})
    assert type(plain.optimizer) is kind


def test_only_the_root_loads_the_saved_model(tmp_path):
    """Its layers then have other names than those of the other rank."""
    path = str(tmp_path / "model.keras")
    alone(dense(), Adam(0.1)).save(path)
    model = dense(5)
    model.compile(hvd.DistributedOptimizer(Adam(0.1)), "mse", run_eagerly=True)
    if RANK == 0:
        model = hvd.load_model(path)
    model.run_eagerly = False
    fit(model, callbacks=[hvd.callbacks.BroadcastGlobalVariablesCallback(0)])
    assert_same(model, alone(alone(dense(), Adam(0.1))))


def test_a_saved_model_with_mixed_precision(mixed_precision, tmp_path):
    path = str(tmp_path / "model.keras")
    optimizer = hvd.DistributedOptimizer(LossScaleOptimizer(SGD(0.1, momentum=0.5), 64.0))
    model = fit(dense(), optimizer)
    model.save(path)
    assert_same(fit(hvd.load_model(path)), fit(model))


def test_elastic_state(api):
    def values():
        return flat(model.weights + optimizer.variables).tolist()

    model, optimizer = dense(RANK), api.DistributedOptimizer(LossScaleOptimizer(Adam(0.1)))
    model.compile(optimizer, "mse")
    state = api.elastic.KerasState(model, epoch=RANK)
    state.sync()
    assert_same(model, dense(0), 0)
    synced = values()
    fit(model)
    state.restore()
    assert (values(), state.epoch) == (synced, 0)

    callbacks = [
        api.elastic.UpdateEpochStateCallback(state),
        api.elastic.CommitStateCallback(state),
    ]
    fit(model, callbacks=callbacks)
    committed = values()
    fit(model)
    state.restore()
    assert (values(), state.epoch) == (committed, 1)
    assert_same(model, alone(dense(), Adam(0.1)))


def test_an_elastic_sync_drops_unfinished_passes():
    model = dense()
    model.compile(hvd.DistributedOptimizer(SGD(0.05), backward_passes_per_step=2), "mse")
    state = hvd.elastic.KerasState(model)
    model.train_on_batch(X[0], Y[0])
    state.sync()
    assert_same(fit(model), alone(dense(), SGD(0.1), batch_size=2 * SIZE))


def test_sync_batch_normalization():
    def make(normalization):
        return seeded([keras.layers.Dense(3), normalization, keras.layers.Dense(1)], 0)

    model = fit(make(hvd_tf.SyncBatchNormalization()), hvd.DistributedOptimizer(SGD(0.01)))
    assert_same(model, alone(make(keras.layers.BatchNormalization()), SGD(0.01)), 1e-3)
