"""Random ops draw from the right distributions, at opsets with and without ONNX's own ops."""

import numpy as np
import pytest
import tensorflow as tf

import tfconv
from tests.support import NEWEST_OPSET, fed, graph, op_counts, raw, run_onnx

COUNT = 20_000
LOGITS = np.log([[0.1, 0.6, 0.3]], dtype=np.float32)
DRAWS = {
    "uniform": lambda n: tf.random.uniform([n], -1, 3, seed=1),
    "half": lambda n: tf.random.uniform([n], dtype=tf.float16, seed=1),
    "normal": lambda n: tf.random.normal([n], 2.0, 0.5, seed=1),
    "truncated": lambda n: tf.random.truncated_normal([n], seed=1),
    "integers": lambda n: tf.random.uniform([n], -2, 3, tf.int64, seed=1),
    "classes": lambda n: tf.random.categorical(LOGITS, n, seed=1),
    "fixed classes": lambda n: tf.random.categorical(LOGITS, COUNT, tf.int32, seed=1) + n,
    "shuffled": lambda n: tf.random.shuffle(tf.range(2 * n), seed=1)[:n],
    "difference": lambda n: tf.random.uniform([n], seed=1) - tf.random.uniform([n], seed=2),
}


def converted(body, *args, opset=18):
    definition, feed, expected = graph("", body, *args).build()
    names = {"inputs": list(feed), "outputs": list(expected)}
    model = tfconv.convert_graph(definition, opset=opset, verify=False, **names).model
    return model, run_onnx(model, feed)["y0:0"], expected["y0:0"]


@pytest.mark.parametrize("opset", [13, NEWEST_OPSET])
@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_distribution_is_tensorflows(draw, opset):
    _, ours, theirs = converted(draw, fed(COUNT), opset=opset)
    ours, theirs = np.sort(ours, axis=None), np.sort(theirs, axis=None)
    both = np.concatenate([ours, theirs])
    gap = np.abs(ours.searchsorted(both, "right") - theirs.searchsorted(both, "right")).max()
    assert gap / COUNT < 0.025  # Kolmogorov-Smirnov: chance exceeds this once in 100,000 seeds.


def test_two_unseeded_draws_are_not_merged():
    def difference(x):
        return x + raw.RandomUniform(shape=[9], dtype=x.dtype) - tf.random.uniform([9])

    assert converted(difference, fed(0.0))[1].any()


def test_mean_and_scale_become_attributes():
    def noise(x):
        return tf.random.normal(tf.shape(x), 2.0, 0.5)

    model, _, _ = converted(noise, fed([1.0, 2]).open())
    assert op_counts(model) == {"RandomNormalLike": 1}
