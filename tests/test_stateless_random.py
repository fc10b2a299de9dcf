"""Stateless random ops give TensorFlow's own numbers for a seed."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfconv
from tests.support import assert_same, check, fed, floats, graph, op_counts, raw, run_onnx

SEED = fed([2**40 + 1, -7], np.int64)
FLOATS = [tf.bfloat16, tf.float16, tf.float32, tf.float64]


def widened(x):
    return tf.cast(x, tf.float32) if x.dtype == tf.bfloat16 else x


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
def test_uniform_floats_are_equal_bit_for_bit(dtype):
    def draw(seed, shape):
        return widened(tf.random.stateless_uniform(shape, seed, dtype=dtype))

    graph("", draw, SEED, fed([7, 3])).but(tolerance=1e-300).check(13, 18)


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.name)
def test_normal_draws(dtype):
    def draw(seed, shape):
        forms = raw.StatelessRandomNormal, raw.StatelessTruncatedNormal
        return [widened(form(shape=shape, seed=seed, dtype=dtype)) for form in forms]

    check(draw, SEED, fed([33, 31]))


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64], ids=lambda dtype: dtype.name)
def test_integers_in_any_span(dtype):
    def draw(seed):
        spans = [(-3, 4), (dtype.min, dtype.max), (-5, dtype.max), (None, None)]
        return [tf.random.stateless_uniform([9], seed, *span, dtype) for span in spans]

    check(draw, SEED, opsets=(9, 18))


@pytest.mark.parametrize("algorithm", ["auto_select", "philox"])
def test_split_and_fold_in(algorithm):
    def derive(seed, data):
        return tf.random.split(seed, 3, algorithm), tf.random.fold_in(seed, data, algorithm)

    check(derive, fed([-1, 2]), fed(5), opsets=(13, 18))


@pytest.mark.parametrize("shape", [[], [0], [2, 0], [1]])
def test_scalars_and_empty_shapes(shape):
    def draw(seed, shape):
        forms = raw.StatelessRandomUniform, raw.StatelessRandomNormal, raw.StatelessTruncatedNormal
        return [form(shape=shape, seed=seed) for form in forms]

    check(draw, SEED, fed(shape, np.int32), opsets=(13, 18))


def test_a_constant_seed_folds():
    def noisy(x):
        first, second = tf.unstack(tf.random.split([1, 2]))
        noise = tf.random.stateless_truncated_normal([4, 5], first)
        return x + tf.random.experimental.stateless_shuffle(noise, second)

    assert op_counts(check(noisy, floats(4, 5), opsets=(1, 13))) == {"Add": 1}


def test_a_large_draw_from_a_constant_seed_stays_a_small_file():
    model = check(lambda: tf.random.stateless_uniform([200_000], [1, 2]))
    assert model.ByteSize() < 50_000


def test_stateless_dropout():
    def drop(x, seed):
        return tf.nn.experimental.stateless_dropout(x, 0.4, seed)

    check(drop, floats(5, 7).open(), SEED)


def test_keras_layer_draws_from_its_seed_generator():
    x = keras.Input((6,), name="x")
    layer = keras.layers.Dropout(0.5, seed=3)

    def serve(x):
        return layer(x, training=True)

    function = tf.function(serve, input_signature=[tf.TensorSpec(x.shape, name="x")])
    model = tfconv.convert_graph(function, verify=False, expose_state=False).model
    ones = np.ones((4, 6), np.float32)
    (actual,) = run_onnx(model, {"x": ones}).values()
    assert_same(actual, function(ones).numpy())


def refusal(body, **options):
    function = tf.function(body, input_signature=[tf.TensorSpec([2], tf.int32, name="seed")])
    with pytest.raises(tfconv.UnsupportedModelError) as caught:
        tfconv.convert_graph(function, verify=False, **options)
    return str(caught.value)


def test_threefry_is_refused():
    assert "other than Philox" in refusal(
        lambda seed: tf.random.stateless_uniform([3], seed, alg="threefry")
    )


def test_xla_stream_is_refused():
    compiled = tf.function(lambda seed: tf.random.stateless_normal([3], seed), jit_compile=True)
    assert "without jit_compile" in refusal(lambda seed: compiled(seed) + 1)


@pytest.mark.parametrize("target", ["tensorrt-7.2", "tensorrt-10"])
def test_a_target_without_unsigned_integers_is_refused(target):
    assert target in refusal(lambda seed: tf.random.stateless_uniform([3], seed), target=target)
