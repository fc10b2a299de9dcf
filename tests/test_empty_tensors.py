"""Reshape, Mean and TopK give TensorFlow's results on empty tensors."""

import numpy as np
import pytest
import tensorflow as tf
from onnx.reference import ReferenceEvaluator

from tests.support import check, fed, floats, op_counts, weights


@pytest.mark.parametrize("batch", [0, 2])
@pytest.mark.parametrize(
    ("shape", "rest"),
    [((5, 4), (-1, 2)), ((5, 4), (-1, 2, 2)), ((6, 4), (-1, 8)), ((3, 2, 4), (-1, 4))],
)
def test_a_wildcard_beside_an_open_batch(batch, shape, rest):
    x = floats(batch, *shape).open(*range(len(shape)))
    check(lambda x: tf.reshape(x, (tf.shape(x)[0], *rest)), x, opsets=(9, 13, 18))


@pytest.mark.parametrize("batch", [0, 2])
def test_a_wildcard_that_undoes_a_merge_with_the_batch(batch):
    def body(x):
        return tf.reshape(tf.reshape(x, (-1, 4)) * 2, (tf.shape(x)[0], -1, 4))

    check(body, floats(batch, 5, 4).open(0, 1), opsets=(13, 18))


@pytest.mark.parametrize(
    ("shape", "rest"),
    [((0, 0, 4), (-1,)), ((0, 0, 4), (-1, 2)), ((0, 3, 0, 4), (-1, 4)), ((2, 0, 4), (-1, 2))],
)
def test_a_wildcard_for_several_axes_of_which_one_is_empty(shape, rest):
    x = floats(*shape).open(*range(len(shape) - 1))
    check(lambda x: tf.reshape(x, (tf.shape(x)[0], *rest)), x, opsets=(13, 18))


def test_a_wildcard_that_is_a_size_of_the_input_needs_no_arithmetic():
    model = check(lambda x: tf.reshape(x, (tf.shape(x)[0], -1, 2, 2)), floats(2, 5, 4).open(0, 1))
    assert set(op_counts(model)) <= {"Shape", "Concat", "Reshape"}
    assert op_counts(model).total() <= 3


@pytest.mark.parametrize("shape", [(2, 0, 3, 4), (0, 2, 3, 4), (2, 3, 0, 4), (2, 3, 1, 4)])
@pytest.mark.parametrize(("axes", "keep"), [(1, False), (-2, True), ((1, 2), True), (None, False)])
def test_the_mean_of_nothing_is_nan(shape, axes, keep):
    check(lambda x: tf.reduce_mean(x, axes, keep), floats(*shape).open(0, 1, 2), opsets=(11, 18))


def test_a_mean_that_cannot_be_empty_has_no_guard():
    def body(x):
        features = tf.nn.conv2d(x, weights(3, 3, 2, 4), 1, "SAME")
        return tf.reduce_mean(features, (1, 2)), tf.reduce_mean(x, 3)

    assert "Div" not in op_counts(check(body, floats(1, 4, 4, 2).open(0, 1, 2)))


@pytest.mark.parametrize(("size", "k"), [(4, 0), (4, fed(0)), (0, fed(0)), (4, fed(3))])
def test_top_k_never_asks_for_nothing(size, k):
    x = floats(2, size).open(1)
    model = check(lambda x, k: tuple(tf.math.top_k(x, k)), x, k, opsets=(11, 18))
    arrays = [x.array, getattr(k, "array", None)]
    feed = {value.name: array for value, array in zip(model.graph.input, arrays, strict=False)}
    asked = [node.input[1] for node in model.graph.node if node.op_type == "TopK"]
    assert len(asked) == (k != 0)
    assert all(np.all(each >= 1) for each in ReferenceEvaluator(model).run(asked, feed))


@pytest.mark.parametrize(("shape", "rows"), [((4, 6), 3), ((0, 6), 0), ((0, 6), 3), ((0, 0), 0)])
def test_a_wildcard_beside_a_size_that_is_fed(shape, rows):
    check(lambda x, n: tf.reshape(x, (n, -1, 1)), floats(*shape).open(), fed(rows), opsets=(13, 18))
