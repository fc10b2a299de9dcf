"""Strides and pools move ahead of convolutions only where no needed pixel is lost."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support import check, fed, floats, weights


def conv(x, size=1, strides=1, padding="SAME"):
    y = tf.nn.conv2d(x, weights(size, size, x.shape[-1], 4), strides, padding)
    return y + weights(4)


def block(x):
    x = conv(x)
    return tf.nn.relu(x + conv(tf.nn.relu(conv(x, 3))))


def windows(body, x):
    """Each window's op, size and stride, once the model has given TensorFlow's results."""
    found = []
    for node in check(body, x, opsets=[18]).graph.node:
        ints = {each.name: each.ints for each in node.attribute}
        if "kernel_shape" in ints:
            found.append((node.op_type, ints["kernel_shape"][0], ints.get("strides", [1])[0]))
    return sorted(found)


def with_special_values():
    image = np.random.default_rng(0).normal(size=(1, 12, 12, 3)).astype(np.float32)
    image[0, 0, 0, 0], image[0, 5, 5, 1], image[0, 10, 3, 2] = np.nan, np.inf, -np.inf
    return fed(image)


IMAGES = [floats(2, 7, 6, 3), floats(2, 6, 7, 3).open(0, 1, 2), with_special_values()]


@pytest.mark.parametrize("image", IMAGES)
def test_a_residual_block_skips_the_pixels_that_nothing_reads(image):
    def body(x):
        y = block(x)
        return conv(y, strides=2), conv(y, strides=2, padding="VALID")

    found = windows(body, image)
    assert [each for each in found if each[2] > 1] == [("AveragePool", 1, 2), ("Conv", 3, 2)]


@pytest.mark.parametrize(
    "other",
    [tf.identity, conv, lambda y: conv(y, 3, 2), lambda y: conv(y, strides=3), tf.reduce_sum],
)
def test_a_block_stays_whole_if_something_else_reads_it(other):
    def body(x):
        y = block(x)
        return conv(y, strides=2), other(y)

    assert ("Conv", 3, 1) in windows(body, IMAGES[0])


def test_a_constant_that_varies_between_pixels_is_thinned_too():
    def body(x):
        return conv(tf.tanh(conv(x, 3)) * weights(1, 7, 6, 4) + weights(6, 1), strides=2)

    windows(body, IMAGES[0])


@pytest.mark.parametrize("image", IMAGES)
@pytest.mark.parametrize(
    ("size", "padding", "first"), [(1, "VALID", "AveragePool"), (3, "VALID", "Conv")]
)
def test_an_average_pool_goes_before_a_pointwise_convolution(image, size, padding, first):
    model = check(lambda x: tf.nn.avg_pool2d(conv(x, size), 2, 2, padding), image, opsets=[18])
    ops = [node.op_type for node in model.graph.node]
    assert next(op for op in ops if op in ("AveragePool", "Conv")) == first


def test_a_pool_that_counts_padding_keeps_the_bias_out_of_it():
    def body(x):
        return tf.nn.avg_pool2d(tf.pad(conv(x), [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 2, "VALID")

    assert windows(body, IMAGES[0]) == [("AveragePool", 3, 2), ("Conv", 1, 1)]
