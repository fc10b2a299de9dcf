"""--float16. onnx's reference evaluator rounds every tensor, as a GPU does and a CPU does not."""

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
from onnx.reference import ReferenceEvaluator

import tfconv
from tests.support import assert_same, run_onnx
from tfconv.cli import main

RNG = np.random.default_rng(0)
HALF, FULL = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT


def normal(*shape, scale=1.0):
    return RNG.normal(0, scale, shape).astype(np.float32)


TABLE, SQUARE, OTHER = normal(100, 80), normal(80, 80, scale=0.1), normal(80, 80, scale=0.1)


def converted(function, *arrays, **keywords):
    specs = [tf.TensorSpec(x.shape, x.dtype, f"x{i}") for i, x in enumerate(arrays)]
    traced = tf.function(function).get_concrete_function(*specs)
    return tfconv.convert_graph(traced, float16=True, **{"verify": False, **keywords})


def checked(function, *arrays, tolerance=1e-2, **keywords):
    """The model, once it has given TensorFlow's result with and without true float16."""
    model = converted(function, *arrays, **keywords).model
    feed = {value.name: x for value, x in zip(model.graph.input, arrays, strict=True)}
    expected = function(*map(tf.constant, arrays)).numpy()
    for actual in (*run_onnx(model, feed).values(), *ReferenceEvaluator(model).run(None, feed)):
        assert_same(actual, expected, tolerance=tolerance)
    return model


def dtypes(model, op):
    """The result's dtype of each node of that op."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    known = {x.name: x.type.tensor_type.elem_type for x in (*graph.value_info, *graph.output)}
    return [known[node.output[0]] for node in graph.node if node.op_type == op]


def weight_dtypes(model):
    return [x.data_type for x in model.graph.initializer if np.prod(x.dims) > 4096]


def test_a_transformer_keeps_its_mask_norm_and_residual_sum_in_float32():
    def layer(ids, mask):
        x = tf.gather(TABLE, ids)
        scores = tf.matmul(x @ SQUARE, x, transpose_b=True) / 9 + (1 - mask[:, None]) * -1e9
        x += tf.nn.softmax(scores) @ x @ OTHER
        x *= tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-12)
        return tf.matmul(x, tf.constant(TABLE), transpose_b=True)

    model = checked(layer, np.int32([[1, 7, 99], [4, 0, 0]]), np.float32([[1, 1, 0], [0, 0, 0]]))
    assert set(dtypes(model, "MatMul")) == set(weight_dtypes(model)) == {HALF}
    assert set(dtypes(model, "Softmax") + dtypes(model, "ReduceMean") + dtypes(model, "Add")) == {
        FULL
    }


def test_a_convolutional_network_is_cast_only_at_its_ends():
    first, second = normal(3, 3, 3, 8, scale=0.2), normal(3, 3, 8, 8, scale=0.1)

    def network(x):
        x = tf.nn.max_pool2d(tf.nn.relu6(tf.nn.conv2d(x, first, 1, "SAME")), 2, 2, "VALID")
        return tf.nn.relu(x + tf.nn.conv2d(x, second, 1, "SAME"))

    assert dtypes(checked(network, normal(1, 6, 6, 3)), "Cast") == [HALF, FULL]


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: x @ (SQUARE * 1e7), normal(2, 80)),
        (lambda x: x @ (SQUARE * 1e-8), normal(2, 80)),
        (lambda x: tf.exp(x) @ SQUARE, normal(2, 80, scale=8)),
        (lambda x: tf.cast(x, tf.float32) @ SQUARE, np.int32([np.arange(80) * 1000])),
        (lambda x: tf.sin(x @ SQUARE), normal(2, 80, scale=3000)),
        (lambda x: tf.gather(np.arange(5000, dtype="f"), x) - 4990, np.int32([4991, 4999])),
    ],
    ids=["huge weights", "tiny weights", "powers", "counts", "angles", "ids"],
)
def test_what_float16_cannot_hold_stays_float32(function, x):
    checked(function, x, tolerance=3e-3)


def test_a_spectrum_keeps_its_quiet_frequencies():
    tone = np.sin(np.arange(400) * 2 * np.pi / 8, dtype=np.float32)[None]
    checked(lambda x: tf.abs(tf.signal.rfft(x)), tone, tolerance=1e-5, opset=13)


def test_a_measured_overflow_stays_float32_with_weights_in_float16():
    def network(x):
        large = tf.nn.relu(x @ (SQUARE * 200)) @ (OTHER * 4000)
        return tf.nn.l2_normalize(large, -1) @ TABLE.T

    x = normal(2, 80)
    model = checked(network, x, verify=True, verify_data={"x0": x})
    assert dtypes(model, "MatMul") == [HALF, FULL, HALF]
    assert weight_dtypes(model) == [HALF] * 3


def test_ranges_that_were_not_measured_get_a_note():
    (note,) = converted(lambda x: x @ SQUARE, normal(2, 80)).notes
    assert note == "No activation was checked against float16's range: verification is off."


def test_a_loop_keeps_its_state_in_float32():
    def repeated(x):
        start = tf.nn.relu(x @ OTHER)
        step = lambda i, y: (i + 1, tf.tanh(y @ SQUARE) + start)  # noqa: E731
        return tf.while_loop(lambda i, y: i < 3, step, (0, start))[1]

    x = normal(2, 80)
    model = converted(repeated, x).model
    (actual,) = run_onnx(model, {model.graph.input[0].name: x}).values()
    assert_same(actual, repeated(tf.constant(x)).numpy(), tolerance=1e-2)
    assert weight_dtypes(model) == [HALF] * 2


def test_it_is_verified_with_the_tolerance_of_float16(tmp_path, capsys):
    keras.utils.set_random_seed(0)
    stack = [keras.layers.LSTM(80), keras.layers.Dense(80, "gelu"), keras.layers.Dense(5)]
    keras.Sequential([keras.Input((None, 16)), *stack]).export(tmp_path / "m", verbose=False)
    paths = [str(tmp_path / "m"), str(tmp_path / "m.onnx")]
    assert main([paths[0], "-o", paths[1], "--float16", "--require-verified"]) == 0
    assert set(weight_dtypes(onnx.load(paths[1]))) == {HALF}
    assert main(["verify", *paths, "--float16"]) == 0
    assert main(["verify", *paths]) == 3
