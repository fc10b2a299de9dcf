"""Rare inputs on which TensorFlow has one result, which the plain ONNX op does not give."""

import numpy as np
import pytest
import tensorflow as tf
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

from tests.support import check, fed, floats, graph, ints, op, op_counts, raw, run_onnx, weights
from tfconv import UnsupportedModelError

NAN, INF, LOWEST = np.nan, np.inf, np.finfo(np.float32).min


def check_every_digit(body, x, rtol, opsets=(18,)):
    """Each element on its own, however small it is beside the others."""
    case = graph("", body, x)
    _, feed, expected = case.build()
    for opset in opsets:
        for name, actual in run_onnx(case.check(opset), feed).items():
            np.testing.assert_allclose(actual, expected[name], rtol)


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


@pytest.mark.parametrize("axis", [0, 1])
def test_argmax_passes_over_nan(axis):
    x = fed([[NAN, 1, 2], [NAN, 2, 1], [NAN, NAN, NAN], [-INF, LOWEST, NAN], [1, NAN, INF]])
    check(lambda x: (tf.argmax(x, axis), tf.argmin(-x, axis)), x, opsets=(7, 18))


def test_argmax_of_a_softmax_needs_no_guard():
    x = fed([[1, NAN, 2], [1, 3, 2], [0, INF, 1]])
    assert "Where" not in op_counts(check(lambda x: tf.argmax(tf.nn.softmax(x), 1), x))


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_a_sigmoid_keeps_its_tail_where_that_shows(dtype, rtol):
    def body(x):
        y = tf.sigmoid(x)
        return tf.math.log(y + 1e-30), y / tf.reduce_sum(y), tf.math.log(y), tf.argmax(y)

    check_every_digit(body, fed([-40, -20, -60, -19.5], dtype), rtol)


def test_the_logarithm_of_a_sigmoid_underflows():
    check(lambda x: tf.math.log(tf.sigmoid(x)), fed([-200, -100, -80, 0, 30.0]))


def test_a_gate_stays_one_sigmoid():
    model = check(lambda x: tf.math.rsqrt(1 + tf.square(x * tf.sigmoid(x))), floats(5))
    assert op_counts(model)["Sigmoid"] == 1


@pytest.mark.parametrize(("dtype", "far", "rtol"), [(np.float32, 9, 2e-6), (np.float64, 26, 1e-13)])
def test_erfc_keeps_its_tail(dtype, far, rtol):
    x = fed([*np.arange(-4, far, 1 / 16), INF, -INF, NAN, 40], dtype)
    check_every_digit(tf.math.erfc, x, rtol, opsets=(7, 18))


def test_a_gelu_is_still_written_with_erf():
    counts = op_counts(check(tf.nn.gelu, floats(5)))
    assert (counts["Erf"], counts["Exp"]) == (1, 0)


def test_quantiles_have_the_digits_of_float64():
    p = fed([0, 1e-300, 1e-20, 0.01, 0.03, 0.3, 0.5, 0.9, 0.999, 1, 1.5], np.float64)
    check_every_digit(lambda p: (tf.math.ndtri(p), tf.math.erfinv(tf.maximum(p, 0.01))), p, 1e-13)


def test_the_magnitude_of_a_complex_number_does_not_overflow():
    x = fed([3e30, 3e-30, 0, 1, INF, 2e38])
    check_every_digit(lambda x: tf.abs(tf.complex(x, x)), x, 1e-6)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_pool_of_minus_infinity_is_the_lowest_number(dtype):
    def body(x):
        return tf.nn.max_pool2d(tf.where(x > 2, x, tf.constant(-INF, dtype)), 2, 2, "SAME")

    check_every_digit(body, floats(1, 7, 8, 2, dtype=dtype), 0)


def small_network(x):
    for _ in range(2):
        x = tf.nn.max_pool2d(tf.nn.conv2d(x, weights(2, 2, 2, 2), 1, "VALID"), 3, 2, "VALID")
    return x


def test_an_image_too_small_for_a_pool_stops_the_run():
    model = check(small_network, floats(1, 10, 10, 2).open(0, 1, 2), opsets=(7, 18))
    assert op_counts(model)["Reshape"] == op_counts(model)["Max"] == 1
    for shape in [(1, 9, 10, 2), (1, 10, 9, 2)]:
        with pytest.raises(Fail, match="cannot be reshaped"):
            run_onnx(model, {"x0:0": weights(*shape)})


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_unique_and_minus_zero(dtype):
    x = fed([0.0, -0.0, 1, -0.0, -1, 0.0], dtype)
    check(lambda x: (tf.unique(x)[1], raw.ListDiff(x=x, y=x[:1])[1]), x)


def test_a_fused_convolution_of_a_batch_is_refused():
    operands = np.zeros((4, 2), np.int32), weights(2, 2, 1, 1), "REFLECT", [1] * 4, "VALID"
    with pytest.raises(UnsupportedModelError, match="a batch of one image"):
        op("FusedPadConv2D", floats(1, 4, 4, 1).open(0), *operands).check()


@pytest.mark.parametrize(("class_limit", "total"), [(2, 4), (5, 9), (20, 40)])
def test_combined_suppression_ranks_blanks_above_low_scores(class_limit, total):
    boxes = fed(weights(2, 8, 1, 4, low=0, high=0.3) + np.float32([0, 0, 0.6, 0.6]))
    scores = floats(2, 8, 3, low=-9, high=0)
    op("CombinedNonMaxSuppression", boxes, scores, class_limit, total, 0.5, -INF).check(11, 18)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("axes", [[1], [0, 2], fed([2, 0]), fed([1])])
def test_a_product_of_integers_wraps(dtype, axes):
    x = fed(ints(3, 5, 4, low=1, high=9999, dtype=dtype).array * 2 + 1).open()
    op("Prod", x, axes).check(18)


def test_the_product_of_no_integers_is_one():
    op("Prod", ints(2, 0).open(), [1]).check(9, 18)


def test_a_sum_of_millions_of_large_integers_is_exact():
    op("Sum", fed(np.full(2**22 + 1, 2**40 - 1)).open(), [0]).check(18)


def test_int32_products_wrap_at_old_opsets():
    x, y = (ints(3, 3, low=-(2**31), high=2**31 - 1) for _ in range(2))
    op("Mul", x, y).check(5)
    op("MatMul", x, y).check(5, 8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_remainder_is_exact_for_any_quotient(dtype):
    x = fed([3e38, -1e30, 7.5, 1, INF, 2, 5, NAN, 6], dtype)
    y = fed([1e-30, 3.3, -2, 4, 1, INF, 0, 1, 3], dtype)
    case = op("Mod", x, y)
    _, feed, expected = case.build()
    for opset in (7, 9):
        np.testing.assert_array_equal(run_onnx(case.check(opset), feed)["y0:0"], expected["y0:0"])
