"""Stateful draws have TensorFlow's distributions."""

import numpy as np
import pytest
import tensorflow as tf
from onnxruntime import InferenceSession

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


@pytest.mark.parametrize(
    ("boxes", "options"),
    [
        ([[0.1, 0.1, 0.4, 0.5], [0.5, 0.5, 0.5, 0.9]], {"min_object_covered": 0.8}),
        (np.zeros((0, 4)), {"area_range": [0.3, 0.4], "use_image_if_no_bounding_boxes": True}),
        ([[0, 0, 1, 1]], {"aspect_ratio_range": [0.5, 4], "max_attempts": 1}),
    ],
)
def test_random_crops_have_the_same_distribution(boxes, options):
    def sample(boxes):
        begin, size, box = tf.image.sample_distorted_bounding_box([14, 19, 3], boxes, **options)
        return tf.concat([tf.cast(begin, tf.float32), tf.cast(size, tf.float32), box[0, 0]], 0)

    boxes = np.float32([boxes])
    function = tf.function(sample, [tf.TensorSpec([1, None, 4], name="boxes")], autograph=False)
    model = tfconv.convert_graph(function, verify=False).model
    session = InferenceSession(model.SerializeToString())
    actual = np.array([session.run(None, {"boxes": boxes})[0] for _ in range(2000)])
    expected = np.array([function(boxes) for _ in range(2000)])
    for ours, theirs in zip(actual.T, expected.T, strict=True):
        assert distribution_difference(ours, theirs) == ""
