"""Rotary embeddings are fused in each usual spelling, if both features of a pair share an angle."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support import check, floats, op_counts, weights


def angles(x, axis=1, first=0):
    positions = tf.range(tf.cast(first, tf.float32), tf.cast(first + tf.shape(x)[axis], tf.float32))
    table = positions[:, None] * np.float32([1, 0.3, 0.1])
    return table[:, None] if axis == 1 and len(x.shape) == 4 else table


def halves(x, axis=1, other=1.0):
    table = angles(x, axis)
    table = tf.concat([table, table if other == 1 else table * other], -1)
    return x * tf.cos(table) + tf.concat([-x[..., 3:], x[..., :3]], -1) * tf.sin(table)


def interleaved(x):
    table = tf.repeat(angles(x), 2, -1)
    turned = tf.reshape(tf.stack([-x[..., 1::2], x[..., ::2]], -1), tf.shape(x))
    return x * tf.cos(table) + turned * tf.sin(table)


def each_half_alone(x, first=0):
    table = angles(x, first=first)
    (a, z), cos, sin = tf.split(x, 2, -1), tf.cos(table), tf.sin(table)
    return tf.concat([a * cos - z * sin, z * cos + a * sin], -1)


def ops(body, *args):
    return op_counts(check(body, *args, opsets=[18, 23]))


@pytest.mark.parametrize("body", [halves, interleaved, each_half_alone, lambda x: halves(x, 2)])
@pytest.mark.parametrize("batch", [2, 0])
def test_spellings(body, batch):
    x = floats(batch, 5, 4, 6)
    assert ops(body, x.open(0, 1) if body.__name__ != "<lambda>" else x.open(0))["RotaryEmbedding"]


def test_without_a_head_axis():
    assert ops(halves, floats(2, 5, 6).open(0, 1))["RotaryEmbedding"] == 1


def test_layers_share_their_positions_after_a_cache():
    def body(x, past):
        for _ in range(3):
            x = tf.tanh(each_half_alone(x, tf.shape(past)[0]))
        return x

    counts = ops(body, floats(2, 5, 4, 6).open(0, 1), floats(3).open())
    assert (counts["RotaryEmbedding"], counts["Range"], counts["Cos"]) == (3, 1, 1)


def test_near_misses_are_left():
    def unswapped(x):
        table = np.tile(weights(5, 1, 3), 2)
        return x * np.cos(table) + tf.concat([-x[..., :3], x[..., 3:]], -1) * np.sin(table)

    x = floats(2, 5, 4, 6).open(0, 1)
    assert not ops(lambda x: halves(x, other=0.5), x)["RotaryEmbedding"]
    assert not ops(unswapped, x)["RotaryEmbedding"]
