"""The steps that random graphs are made of.

A step is drawn for the concrete value `x`, and is a function of tensors. TensorFlow may reject it,
and then another is drawn. Its kind says how it treats rounding errors:

    EXACT    adds none to small round numbers
    SMOOTH   adds some, and does not magnify them
    JUMPY    is discontinuous, so it is given exact values only
"""

import numpy as np
import tensorflow as tf

EXACT, SMOOTH, JUMPY = "exact", "smooth", "jumpy"
DTYPES = [tf.float32] * 8 + [tf.int32] * 2
DTYPES += [tf.int64, tf.float64, tf.float16, tf.bool, tf.uint8, tf.int8, tf.int16]
STEPS = []


def step(kind, inputs=1, weight=1):
    def register(draw):
        STEPS.extend([(draw, kind, inputs)] * weight)
        return draw

    return register


def grid(rng, shape, dtype):
    """Quarters from -3 to 3, on which sums and products are exact and ties are common."""
    numbers = np.random.default_rng(rng.getrandbits(32)).integers(-12, 13, shape)
    if dtype == tf.bool:
        return np.asarray(numbers > 0)
    numbers = numbers / 4 if dtype.is_floating else abs(numbers) if dtype.is_unsigned else numbers
    return np.asarray(numbers, dtype.as_numpy_dtype)


def any_axis(rng, x, extra=0):
    rank = len(x.shape) + extra
    return rng.randrange(-rank, rank)


def some_axes(rng, x):
    rank = len(x.shape)
    return [a - rank * rng.randint(0, 1) for a in rng.sample(range(rank), rng.randint(0, rank))]


def nonzero(x):
    return tf.where(tf.equal(x, 0), tf.ones_like(x), x)


def with_last_dim(x, size):
    return tf.ensure_shape(x, [None] * (len(x.shape) - 1) + [size])


def rows(x):
    return tf.shape(x)[0]


@step(EXACT, weight=3)
def unary(rng, x):
    return rng.choice(
        [tf.abs, tf.negative, tf.square, tf.nn.relu, tf.nn.relu6, tf.logical_not, tf.zeros_like]
    )


@step(SMOOTH, weight=4)
def activation(rng, x):
    return rng.choice(
        [
            *(tf.tanh, tf.sigmoid, tf.sin, tf.cos, tf.atan, tf.math.erf, tf.nn.elu, tf.nn.selu),
            *(tf.nn.softplus, tf.nn.softsign, tf.nn.leaky_relu, tf.nn.gelu, tf.nn.silu),
            *(tf.nn.softmax, tf.nn.log_softmax, tf.asinh),
            lambda x: tf.nn.gelu(x, approximate=True),
            lambda x: x * tf.nn.relu6(x + 3) / 6,
            lambda x: tf.maximum(x, 0.25 * x),
            lambda x: tf.exp(-tf.abs(x)),
            lambda x: tf.math.log1p(tf.abs(x)),
            lambda x: tf.math.rsqrt(x * x + 1),
            lambda x: tf.pow(tf.abs(x) + 1, 0.75),
        ]
    )


@step(JUMPY)
def rounding(rng, x):
    return rng.choice([tf.floor, tf.math.ceil, tf.round, tf.sign, tf.math.is_finite, tf.where])


@step(JUMPY, weight=2)
def cast(rng, x):
    dtype = rng.choice(DTYPES)
    is_bounded = dtype.is_integer and dtype.size < 4 and x.dtype.is_floating
    return lambda x: tf.cast(tf.clip_by_value(x, 0, 100) if is_bounded else x, dtype)


ARITHMETIC = [tf.add, tf.subtract, tf.multiply, tf.maximum, tf.minimum, tf.math.squared_difference]


@step(EXACT, inputs=2, weight=5)
def binary(rng, x):
    return rng.choice([*ARITHMETIC, tf.logical_and, tf.logical_or, lambda x, y: tf.add_n([x, y])])


@step(EXACT, weight=5)
def with_constant(rng, x):
    function, swap = rng.choice(ARITHMETIC), rng.choice([1, -1])
    shape = [rng.choice([1, n]) for n in x.shape[rng.randint(0, len(x.shape)) :]]
    constant = grid(rng, [1] * (rng.random() < 0.1) + shape, x.dtype)
    return lambda x: function(*[x, tf.constant(constant)][::swap])


@step(SMOOTH, inputs=2)
def quotient(rng, x):
    return lambda x, y: tf.realdiv(x, tf.abs(y) + 0.5)


@step(JUMPY, inputs=2, weight=2)
def comparison(rng, x):
    return rng.choice(
        [
            *(tf.less, tf.less_equal, tf.greater, tf.greater_equal, tf.equal, tf.not_equal),
            lambda x, y: tf.where(x > y, x, -y),
            lambda x, y: x // nonzero(y),
            lambda x, y: x % nonzero(y),
            lambda x, y: tf.truncatemod(x, nonzero(y)),
        ]
    )


@step(EXACT, weight=3)
def reduction(rng, x):
    choices = [tf.reduce_sum, tf.reduce_max, tf.reduce_min, tf.reduce_any, tf.reduce_all]
    function, axes, keep = rng.choice(choices), some_axes(rng, x), rng.random() < 0.5
    return lambda x: function(x, axes, keep)


@step(SMOOTH)
def mean(rng, x):
    axes, keep = some_axes(rng, x), rng.random() < 0.5
    return lambda x: tf.reduce_mean(x, axes, keep)


@step(SMOOTH)
def normalization(rng, x):
    axes = rng.choice([[-1], some_axes(rng, x), list(range(1, len(x.shape) - 1))])
    scale, offset = (grid(rng, x.shape[-1:], x.dtype) for _ in range(2))
    return rng.choice(
        [
            lambda x: tf.nn.batch_normalization(
                x, *tf.nn.moments(x, axes, keepdims=True), offset, scale, 0.5
            ),
            lambda x: x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), axes, True) + 0.5) * scale,
            lambda x: tf.compat.v1.nn.fused_batch_norm(
                x, scale, offset, scale, abs(offset) + 1, is_training=False
            )[0],
        ]
    )


@step(EXACT)
def running_sum(rng, x):
    options = any_axis(rng, x), rng.random() < 0.5, rng.random() < 0.5
    return lambda x: tf.cumsum(x, *options)


@step(JUMPY)
def ranking(rng, x):
    axis, k = any_axis(rng, x), rng.randint(1, 3)
    return rng.choice(
        [
            lambda x: tf.argmax(x, axis),
            lambda x: tf.argmin(x, axis, tf.int32),
            lambda x: tf.math.top_k(x, k).values,
            lambda x: tf.math.top_k(x, k).indices,
            lambda x: tf.one_hot(tf.cast(x, tf.int32), k + 1, axis=max(axis, -1)),
            lambda x: tf.boolean_mask(x, tf.reduce_sum(tf.reshape(x, [rows(x), -1]), 1) > 0),
            lambda x: tf.unique(tf.reshape(x, [-1]) + 0).y,  # In float16, -0 would count apart.
        ]
    )


@step(EXACT, weight=4)
def transpose(rng, x):
    order = rng.sample(range(len(x.shape)), len(x.shape))
    return lambda x: tf.transpose(x, order)


@step(EXACT, weight=4)
def reshape(rng, x):
    axis, added = rng.randrange(len(x.shape)), any_axis(rng, x, extra=1)
    tail = list(x.shape[axis + 1 :])
    return rng.choice(
        [
            lambda x: tf.reshape(x, [-1, *tail]),
            lambda x: tf.reshape(x, tf.concat([tf.shape(x)[:axis], [-1]], 0)),
            lambda x: tf.reshape(x, tf.shape(x)[::-1]),
            lambda x: tf.reshape(x, [rows(x) * tf.shape(x)[1], *tf.unstack(tf.shape(x))[2:]]),
            lambda x: tf.reshape(x, [*tf.unstack(tf.shape(x))[:-1], 2, tf.shape(x)[-1] // 2]),
            lambda x: tf.expand_dims(x, added),
            lambda x: tf.squeeze(x, [axis]),
        ]
    )


@step(EXACT, weight=2)
def from_sizes(rng, x):
    axis = any_axis(rng, x)
    return rng.choice(
        [
            tf.shape,
            tf.size,
            lambda x: (tf.shape(x) - 3) // 2,
            lambda x: tf.range(tf.shape(x)[axis] - 1),
            lambda x: x + tf.cast(tf.shape(x)[axis], x.dtype),
            lambda x: x[: rows(x) - 2],
            lambda x: x[rows(x) // 2 :],
            lambda x: tf.broadcast_to(x, tf.concat([[2], tf.shape(x)], 0)),
            lambda x: tf.fill(tf.shape(x)[1:], tf.reduce_max(x)),
        ]
    )


@step(EXACT, weight=3)
def index(rng, x):
    def entry(size):
        if size and rng.random() < 0.2:
            return rng.randrange(-size, size)
        bounds = (rng.choice([None, None, rng.randint(-5, 5)]) for _ in range(2))
        return slice(*bounds, rng.choice([1, 1, 1, 2, -1, -2]))

    entries = tuple(entry(size) for size in x.shape[: rng.randint(1, 4)])
    return lambda x: x[entries]


@step(EXACT, weight=3)
def rearrangement(rng, x):
    axis = any_axis(rng, x)
    counts = [rng.randint(1, 2) for _ in x.shape]
    picks = abs(grid(rng, [rng.randint(1, 3)] * rng.randint(0, 2), tf.int32))
    widths = [[rng.choice([0, 0, 1, 2]) for _ in range(2)] for _ in x.shape]
    mode = rng.choice(["CONSTANT", "CONSTANT", "REFLECT", "SYMMETRIC"])
    return rng.choice(
        [
            lambda x: tf.reverse(x, [axis]),
            lambda x: tf.roll(x, counts[0], axis),
            lambda x: tf.tile(x, counts),
            lambda x: tf.gather(x, picks % tf.shape(x)[axis], axis=axis),
            lambda x: tf.split(x, 2, axis)[counts[0] - 1],
            lambda x: tf.split(x, [1, -1], axis)[1],
            lambda x: tf.pad(x, widths, mode),
            lambda x: tf.pad(x, widths, mode),
            lambda x: tf.linalg.band_part(x, counts[0] - 2, 1),
            lambda x: tf.linalg.diag_part(x),
            lambda x: tf.nn.depth_to_space(tf.tile(x, [1, 1, 1, 4]), 2),
            lambda x: tf.nn.space_to_depth(x, 2),
            lambda x: tf.math.unsorted_segment_sum(x, tf.range(rows(x)) % 2, 3),
            lambda x: tf.tensor_scatter_nd_add(x, [[0], [0]], tf.stack([x[-1], x[0]])),
        ]
    )


@step(EXACT, inputs=2, weight=2)
def joining(rng, x):
    join, axis = rng.choice([tf.concat, tf.stack]), any_axis(rng, x)
    return lambda x, y: join([x, y], axis)


@step(EXACT, weight=3)
def dense(rng, x):
    kernel = grid(rng, [x.shape[-1], rng.randint(1, 4)], x.dtype)
    return rng.choice(
        [
            lambda x: tf.matmul(x, kernel),
            lambda x: tf.nn.bias_add(tf.matmul(x, kernel), kernel[0]),
            lambda x: tf.tensordot(x, kernel, 1),
            lambda x: tf.einsum("...i,ij->j...", with_last_dim(x, len(kernel)), kernel),
            lambda x: tf.matmul(x, x, transpose_b=True),
        ]
    )


@step(SMOOTH, weight=5)
def convolution(rng, x):
    window = [rng.randint(1, 3) for _ in x.shape[2:]]
    kernel = grid(rng, [*window, x.shape[-1], rng.randint(1, 3)], x.dtype)
    padding, stride = rng.choice(["SAME", "VALID"]), rng.randint(1, 2)
    rate = rng.randint(1, 2) if stride == 1 else 1
    if any((size - 1) * rate >= n for size, n in zip(window, x.shape[1:-1], strict=True)):
        padding = "SAME"
    layer = rng.choice(
        [
            lambda x: tf.nn.convolution(x, kernel, stride, padding, dilations=rate),
            lambda x: tf.nn.convolution(x, kernel, stride, padding) + kernel.reshape(-1)[0],
            lambda x: tf.nn.depthwise_conv2d(x, kernel, [1, stride, stride, 1], padding),
            lambda x: tf.nn.max_pool(x, window, stride, padding),
            lambda x: tf.nn.avg_pool(x, window, stride, padding),
        ]
    )
    # With more channels TensorFlow would make groups, whose number ONNX must know beforehand.
    return lambda x: layer(with_last_dim(x, kernel.shape[-2]))


@step(SMOOTH)
def resize(rng, x):
    method = rng.choice(["bilinear", "nearest"])
    size = rng.choice([None, [rng.randint(1, 7), rng.randint(1, 7)]])
    return lambda x: tf.image.resize(x, size or 2 * tf.shape(x)[1:3], method)


@step(JUMPY, weight=2)
def control_flow(rng, x):
    iterations = rng.randint(0, 3)

    def repeat(x, body, **options):
        return tf.while_loop(
            lambda i, _: i < iterations, lambda i, y: (i + 1, body(y)), (0, x), **options
        )[1]

    def grow(x):
        invariants = (tf.TensorShape([]), tf.TensorShape([None, *x.shape[1:]]))
        return repeat(x, lambda y: tf.concat([y, x[:1]], 0), shape_invariants=invariants)

    return rng.choice(
        [
            lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: -x, lambda: x[:1] + x[:1]),
            lambda x: repeat(x, lambda y: x - y),
            lambda x: tf.map_fn(lambda row: row + row, x),
            lambda x: tf.scan(tf.maximum, x),
            grow,
        ]
    )
