"""Rare inputs on which TensorFlow has one result, which the plain ONNX op does not give."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support import check, fed, floats, ints, op, op_counts, raw

NAN, INF = np.nan, np.inf


def lenient_equal(x, y):
    return raw.Equal(x=x, y=y, incompatible_shape_error=False)


@pytest.mark.parametrize(
    ("x", "at"),
    [
        (floats(3, 4).open(), fed([[0, 1], [-1, 2], [3, 0], [1, 4], [2, 3]])),
        (fed([[NAN, 1], [2, INF]]), fed([[[-1], [1]], [[2], [0]]], np.int64)),
        (fed(["a", "b"]), fed([[1], [2]])),
        (floats(0, 2).open(0), fed(np.zeros((0, 1), np.int32)).open(0)),
    ],
)
def test_gather_nd_gives_zeros_for_ignored_indices(x, at):
    op("GatherNd", x, at, bad_indices_policy="IGNORE").check(11, 18)


@pytest.mark.parametrize("name", ["Equal", "NotEqual"])
def test_fixed_shapes_that_do_not_broadcast_are_unequal(name):
    op(name, ints(2, 3).open(0), ints(2), incompatible_shape_error=False).check(7, 18)


@pytest.mark.parametrize("other", [[[1, 2]], [[1, 2, 3], [1, 2, 3]], [[1], [1]]])
def test_open_shapes_that_do_not_broadcast_are_unequal(other):
    def body(x, y):
        same = lenient_equal(tf.compat.v1.placeholder_with_default(x, None), y)
        return tf.reduce_all(same), tf.reduce_sum(tf.cast(same, tf.int32))

    check(body, fed([[1, 2, 3]]).open(), fed(other).open(), opsets=(11, 18))


def test_shapes_that_surely_broadcast_need_no_branch():
    model = check(lambda x: tf.reduce_all(lenient_equal(x, 0)), ints(2, 3).open())
    assert "If" not in op_counts(model)
