"""Random graphs made of what the passes look for, and of near misses.

A step takes the grower and a float value, and returns a float value, or None if it does not fit.
"""

import math

import numpy as np

from tfconv.ir import DType, control
from tfconv.ir.idioms import END, dim, dims, full, move_axis, reshape, split

MOVING, ROUNDING, SMOOTH = [], [], []


def step(family):
    def register(function):
        family.append(function)
        return function

    return register


class Grower:
    """`steps` never has both SMOOTH and ROUNDING, or a last digit could flip a whole step."""

    def __init__(self, b, inputs, steps, seed):
        self.b, self.values, self.steps = b, list(inputs), steps
        self.rng = np.random.default_rng(seed)

    def grow(self, count):
        for _ in range(count):
            x = self.values[-1] if self.chance(0.8) else self.pick(self.values)
            y = self.pick(self.steps)(self, x)
            if y is not None and 2 <= y.rank <= 5 and math.prod(static(y.shape)) < 2000:
                self.values.append(y)
        return [self.values[-1], self.pick(self.values)][: self.pick([1, 1, 2])]

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, probability=0.5):
        return self.rng.random() < probability

    def axis(self, x):
        return int(self.rng.integers(x.rank))

    def axes(self, x):
        choices = [[x.rank - 1], list(range(1, x.rank - 1)), list(range(1, x.rank))]
        return self.pick([*choices, [self.axis(x)]]) or [0]

    def weights(self, *shape):
        return self.b.const(self.rng.choice([-1.5, -0.5, 0.25, 0.75, 2], shape), DType.FLOAT32)

    def operand(self, x):
        """A constant that broadcasts against `x`, most often along one axis."""
        axes = self.pick([[], [x.rank - 1], [x.rank - 1], [1], self.axes(x)])
        shape = [n if i in axes and isinstance(n, int) else 1 for i, n in enumerate(x.shape)]
        return self.weights(*shape[self.pick([0, min(axes, default=x.rank)]) :])

    def partner(self, x):
        return self.pick([y for y in self.values if y.shape == x.shape])


def static(shape):
    return [n for n in shape if isinstance(n, int)]


def channels_first(g, x, layer):
    if x.rank < 3 or not isinstance(x.shape[-1], int):
        return None
    return move_axis(g.b, layer(move_axis(g.b, x, -1, 1)), 1, -1)


@step(MOVING)
def transpose(g, x):
    return g.b.Transpose(x, perm=g.rng.permutation(x.rank))


@step(MOVING)
def between_transposes(g, x):
    order = g.rng.permutation(x.rank)
    g.values.append(y := g.b.Transpose(x, perm=order))
    y = g.pick(g.steps)(g, y)
    return (y and y.rank == x.rank and g.b.Transpose(y, perm=np.argsort(order))) or None


@step(MOVING)
def unsqueeze(g, x):
    return g.b.Unsqueeze(x, [g.axis(x) + g.chance()])


@step(MOVING)
def squeeze(g, x):
    ones = [axis for axis, n in enumerate(x.shape) if n == 1]
    return g.b.Squeeze(x, [g.pick(ones)]) if ones else None


@step(MOVING)
def join_axes(g, x):
    axis = min(g.axis(x), x.rank - 2)
    sizes = g.b.Cast(g.b.Shape(x), to=DType.INT32)
    joined = g.b.ReduceProd(g.b.Slice(sizes, [axis], [axis + 2]))
    parts = g.b.Slice(sizes, [0], [axis]), joined, g.b.Slice(sizes, [axis + 2], [END])
    return reshape(g.b, x, g.b.Concat(*parts, axis=0))


@step(MOVING)
def split_axis(g, x):
    axis = g.axis(x)
    if not isinstance(n := x.shape[axis], int) or n % 2:
        return None
    return reshape(g.b, x, dims(g.b, x, 0, axis), 2, n // 2, dims(g.b, x, axis + 1))


@step(MOVING)
def flatten(g, x):
    return g.b.Flatten(x, axis=1)


@step(MOVING)
def pad(g, x):
    inner = g.chance(0.7)
    widths = [g.pick([0, 1]) * (0 < i < x.rank - 1 or not inner) for i in [*range(x.rank)] * 2]
    return g.b.Pad(x, widths, g.pick([None, None, 0.5]))


@step(MOVING)
def crop(g, x):
    axis = g.axis(x)
    start, end, stride = g.pick([(0, END, 2), (0, 2, 1), (-1, -END, -1)])
    return g.b.Slice(x, [start], [end], [axis], [stride])


@step(MOVING)
def concat(g, x):
    return g.b.Concat(x, g.partner(x), axis=g.pick([g.axis(x), -1]))


@step(MOVING)
def halves(g, x):
    axis = g.axis(x)
    if not isinstance(n := x.shape[axis], int) or n % 2:
        return None
    first, second = split(g.b, x, 2, axis)
    g.values.append(first)
    return second


@step(MOVING)
def gather(g, x):
    return g.b.Gather(x, g.pick([0, [0, -1]]), axis=g.axis(x))


@step(MOVING)
def repeat(g, x):
    axis = g.axis(x)
    tiled = g.b.Tile(g.b.Unsqueeze(x, [axis + g.chance(0.8)]), np.insert([1] * x.rank, axis + 1, 2))
    sizes = dims(g.b, x, 0, axis), g.b.Mul(dim(g.b, x, axis), 2), dims(g.b, x, axis + 1)
    return reshape(g.b, tiled, *sizes)


@step(MOVING)
def relu(g, x):
    return g.b.Relu(x)


@step(MOVING)
def bounds(g, x):
    inner, outer = g.pick([(g.b.Max, g.b.Min), (g.b.Min, g.b.Max)])
    return outer(inner(x, g.pick([-1, 0, 2])), g.pick([-1, 0, 2]))


@step(MOVING)
def neutral(g, x):
    op, number = g.pick([g.b.Add, g.b.Mul, g.b.Sub]), g.pick([0, 1])
    filled = full(g.b, g.b.Shape(x), number, x.dtype)
    return op(*[x, g.pick([number, filled, g.b.const([[number]], x.dtype)])][:: g.pick([1, -1])])


@step(MOVING)
def in_a_loop(g, x):
    def iterate(inner, _, y, kept, idle):
        y = Grower(inner, [y], [relu, bounds, neutral], g.rng.integers(99)).grow(2)[0]
        y = move_axis(inner, inner.Neg(move_axis(inner, inner.Max(y, kept), 0, -1)), -1, 0)
        return control.Step([y, kept, inner.Neg(idle)], [idle])

    results = control.loop(g.b, iterate, [x, g.partner(x), x], count=g.pick([0, 2]))
    return g.pick(results[:3])


@step(ROUNDING)
def quantize(g, x):
    axis = g.axis(x)
    shape = static([x.shape[axis]])[: g.chance()]
    scale = g.b.const(g.rng.choice([0.25, 0.5], shape), DType.FLOAT32)
    zero = g.b.const(g.rng.integers(100, 150, shape), DType.UINT8)
    integers = g.b.QuantizeLinear(x, scale, zero, axis=axis)
    return g.b.DequantizeLinear(integers, scale, zero, axis=axis)


@step(ROUNDING)
def casts(g, x):
    for _ in range(2):
        x = g.b.Cast(x, to=g.pick([DType.BOOL, DType.FLOAT16, DType.FLOAT64, DType.INT32]))
    return g.b.Cast(x, to=DType.FLOAT32)


@step(ROUNDING)
def extreme(g, x):
    if g.chance():
        return g.b.ReduceMax(x, g.axes(x), keepdims=g.chance())
    return g.b.Cast(g.b.ArgMax(x, axis=g.axis(x), keepdims=g.chance()), to=x.dtype)


@step(ROUNDING)
def choose(g, x):
    return g.b.Where(g.b.Not(g.b.Less(x, g.operand(x))), x, g.partner(x))


@step(ROUNDING)
def max_pool(g, x):
    kernel = [2] * (x.rank - 2)
    x = g.b.Pad(g.pick([x, g.b.Relu(x)]), [0, *[1] * len(kernel), 0] * 2)
    return channels_first(g, x, lambda y: g.b.MaxPool(y, kernel_shape=kernel))


@step(SMOOTH)
@step(SMOOTH)
@step(SMOOTH)
def arithmetic(g, x):
    for _ in range(g.pick([1, 2, 3])):
        op, constant = g.pick(["Add", "Div", "Mul", "Sub"]), g.operand(x)
        x = g.b.emit(op, [x, constant] if op == "Div" or g.chance(0.8) else [constant, x], {})[0]
    return x


@step(SMOOTH)
def combine(g, x):
    y = g.pick([g.partner(x), g.b.ReduceMean(x, g.axes(x)), g.b.ReduceSum(x, [0], keepdims=0)])
    return g.pick([g.b.Add, g.b.Sub])(x, y)


@step(SMOOTH)
def reduce(g, x):
    return g.pick([g.b.ReduceMean, g.b.ReduceSum])(x, g.axes(x), keepdims=g.chance())


@step(SMOOTH)
def along_an_axis(g, x):
    axis = g.axis(x)
    return g.b.Softmax(g.b.Tanh(x), axis=axis) if g.chance() else g.b.CumSum(x, axis)


@step(SMOOTH)
@step(SMOOTH)
def convolve(g, x):
    size, width = g.pick([1, 3]), g.pick([1, 2, 4])
    kernel = [size] * (x.rank - 2)
    padding = g.pick([{"pads": [size // 2] * 2 * len(kernel)}, {"auto_pad": "SAME_UPPER"}])

    def layer(y):
        if g.chance(0.2):
            return g.b.ConvTranspose(y, g.weights(y.shape[1], width, *kernel))
        if g.chance(0.2):
            return g.b.AveragePool(y, kernel_shape=kernel, **padding)
        bias = g.pick([None, g.weights(width)])
        return g.b.Conv(y, g.weights(width, y.shape[1], *kernel), bias, **padding)

    y = channels_first(g, g.pick([x, pad(g, x)]), layer)
    return y and g.pick([arithmetic, batch_norm, relu])(g, y)


@step(SMOOTH)
def downsample(g, x):
    ones, strides = [1] * (x.rank - 2), [g.pick([1, 2, 2]) for _ in range(x.rank - 2)]

    def pointwise(y, **attrs):
        return g.b.Conv(y, g.weights(y.shape[1], y.shape[1], *ones), g.weights(y.shape[1]), **attrs)

    def layer(y):
        y = g.b.Relu(g.b.Add(pointwise(y), y)) if g.chance() else y
        if g.chance():
            return pointwise(y, strides=strides, pads=[g.pick([0, 0, 1])] * 2 * len(ones))
        return g.b.AveragePool(pointwise(y), kernel_shape=ones, strides=strides)

    return channels_first(g, x, layer)


@step(SMOOTH)
def resize(g, x):
    scales, mode = [1, 1, g.pick([1, 1.25, 2]), g.pick([1, 1.25, 2])], g.pick(["linear", "nearest"])
    if x.rank != 4:
        return None
    return channels_first(g, x, lambda y: g.b.Resize(y, None, scales, mode=mode))


@step(SMOOTH)
def convolve_a_row(g, x):
    y = convolve(g, g.b.Unsqueeze(pad(g, x), [1])) if x.rank == 3 else None
    return g.b.Squeeze(y, [1]) if y and y.shape[1] == 1 else y


@step(SMOOTH)
def batch_norm(g, x):
    def layer(y):
        *parameters, variance = (g.weights(y.shape[1]) for _ in range(4))
        return g.b.BatchNormalization(y, *parameters, g.b.Abs(variance), epsilon=0.01)

    return channels_first(g, x, layer)


@step(SMOOTH)
def dense(g, x):
    if not isinstance(depth := x.shape[-1], int):
        return None
    width = g.pick([1, 4])
    y = g.b.MatMul(g.b.Reshape(x, [-1, depth]), g.weights(depth, width))
    y = g.b.Add(y, g.operand(y)) if g.chance() else y
    return reshape(g.b, y, dims(g.b, x, 0, -1), width)


@step(SMOOTH)
def normalize(g, x):
    b, axes = g.b, g.axes(x)
    mean = b.ReduceMean(x, axes)
    centered = g.pick([b.Sub(x, mean), b.Sub(x, mean), x])
    variance = b.ReduceMean(b.Mul(centered, centered), g.pick([axes, axes, g.axes(x)]))
    gain = b.Reciprocal(b.Sqrt(b.Add(variance, 0.5)))
    gain = b.Mul(gain, g.operand(x)) if g.chance() else gain
    if g.chance():
        return b.Mul(centered, gain)
    return b.Add(b.Mul(x, gain), b.Sub(g.operand(x), b.Mul(mean, gain)))


@step(SMOOTH)
def activate(g, x):
    b = g.b

    def about(number):
        return g.pick([number] * 5 + [number * 1.1, -number])

    ramp = b.Clip(b.Add(x, about(3)), 0, g.pick([6, 6, 5]))
    cubic = b.Add(x, b.Mul(b.Pow(x, 3), about(0.044715)))
    half = b.Mul(x, about(0.5))
    return g.pick(
        [
            b.Div(ramp, about(6)),
            b.Mul(x, b.Div(ramp, about(6))),
            b.Mul(b.Mul(g.partner(x), ramp), about(1 / 6)),
            b.Clip(b.Add(b.Mul(x, about(0.2)), about(0.5)), 0, 1),
            b.Mul(half, b.Sub(1, b.Erf(b.Mul(b.Neg(x), about(0.5**0.5))))),
            b.Mul(half, b.Add(1, b.Erf(b.Div(x, about(2**0.5))))),
            b.Mul(half, b.Add(1, b.Tanh(b.Mul(cubic, about((2 / math.pi) ** 0.5))))),
            b.Max(x, b.Mul(x, g.pick([0.25, 0, -0.5, 2]))),
            g.pick([b.Add, b.Sub])(b.Relu(x), b.Mul(g.operand(x), b.Relu(b.Neg(x)))),
        ]
    )
