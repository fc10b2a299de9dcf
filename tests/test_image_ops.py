"""Image ops become the nodes that runtimes are quick at, and say what they cannot express."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support import check, fed, floats, ints, op, op_counts, raw, weights
from tfconv.errors import UnsupportedModelError

IMAGE = floats(2, 9, 8, 3)
TWOS = [1, 2, 2, 1]


def work_of(model):
    counts = op_counts(model)
    return {op: n for op, n in counts.items() if op not in ("Transpose", "Squeeze", "Unsqueeze")}


def dilated(x, filters, padding):
    """As SpaceToBatchND, a convolution and BatchToSpaceND."""

    def convolve(blocks, _, padding):
        return tf.nn.convolution(blocks, filters, padding=padding)

    rates = [2, 3, 2][: filters.ndim - 2]
    return tf.nn.with_space_to_batch(x, rates, padding, convolve, filter_shape=filters.shape)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("sizes", [[9], [9, 8], [5, 8, 6]])
def test_space_to_batch_round_a_convolution_is_a_dilation(sizes, is_open, padding):
    x = floats(2, *sizes, 3)
    x = x.open(*range(1 + len(sizes))) if is_open else x
    filters = weights(*[3, 2, 3][: len(sizes)], 3, 4)
    assert work_of(check(dilated, x, filters, padding)) == {"Conv": 1}


def test_depthwise_dilation():
    def body(x):
        return tf.nn.depthwise_conv2d(x, weights(3, 3, 3, 2), [1] * 4, "SAME", dilations=[2, 2])

    assert work_of(check(body, IMAGE.open(0, 1, 2))) == {"Conv": 1}


@pytest.mark.parametrize(
    ("block", "crops", "stride"),
    [([2, 2], [[3, 0], [0, 1]], 1), ([4, 1], [[0, 0], [0, 0]], 1), ([2, 2], [[0, 0], [0, 0]], 2)],
)
def test_what_only_resembles_a_dilation_keeps_its_meaning(block, crops, stride):
    def body(x):
        blocks = tf.space_to_batch(x, [2, 2], [[1, 0], [0, 0]])
        y = tf.nn.conv2d(blocks, weights(2, 2, 3, 4), stride, "VALID")
        return tf.batch_to_space(y, block, crops)

    check(body, IMAGE)


def test_crops_beyond_the_paddings_at_run_time():
    def body(x, paddings, crops):
        blocks = tf.space_to_batch(x, [2, 2], paddings)
        y = tf.nn.conv2d(blocks, weights(2, 2, 3, 4), 1, "VALID")
        return tf.batch_to_space(y, [2, 2], crops)

    check(body, IMAGE, fed([[1, 0], [0, 2]]), fed([[3, 1], [1, 0]]), opsets=(7, 11, 18))


def test_padding_that_no_size_changes_is_constant():
    def body(x):
        shape = tf.shape(x)
        sizes = [shape[0], 2 * shape[1], 2 * shape[2], 2]
        y = tf.nn.conv2d_transpose(x, weights(3, 3, 2, 3), sizes, 2, "SAME")
        return raw.Conv2D(input=y, filter=weights(2, 2, 2, 2), strides=TWOS, padding="SAME")

    assert work_of(check(body, IMAGE.open(0, 1, 2))) == {"ConvTranspose": 1, "Conv": 1}


@pytest.mark.parametrize("method", ["nearest", "bilinear", "bicubic"])
def test_doubling_an_image_of_any_size_is_one_resize(method):
    model = check(lambda x: tf.image.resize(x, 2 * tf.shape(x)[1:3], method), IMAGE.open(0, 1, 2))
    assert work_of(model) == {"Resize": 1}


def test_nearest_without_ties_is_one_resize():
    model = check(lambda x: tf.image.resize(x, [11, 13], "nearest"), IMAGE.open(0))
    assert work_of(model) == {"Resize": 1}


@pytest.mark.parametrize("opset", [11, 13, 18])
def test_resizing_inside_a_loop(opset):
    """onnx's checker cannot read an outer graph's constants, yet needs the length of `sizes`."""

    def body(x, iterations):
        def iterate(i, total):
            doubled = tf.image.resize(x, [18, 16])
            return i + 1, total + tf.reduce_max(tf.image.resize(doubled + total, [i + 2, i + 3]))

        return tf.while_loop(lambda i, _: i < iterations, iterate, (0, 0.0))[1]

    check(body, IMAGE, fed(3), opsets=[opset])


def test_quantization_reaches_the_runtime_as_q_and_dq():
    def body(x):
        kernel = tf.quantization.fake_quant_with_min_max_vars(weights(3, 5), -1.0, 1.0)
        return tf.quantization.quantize_and_dequantize_v2(x, -3, 3, range_given=True) @ kernel

    model = check(body, floats(4, 3))
    assert work_of(model) == {"QuantizeLinear": 1, "DequantizeLinear": 2, "MatMul": 1}


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (op("MaxPoolV2", IMAGE, fed(TWOS), TWOS, "SAME"), "size to be a constant"),
        (op("Conv2D", IMAGE, floats(3, 3, 3, 2).open(0), TWOS, "SAME"), "filter's size"),
        (op("MaxPoolWithArgmax", IMAGE.open(), TWOS, [1, 4, 4, 1], "SAME"), "fixed image size"),
        (op("Dilation2D", ints(1, 4, 4, 1), np.int32([[[1]]]), TWOS, [1] * 4, "SAME"), "int32"),
        (op("MaxPool3D", floats(1, 3, 3, 3, 1), [1] * 5, [1, 1, 1, 3, 1], "SAME"), "gaps"),
    ],
)
def test_refusals(case, cause):
    with pytest.raises(UnsupportedModelError, match=cause):
        case.check()


def test_resizing_across_the_channels_survives_the_runtimes_optimizer():
    def body(x):
        return tf.image.resize(tf.transpose(x, [0, 3, 1, 2]), [8, 6])

    check(
        lambda x: body(tf.transpose(x, [0, 3, 1, 2])), floats(1, 2, 3, 4).open(0), opsets=(13, 18)
    )
    check(body, floats(1, 2, 3, 4))


@pytest.mark.parametrize("size", [(14, 11), (60, 45), (17, 22)])
def test_letterboxing_rounds_its_sizes_as_a_tensorflow_graph_does(size):
    check(lambda x: tf.image.resize_with_pad(x, 24, 24), floats(1, *size, 1).open(1, 2))
