"""Models that Keras has quantized keep their integers, and give Keras's results."""

from functools import cache

import keras
import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
from keras import layers

import tfconv
from tests.support import assert_same, op_counts

WIDTH, WORDS = 256, 200
X = np.random.default_rng(0).normal(size=(2, 3, WIDTH)).astype(np.float32)
IDS = np.int32([[0, 199, 7], [5, 5, 120]])


def dense():
    return layers.Dense(WORDS, bias_initializer="ones")


def einsum():
    return layers.EinsumDense("btd,hde->bthe", (None, 4, WORDS // 4))


def embedding():
    return layers.Embedding(WORDS, WIDTH)


def tied():
    table = layers.ReversibleEmbedding(WORDS, WIDTH)
    return lambda ids: table(table(ids) * 8, reverse=True)


@pytest.fixture(scope="module")
def quantized(tmp_path_factory):
    return cache(lambda make, mode: exported(make, mode, tmp_path_factory.mktemp("quantized")))


def exported(make, mode, folder):
    """A saved model with one weight of WIDTH * WORDS elements, an input, and Keras's result."""
    keras.utils.set_random_seed(0)
    data = IDS if make in (embedding, tied) else X
    x = keras.Input((None, *data.shape[2:]), dtype=data.dtype.name)
    model = keras.Model(x, make()(x))
    if mode == "int4 by channel":
        model.quantize(config=keras.quantizers.Int4QuantizationConfig(block_size=-1))
    else:
        model.quantize(mode)
    model.export(folder, verbose=False)
    return folder, data, model(data).numpy()


def converted(source, opset, **keywords):
    return tfconv.convert_graph(source, opset=opset, verify=False, **keywords).model


def run(model, x, accuracy_level="1", optimized=None):
    """At level 1, the 4-bit kernel leaves the activations in float32."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", accuracy_level)
    options.log_severity_level = 3
    if optimized:
        options.optimized_model_filepath = str(optimized)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {model.graph.input[0].name: x})[0]


def bits_per_weight(model):
    return 8 * sum(len(x.raw_data) for x in model.graph.initializer) / (WIDTH * WORDS)


@pytest.mark.parametrize("opset", [11, 18, 21])
@pytest.mark.parametrize("mode", ["int8", "int4", "int4 by channel"])
@pytest.mark.parametrize("make", [dense, einsum, embedding, tied])
def test_the_weight_is_stored_once_as_integers(quantized, make, mode, opset):
    saved, x, expected = quantized(make, mode)
    model = converted(saved, opset)
    assert_same(run(model, x), expected)
    is_packed = mode != "int8" and (opset >= 21 or make is embedding)
    assert bits_per_weight(model) < (5.5 if is_packed else 9.5)


@pytest.mark.parametrize("make", [dense, einsum, tied])
def test_int8_uses_the_kernel_that_does_not_saturate(quantized, make):
    model = converted(quantized(make, "int8")[0], 18)
    (product,) = [node for node in model.graph.node if "MatMul" in node.op_type]
    (weights,) = [x for x in model.graph.initializer if x.name == product.input[1]]
    assert (product.op_type, weights.data_type) == ("MatMulInteger", onnx.TensorProto.UINT8)


@pytest.mark.parametrize(
    ("make", "mode"),
    [(dense, "int4"), (einsum, "int4 by channel"), (tied, "int4"), (dense, "ternary")],
)
def test_onnxruntime_finds_its_4_bit_kernel(quantized, make, mode, tmp_path):
    saved, x, expected = quantized(make, mode)
    actual = run(converted(saved, 21), x, "4", tmp_path / "optimized.onnx")
    assert op_counts(onnx.load(tmp_path / "optimized.onnx"))["MatMulNBits"] == 1
    assert_same(actual, expected, tolerance=1e-2)


@pytest.mark.parametrize("opset", [18, 21])
@pytest.mark.parametrize("variant", ["gptq", "scattered groups", "awq"])
def test_calibrated_weights(variant, opset):
    """As GPTQ and AWQ store them: unsigned codes, a group for each row, perhaps a row factor."""
    rng = np.random.default_rng(0)
    packed = tf.constant(rng.integers(0, 256, (WIDTH, WORDS // 2), np.uint8))
    scales = rng.uniform(0.01, 0.02, (4, WORDS)).astype(np.float32)
    zeros = rng.integers(0, 16, (4, WORDS), np.uint8)
    groups = np.arange(WIDTH) // 64
    groups = rng.permutation(groups) if variant == "scattered groups" else groups
    factors = rng.uniform(0.5, 2, (WIDTH, 1)).astype(np.float32)

    def layer(x):
        codes = tf.cast(keras.quantizers.unpack_int4(packed, WORDS, -1, "uint8"), tf.float32)
        kernel = tf.gather(scales, groups) * (codes - tf.cast(tf.gather(zeros, groups), tf.float32))
        return x @ (kernel / factors if variant == "awq" else kernel)

    model = converted(tf.function(layer).get_concrete_function(tf.TensorSpec(X.shape)), opset)
    assert_same(run(model, X), layer(X).numpy())
    assert op_counts(model)["DequantizeLinear"] == (opset >= 21)
    assert bits_per_weight(model) < (5.5 if opset >= 21 else 9.5)


def test_float8_rounds_as_keras_does(quantized):
    saved, x, expected = quantized(dense, "float8")
    assert_same(run(converted(saved, 19), x), expected)
    with pytest.raises(tfconv.UnsupportedModelError, match="--opset 19"):
        converted(saved, 18)


def test_a_cast_to_float8_overflows_to_nan():
    function = tf.function(lambda x: tf.cast(tf.cast(x, "float8_e4m3fn"), tf.float32))
    x = np.float32([0.3, -17, 448, 1e4, 1e-3])
    model = converted(function.get_concrete_function(tf.TensorSpec([5])), 19)
    np.testing.assert_array_equal(run(model, x), function(x))


def test_8_bit_weights_times_floats_stay_exact():
    codes = np.random.default_rng(0).integers(-2, 3, (WIDTH, WORDS), np.int8)
    function = tf.function(lambda x: x @ (tf.cast(codes, tf.float32) * 0.5))
    model = converted(function.get_concrete_function(tf.TensorSpec(X.shape)), 21)
    assert_same(run(model, X, "4"), function(X).numpy())
    assert bits_per_weight(model) < 5


@pytest.mark.parametrize("target", ["tensorrt-7.2", "tensorrt-10"])
@pytest.mark.parametrize("mode", ["int4", "ternary"])
def test_other_targets_get_a_form_that_they_take(quantized, target, mode):
    saved, x, expected = quantized(dense, mode)
    assert_same(run(converted(saved, "auto", target=target), x), expected)


def test_an_odd_count_of_codes_is_packed_in_a_data_file(tmp_path):
    codes = np.random.default_rng(0).integers(-8, 8, (65, 67), np.int8)
    function = tf.function(lambda x: x @ tf.cast(codes, tf.float32))
    traced = function.get_concrete_function(tf.TensorSpec([1, 65]))
    tfconv.convert_graph(traced, opset=21, verify=False).save(tmp_path / "m", external_data=True)
    (stored,) = map(onnx.numpy_helper.to_array, onnx.load(tmp_path / "m").graph.initializer)
    assert stored.dtype == ml_dtypes.int4
    assert np.array_equal(stored.astype(np.int8), codes)
