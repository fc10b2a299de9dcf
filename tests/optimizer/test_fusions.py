"""Each fusion happens where it should, and not where it would change a result."""

import numpy as np
import pytest
import tensorflow as tf

from tests.optimizer.harness import optimized
from tests.support import check, fed, floats, ints, op_counts, raw, weights

SPECIAL = fed([np.nan, np.inf, -np.inf, -4, -1, 0, 0.5, 2, 7])
MARGIN = [[0, 0], [1, 0], [2, 1], [0, 0]]


def ops(body, *args, opset=18):
    """The ops other than Transposes, once the model has given TensorFlow's results."""
    counts = op_counts(check(body, *args, opsets=[opset]))
    return sorted(op for op in counts.elements() if op != "Transpose")


def conv(x, padding="VALID"):
    return tf.nn.conv2d(x, weights(3, 3, x.shape[-1], 4), 1, padding)


def statistics(width=4):
    """Mean, variance, offset and scale."""
    return weights(width), weights(width, low=0.5), weights(width), weights(width)


def spelled_out_batch_norm(x):
    return tf.nn.batch_normalization(x, *statistics(), 1e-3)


def fused_batch_norm(x):
    mean, variance, offset, scale = statistics()
    parameters = {"mean": mean, "variance": variance, "offset": offset, "scale": scale}
    return raw.FusedBatchNormV3(x=x, is_training=False, **parameters).y


@pytest.mark.parametrize("norm", [spelled_out_batch_norm, fused_batch_norm])
def test_padding_bias_and_batch_norm_join_a_convolution(norm):
    def block(x):
        return norm(conv(tf.pad(x, MARGIN)) + weights(4)) / 2 - 1

    assert ops(block, floats(2, 5, 5, 3).open(0, 1, 2)) == ["Conv"]


def test_batch_norm_joins_transposed_and_depthwise_convolutions():
    def block(x):
        x = tf.nn.conv2d_transpose(x, weights(2, 2, 4, 3), [2, 10, 10, 4], 2)
        x = tf.nn.depthwise_conv2d(fused_batch_norm(x), weights(3, 3, 4, 1), [1] * 4, "SAME")
        return spelled_out_batch_norm(x)

    assert ops(block, floats(2, 5, 5, 3)) == ["Conv", "ConvTranspose"]


@pytest.mark.parametrize(
    ("after", "left"),
    [
        (lambda y: y * weights(3, 1), ["Mul"]),
        (lambda y: y * np.float32([1, np.inf, 2, 3]), ["Mul"]),
        (lambda y: 1 - y, ["Sub"]),
        (lambda y: [y, y * 2], ["Mul"]),
    ],
)
def test_what_a_convolution_cannot_absorb(after, left):
    assert ops(lambda x: after(conv(x)), floats(2, 5, 5, 3)) == ["Conv", *left]


def test_rounding_by_a_huge_offset_survives():
    def rounded(b, x):
        return b.Sub(b.Add(b.Conv(x, np.ones((2, 2, 1), np.float32)), 1.5 * 2**23), 1.5 * 2**23)

    assert optimized(rounded, (1, 2, 5)) == ["Conv", "Add", "Sub"]


@pytest.mark.parametrize("options", [{"constant_values": 1}, {"mode": "REFLECT"}])
def test_only_zeros_become_a_convolution_s_padding(options):
    assert "Pad" in ops(lambda x: conv(tf.pad(x, MARGIN, **options)), floats(1, 5, 5, 3))


@pytest.mark.parametrize(
    ("before", "left"), [(tf.nn.relu, ["Relu"]), (tf.identity, ["Max", "Pad"])]
)
def test_max_pool_takes_zero_padding_only_after_relu(before, left):
    """The Max is for a window of -inf that no padding reaches."""

    def pool(x):
        return tf.nn.max_pool(tf.pad(before(x), MARGIN), 3, 2, "VALID")

    x = floats(1, 5, 5, 3, low=-3, high=0.5)
    x.array[0, 1:4, :3, 0] = -np.inf
    assert ops(pool, x) == sorted(["MaxPool", *left])


def test_average_pool_counts_the_zeros():
    def pool(x):
        return tf.nn.avg_pool(tf.pad(x, MARGIN), 3, 2, "VALID")

    assert ops(pool, floats(1, 5, 5, 3)) == ["AveragePool"]


def test_a_batch_norm_with_no_layer_before_it_is_one_node():
    def block(x):
        return conv(spelled_out_batch_norm(tf.nn.relu(conv(x))))

    assert ops(block, floats(1, 6, 6, 3)) == ["BatchNormalization", "Conv", "Conv", "Relu"]


def test_global_average_pool():
    found = ops(lambda x: tf.reduce_mean(conv(x), [1, 2]), floats(2, 5, 5, 3).open(0, 1, 2))
    assert found == ["Conv", "GlobalAveragePool", "Squeeze"]


def test_the_mean_of_an_image_that_may_be_empty_stays_a_mean():
    mean = optimized(lambda b, x: b.ReduceMean(x, [2, 3]), ("n", 3, "h", "w"))
    assert mean == ["ReduceMean", "Size", "Cast", "Min", "Div"]  # NaN if it is empty.


def test_gemm_with_transposes_and_a_scale():
    def dense(x):
        return spelled_out_batch_norm(tf.matmul(x, weights(3, 4), transpose_a=True) + weights(4))

    assert op_counts(check(dense, floats(3, 5))) == {"Gemm": 1}


def test_an_integer_product_is_no_gemm():
    assert "Gemm" not in ops(lambda x: x @ ints(3, 4).array + ints(4).array, ints(2, 3))


def test_a_projection_s_bias_and_scale_go_before_its_heads():
    def query(x):
        return (tf.einsum("btd,dhk->bthk", x, weights(6, 2, 3)) + weights(2, 3)) * 0.5

    assert ops(query, floats(2, 5, 6).open(0, 1)) == ["Add", "MatMul", "Reshape"]


def centered_first(x, axes, *parameters):
    mean, variance = tf.nn.moments(x, axes, keepdims=True)
    return (x - mean) * (tf.math.rsqrt(variance + 1e-3) * parameters[1]) + parameters[0]


def offset_last(x, axes, *parameters):
    return tf.nn.batch_normalization(x, *tf.nn.moments(x, axes, keepdims=True), *parameters, 1e-3)


def by_hand(x, axes, offset, scale):
    centered = x - tf.reduce_mean(x, axes, True)
    return centered / tf.sqrt(tf.reduce_mean(centered**2, axes, True) + 1e-3) * scale + offset


@pytest.mark.parametrize("form", [centered_first, offset_last, by_hand])
@pytest.mark.parametrize(
    ("axes", "fused"),
    [([3], "Layer"), ([1, 2, 3], "Layer"), ([1, 2], "Instance")],
)
def test_normalization(form, axes, fused):
    found = ops(lambda x: form(x, axes, weights(4), weights(4)), floats(2, 3, 5, 4).open(0))
    assert found == [f"{fused}Normalization"]


def test_root_mean_square_from_the_opset_that_has_it():
    def norm(x):
        return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, True) + 1e-6) * weights(4)

    assert ops(norm, floats(2, 3, 4), opset=23) == ["RMSNormalization"]
    assert "ReduceMean" in ops(norm, floats(2, 3, 4), opset=22)


@pytest.mark.parametrize(
    ("body", "fused"),
    [
        (tf.nn.gelu, "Gelu"),
        (lambda x: tf.nn.gelu(x, approximate=True), "Gelu"),
        (lambda x: 0.5 * x * (1 + tf.math.erf(x / 2**0.5)), "Gelu"),
        (lambda x: tf.nn.relu6(x + 3) / 6, "HardSigmoid"),
        (lambda x: tf.clip_by_value(0.2 * x + 0.5, 0, 1), "HardSigmoid"),
        (lambda x: x * (tf.nn.relu6(x + 3) * (1 / 6)), "HardSwish"),
        (lambda x: x * tf.nn.relu6(x + 3) / 6, "HardSwish"),
        (lambda x: tf.maximum(0.1 * x, x), "LeakyRelu"),
        (lambda x: tf.nn.relu(x) - 0.3 * tf.nn.relu(-x), "LeakyRelu"),
        (lambda x: tf.nn.relu(x) + -weights(9) * tf.nn.relu(-x), "PRelu"),
        (lambda x: tf.minimum(tf.maximum(x, -1), 2), "Clip"),
        (lambda x: tf.minimum(tf.nn.relu(x), 6), "Clip"),
    ],
)
def test_activation(body, fused):
    assert ops(body, SPECIAL, opset=20) == [fused]


def test_gelu_before_opset_20_is_in_the_form_that_onnxruntime_fuses():
    nodes = check(tf.nn.gelu, SPECIAL).graph.node
    assert [node.op_type for node in nodes] == ["Div", "Erf", "Add", "Mul", "Mul"]


@pytest.mark.parametrize(
    "body",
    [
        lambda x: tf.maximum(2 * x, x),
        lambda x: tf.minimum(tf.maximum(x, 2), -1),
        lambda x: tf.nn.relu6(x + 3) / 5,
        lambda x: 0.5 * x * (1 + tf.math.erf(x / 1.5)),
    ],
)
def test_near_misses_stay_arithmetic(body):
    assert len(ops(body, SPECIAL, opset=20)) > 1


def test_a_convolution_does_not_absorb_a_division_by_zero():
    def divided(b, x):
        return b.Div(b.Conv(x, np.ones((2, 2, 1), np.float32)), [[1], [0]])

    assert optimized(divided, (1, 2, 5)) == ["Conv", "Div"]


@pytest.mark.parametrize(
    "inner",
    [
        lambda x: x * 0.7978845608 * (1 + 0.044715 * x * x),
        lambda x: 0.7978845608 * x + 0.0356774081 * x**3,
        lambda x: 0.7978845608 * (x + 0.044715 * x * tf.square(x)),
    ],
)
def test_tanh_gelu_however_its_cubic_is_grouped(inner):
    assert ops(lambda x: x * (0.5 + 0.5 * tf.tanh(inner(x))), floats(3, 4), opset=20) == ["Gelu"]


@pytest.mark.parametrize("spelled_out", [False, True])
def test_layer_normalization_as_a_batch_normalization_of_rows(spelled_out):
    def norm(x):
        count = tf.shape(x)[0] * tf.shape(x)[1]
        rows = tf.reshape(x, [1, count, 4, 1])
        if spelled_out:
            rows = tf.transpose(rows, [0, 2, 3, 1])
            mean = tf.reduce_mean(rows, [0, 1, 2])
            variance = tf.reduce_mean(tf.square(rows - mean), [0, 1, 2])
            y = tf.nn.batch_normalization(rows, mean, variance, None, None, 1e-3)
            return tf.reshape(tf.transpose(y, [0, 3, 1, 2]), tf.shape(x))
        ones, zeros = tf.ones([count]), tf.zeros([count])
        y = tf.compat.v1.nn.fused_batch_norm(rows, ones, zeros, data_format="NCHW")[0]
        return tf.reshape(y, tf.shape(x))

    assert ops(norm, floats(2, 3, 4).open(0, 1)) == ["LayerNormalization"]


def test_a_residual_before_a_layer_normalization_is_a_sum():
    def block(b, x, y):
        return b.LayerNormalization(b.Add(x, y), np.ones(4, np.float32))

    assert optimized(block, ("n", 3, 4), ("n", 3, 4)) == ["Sum", "LayerNormalization"]
    assert optimized(block, ("n", 3, 4), (1, 1, 4)) == ["Add", "LayerNormalization"]


@pytest.mark.parametrize(
    ("widths", "fill", "last_weight", "is_dropped"),
    [
        ([[0, 0], [0, 2]], 0, 1, True),
        ([[0, 0], [0, 2]], 0, np.inf, False),
        ([[0, 0], [0, 2]], 0.5, 1, False),
        ([[0, 0], [1, 1]], 0, 1, False),
        ([[0, 1], [0, 2]], 0, 1, False),
    ],
)
def test_a_product_skips_trailing_zeros(widths, fill, last_weight, is_dropped):
    matrix = np.concatenate([weights(4, 2), np.float32([[last_weight, 1]])])

    def layer(x):
        return tf.pad(x, widths, constant_values=fill)[:, None] @ matrix

    assert ("Pad" not in ops(layer, floats(2, 3).open(0))) == is_dropped
