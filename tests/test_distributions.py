"""Stateful draws have TensorFlow's distributions."""

import numpy as np
import pytest
import tensorflow as tf

import tfconv
from tests.support import fed, op, run_onnx
from tfconv.verify.compare.distance import distribution_difference

IMAGE = np.random.default_rng(0).normal([0, 5], [1, 0.5], (1, 4, 4, 2)).astype(np.float32)
FAR_OUTSIDE = fed(IMAGE), [100, 100], fed([[900.0, 900]]), False, False, False


@pytest.mark.parametrize(
    "case",
    [
        op("RandomGamma", [10_000], fed([0.2, 1, 2.5, 80]), seed=1),
        op("RandomPoissonV2", [10_000], fed([0, 0.4, 9.9, 10, 300]), seed=1, dtype=tf.int32),
        op("ExtractGlimpseV2", *FAR_OUTSIDE, "uniform"),
        op("ExtractGlimpseV2", *FAR_OUTSIDE, "gaussian"),
    ],
    ids=lambda case: case.row,
)
def test_each_channel_has_the_same_distribution(case):
    definition, feed, expected = case.build()
    model = tfconv.convert_graph(definition, outputs=["y0:0"], verify=False).model
    actual = run_onnx(model, feed)["y0:0"]
    for channel in range(actual.shape[-1]):
        assert distribution_difference(actual[..., channel], expected["y0:0"][..., channel]) == ""
