"""Convolutional networks keep Transposes only at their edges."""

import numpy as np
import pytest
import tensorflow as tf

import tfconv
from tests.optimizer.harness import optimized
from tests.support import assert_same, check, floats, graph, op_counts, run_onnx, weights
from tfconv.ir import DType

TO_FIRST, TO_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


def conv(x, width=4, size=3, padding="SAME", **options):
    kernel = weights(*[size] * (x.shape.rank - 2), x.shape[-1], width)
    return tf.nn.convolution(x, kernel, padding=padding, **options) + weights(width)


def squeeze_and_excite(x):
    pooled = tf.reshape(tf.reduce_mean(x, [1, 2]), [-1, 1, 1, 4])
    return x * tf.sigmoid(conv(tf.nn.relu(conv(pooled, 2, 1)), 4, 1))


def dense_excite(x):
    return x * tf.sigmoid(tf.reduce_mean(x, [1, 2]) @ weights(4, 4))[:, None, None]


def shuffle_channels(x):
    groups = tf.reshape(x, tf.concat([tf.shape(x)[:3], [2, 2]], 0))
    return tf.reshape(tf.transpose(groups, [0, 1, 2, 4, 3]), tf.shape(x))


BLOCKS = {
    "residual": lambda x: tf.nn.relu(x + conv(x)),
    "swish": lambda x: x * tf.sigmoid(x),
    "squeeze and excite": squeeze_and_excite,
    "dense excite": dense_excite,
    "mirror pad": lambda x: tf.pad(x, [[0, 0], [1, 2], [2, 1], [0, 0]], "REFLECT"),
    "resize": lambda x: tf.image.resize(x, 2 * tf.shape(x)[1:3]),
    "repeat": lambda x: tf.repeat(tf.repeat(x, 2, 1), 3, 2),
    "concat": lambda x: tf.concat([x, conv(x)], -1),
    "split": lambda x: tf.multiply(*tf.split(x, 2, -1)),
    "crop": lambda x: x[:, 1:-1, ::2, :3],
    "channel sum": lambda x: x * tf.reduce_sum(x, -1, keepdims=True),
    "softmax": tf.nn.softmax,
    "pool": lambda x: tf.nn.max_pool(x, 2, 2, "SAME"),
}


@pytest.mark.parametrize("block", BLOCKS)
def test_no_transpose_between_convolutions(block):
    model = check(lambda x: conv(BLOCKS[block](conv(x))), floats(2, 6, 5, 3).open(0, 1, 2))
    assert op_counts(model)["Transpose"] == 2


def test_a_channel_shuffle_keeps_only_its_own_transpose():
    model = check(lambda x: conv(shuffle_channels(conv(x))), floats(2, 6, 5, 3).open(0))
    assert op_counts(model)["Transpose"] == 3


def test_volumes():
    model = check(lambda x: conv(BLOCKS["residual"](conv(x))), floats(1, 4, 3, 5, 2).open(0, 1))
    assert op_counts(model) == {"Conv": 3, "Transpose": 2, "Add": 1, "Relu": 1}


def test_a_stack_of_causal_convolutions_is_one_image_throughout():
    def network(x):
        x = conv(x)
        for rate in (1, 2):
            padded = tf.pad(x, [[0, 0], [2 * rate, 0], [0, 0]])
            x += tf.nn.relu(conv(padded, padding="VALID", dilations=rate))
        return conv(x)

    counts = op_counts(check(network, floats(2, 9, 3).open(0, 1)))
    assert counts == {"Conv": 4, "Add": 2, "Relu": 2, "Transpose": 2, "Squeeze": 1, "Unsqueeze": 1}


def test_a_dense_layer_takes_the_last_transpose_into_its_weights():
    def network(x):
        return tf.reshape(tf.nn.relu(conv(x)), [-1, 120]) @ weights(120, 7) + weights(7)

    counts = op_counts(check(network, floats(2, 6, 5, 3).open(0)))
    assert counts == {"Transpose": 1, "Conv": 1, "Relu": 1, "Reshape": 1, "Gemm": 1}


def test_inside_a_branch():
    def network(x):
        return tf.cond(x[0, 0, 0, 0] > -9, lambda: conv(tf.tanh(conv(x))), lambda: x)

    assert op_counts(check(network, floats(2, 6, 5, 4)))["Transpose"] == 2


def test_none_at_all_with_channels_first_edges():
    def network(x):
        padded = tf.pad(x * weights(3) + 1, [[0, 0], [1, 1], [1, 1], [0, 0]])
        return tf.nn.softmax(squeeze_and_excite(conv(padded, padding="VALID")))

    definition, feed, expected = graph("", network, floats(2, 6, 5, 3).open(0, 1, 2)).build()
    names = {"inputs": ["x0:0"], "outputs": ["y0:0"]}
    edges = {f"{side}_as_nchw": name for side, name in names.items()}
    model = tfconv.convert_graph(definition, verify=False, **names, **edges).model
    actual = run_onnx(model, {"x0:0": feed["x0:0"].transpose(TO_FIRST)})
    assert_same(actual["y0:0"].transpose(TO_LAST), expected["y0:0"])
    assert not {"Pad", "Transpose"} & op_counts(model).keys()


def test_transposes_end_up_on_the_integer_side():
    def requantized(b, x):
        scale, zero = b.const([0.5, 0.25, 0.125]), b.const([0, 1, 2], DType.INT8)
        return b.DequantizeLinear(b.QuantizeLinear(x, scale, zero, axis=3), scale, zero, axis=3)

    def layer(b, x, shift):
        stored = b.const(np.arange(27).reshape(3, 1, 3, 3) - shift, DType.INT8)
        kernel = b.DequantizeLinear(stored, b.const([0.5, 0.25, 1.0]), axis=0)
        y = b.Conv(b.Transpose(x, perm=TO_FIRST), b.Transpose(kernel, perm=TO_FIRST))
        return requantized(b, b.Transpose(y, perm=TO_LAST))

    ops = optimized(lambda b, x: layer(b, layer(b, requantized(b, x), 9), 12), ("n", 4, 7, 3))
    group = ["DequantizeLinear", "DequantizeLinear", "Conv", "QuantizeLinear"]
    assert ops == ["QuantizeLinear", "Transpose", *group, *group, "Transpose", "DequantizeLinear"]


def test_a_transpose_of_unit_axes_is_a_reshape():
    assert optimized(lambda b, x: b.Transpose(x, perm=TO_FIRST), ("n", 1, 1, 4)) == ["Reshape"]


def test_a_value_and_its_transpose_in_one_region():
    def symmetric(b, x):
        flipped = b.Transpose(x, perm=[1, 0])
        return b.Transpose(b.Sub(b.Exp(x), b.Exp(flipped)), perm=[1, 0])

    assert optimized(symmetric, (3, 3)).count("Transpose") == 1


def test_a_single_element_does_not_sink_for_ever():
    assert optimized(lambda b, x: b.Relu(b.Transpose(x, perm=[1, 0])), (1, 1)) == ["Relu"]
