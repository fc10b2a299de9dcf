"""The nodes that probe_runtimes.py tries: one for each op and dtype, and some rarer forms."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tfconv.ir import Array, Builder, DType, Tensor, Value
from tfconv.ir.control import Step, branch, loop
from tfconv.ir.idioms import END
from tfconv.target.restrictions import DEFAULT_ACTIVATIONS

F32 = DType.FLOAT32


class Sample(NamedTuple):
    """Arrays among the inputs are fed. Lists and numbers are constants."""

    op: str
    inputs: tuple[Any, ...]
    build: Callable[..., list[Value]]
    is_dynamic: bool = False
    """Whether the sizes of the fed arrays are left open."""


def node(op: str, *inputs: Any, outputs: int = 1, **attrs: Any) -> Sample:
    return Sample(op, inputs, lambda b, *values: b.emit(op, values, attrs, outputs))


def sized(op: str, build: Callable[[Builder, Value], Value]) -> Sample:
    """A node that works on the run-time shape of a matrix."""
    return Sample(op, (numbers(F32, 2, 3),), lambda b, x: [build(b, x)], is_dynamic=True)


def numbers(dtype: DType, *shape: int) -> Array:
    """Distinct enough to show a wrong order, and small enough for every dtype."""
    draws = np.random.default_rng(shape).uniform(-4, 4, shape)
    if dtype is DType.BOOL:
        return np.asarray(draws > 0)
    if not dtype.is_float:
        draws = np.ceil(np.abs(draws)) * (1 if dtype.is_unsigned else np.sign(draws))
    return np.asarray(draws, dtype.numpy)


def weights(*shape: int) -> list[Any]:
    return (numbers(F32, *shape) / 8).tolist()


_UNARY = """Abs Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity IsInf
    IsNaN LeakyRelu LogSoftmax Mish Neg NonZero Not Reciprocal Relu Round Selu Shape Sigmoid Sign
    Sin Sinh Size Softmax Softplus Softsign Tan Tanh Trilu Asinh BitwiseNot Flatten"""
_BINARY = """Add And BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less
    LessOrEqual Max Min Mul Or PRelu Sub Sum Xor"""
_REDUCTIONS = "L1 L2 Max Mean Min Prod Sum SumSquare"
_GATES = {"GRU": 3, "LSTM": 4, "RNN": 1}


def plain_samples(dtype: DType) -> Iterator[Sample]:
    """The commonest form of each op, on data of `dtype`."""
    x, row, image = numbers(dtype, 2, 3, 4), numbers(dtype, 4), numbers(dtype, 1, 4, 4, 6)
    matrix, square, positive = numbers(dtype, 4, 3), numbers(dtype, 3, 3), np.abs(x)
    places = np.array([[[2, 0, 1, 1]], [[0, 1, 2, 0]]])
    yield from (node(op, x) for op in _UNARY.split())
    yield from (node(op, x, row) for op in _BINARY.split())
    yield from (node(f"Reduce{kind}", x, [1]) for kind in _REDUCTIONS.split())
    yield from (node(op, positive) for op in ("Log", "Sqrt"))
    yield from (node(op, x, axis=1) for op in ("ArgMax", "ArgMin"))
    yield from (node(op, image, blocksize=2) for op in ("DepthToSpace", "SpaceToDepth"))
    yield from (node(op, image, kernel_shape=[2, 2]) for op in ("AveragePool", "MaxPool"))
    yield from (node(op, image) for op in ("GlobalAveragePool", "GlobalMaxPool"))
    yield node("BitShift", positive, 1, direction="LEFT")
    yield node("Clip", x, 1, 3)
    yield node("Compress", x, np.array([True, False, True]), axis=1)
    yield node("Concat", x, x, axis=1)
    fill = Tensor.of(row[:1])
    yield sized("ConstantOfShape", lambda b, x: b.ConstantOfShape(b.Shape(x), value=fill))
    yield node("CumSum", x, 1)
    yield node("Det", square)
    yield node("Einsum", x, matrix, equation="abc,cd->abd")
    yield node("Expand", row, [3, 4])
    yield node("Gather", x, np.array([2, 0]), axis=1)
    yield node("GatherElements", x, places, axis=1)
    yield node("GatherND", x, np.array([[1, 2], [0, 1]]))
    yield node("Gemm", matrix, square)
    yield node("MatMul", x, matrix)
    yield node("Mod", x, row, fmod=int(dtype.is_float))
    yield Sample("OneHot", (np.array([2, 0]),), lambda b, i: [b.OneHot(i, 3, b.const(row[:2]))])
    yield node("Pad", x, [0, 1, 0, 0, 2, 1])
    yield node("Pow", positive, 2)
    yield node("Range", 0, np.asarray(5, dtype.numpy), 2)
    yield node("Reshape", x, [4, 6])
    yield node("ReverseSequence", x, np.array([2, 1, 2]))
    yield node("ScatterElements", x, places, x[:, :1], axis=1)
    yield node("ScatterND", x, np.array([[1, 2]]), row[None])
    yield node("Slice", x, [1], [END], [1])
    yield node("Split", x, [1, 2], axis=1, outputs=2)
    yield node("Squeeze", image, [0])
    yield node("Tile", x, [1, 2, 1])
    yield node("TopK", np.arange(6).astype(dtype.numpy)[[2, 5, 0, 3]], [2], outputs=2)
    yield node("Transpose", x, perm=[2, 0, 1])
    yield node("Unique", row, outputs=3, sorted=0)
    yield node("Unsqueeze", x, [1])
    yield node("Where", numbers(DType.BOOL, 3, 4), x, row)
    if dtype is F32:
        yield from _layers(x, image)


def _layers(x: Array, image: Array) -> Iterator[Sample]:
    scales = [1.0, 2.0, 0.5, 3.0]
    yield from (recurrent(op) for op in _GATES)
    yield node("Attention", image, image, image)
    yield node("BatchNormalization", image, *[scales] * 4)
    yield node("Conv", image, weights(2, 4, 2, 2))
    yield node("ConvTranspose", image, weights(4, 2, 2, 2), strides=[2, 2])
    yield node("DFT", numbers(F32, 1, 8, 2))
    yield node("GroupNormalization", image, scales, scales, num_groups=2)
    yield node("InstanceNormalization", image, scales, scales)
    yield node("LayerNormalization", x, scales, scales)
    yield node("LRN", image, size=3)
    yield node("RMSNormalization", x, scales)
    yield node("RotaryEmbedding", image, weights(1, 4, 3), weights(1, 4, 3))
    yield node("Swish", x)
    yield resize(image, "nearest", "asymmetric")
    yield Sample("If", (x, np.array(True)), _either)
    yield Sample("Loop", (x,), _doubled)


def _either(b: Builder, x: Value, condition: Value) -> list[Value]:
    return branch(b, condition, lambda b: [b.Neg(x)], lambda b: [b.Abs(x)])


def _doubled(b: Builder, x: Value) -> list[Value]:
    return [b.Neg(*loop(b, lambda b, _, y: Step([b.Add(y, y)]), [x], count=3))]


def resize(image: Array, mode: str, coordinates: str, **attrs: Any) -> Sample:
    attrs |= {"mode": mode, "coordinate_transformation_mode": coordinates}
    rounding = {"nearest_mode": "floor"} if mode == "nearest" else {}
    return node("Resize", image, None, None, [1, 4, 7, 9], **rounding | attrs)


def recurrent(op: str, *rest: Any, **attrs: Any) -> Sample:
    """`rest` are the inputs after the bias."""
    rows, sides = 2 * _GATES[op], 1 + (attrs.get("direction") == "bidirectional")
    parameters = weights(sides, rows, 4), weights(sides, rows, 2), weights(sides, 2 * rows)
    return node(op, numbers(F32, 5, 3, 4), *parameters, *rest, outputs=2, hidden_size=2, **attrs)


def rarer_forms() -> Iterator[tuple[str, Any, Sample]]:
    """A rule and its argument, with a sample that breaks it."""
    x, image, row = numbers(F32, 2, 3, 4), numbers(F32, 1, 4, 4, 6), numbers(F32, 4)
    behind = np.array([[[-1, 0, -2, 1]], [[0, -3, 2, 0]]])
    yield "non_negative", ["indices"], node("Gather", x, np.array([-1, 0]), axis=1)
    yield "non_negative", ["indices"], node("GatherElements", x, behind, axis=1)
    yield "non_negative", ["indices"], node("ScatterElements", x, behind, x[:, :1], axis=1)
    yield "constant", ["min", "max"], node("Clip", x, row[0, ...] * 0, np.abs(row[1, ...]))
    yield "constant", ["K"], node("TopK", x, np.array([2]), outputs=2)
    yield "constant", ["W"], node("Conv", image, numbers(F32, 2, 4, 2, 2))
    yield "constant", ["W"], node("ConvTranspose", image, numbers(F32, 4, 2, 2, 2))
    statistics = ["scale", "B", "input_mean", "input_var", "mean", "var"]  # Renamed in opset 14.
    yield "constant", statistics, node("BatchNormalization", image, *[np.abs(row)] * 4)
    yield "values", {"largest": [1]}, node("TopK", x, [2], largest=0, outputs=2)
    yield "values", {"exclusive": [0]}, node("CumSum", x, 1, exclusive=1)
    yield "values", {"reverse": [0]}, node("CumSum", x, 1, reverse=1)
    yield "values", {"batch_dims": [0]}, node("GatherND", x, np.array([[2], [0]]), batch_dims=1)
    for mode, others in _each_of("mode", "constant", "edge", "reflect"):
        yield "values", others, node("Pad", x, [0, 1, 0, 0, 2, 1], mode=mode)
    turned = sized("Reshape", lambda b, x: b.Reshape(x, b.Gather(b.Shape(x), [1, 0]), allowzero=1))
    yield "values", {"allowzero": [0]}, turned
    for op in ("AveragePool", "MaxPool"):
        yield "spatial_dims", [2, 3], node(op, x, kernel_shape=[2])
    for op in ("ArgMax", "ArgMin"):
        tied = node(op, np.ones((2, 3), np.float32), axis=1, select_last_index=1)
        yield "values", {"select_last_index": [0]}, tied
    twice = node("ScatterND", x, np.array([[1], [1]]), x, reduction="add")
    yield "values", {"reduction": ["none"]}, twice
    for mode, others in _each_of("mode", "nearest", "linear", "cubic"):
        yield "values", others, resize(image, mode, "half_pixel")
    grids = "align_corners", "asymmetric", "half_pixel"
    for grid, others in _each_of("coordinate_transformation_mode", *grids):
        yield "values", others, resize(image, "linear", grid)
    for rounding, others in _each_of("nearest_mode", "floor", "round_prefer_ceil"):
        yield "values", others, resize(image, "nearest", "half_pixel", nearest_mode=rounding)
    yield from _rarer_recurrent_forms()


def _each_of(name: str, *options: str) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """Each value of an attribute, with the rule that leaves it out."""
    for option in options:
        yield option, {name: [other for other in options if other != option]}


def _rarer_recurrent_forms() -> Iterator[tuple[str, Any, Sample]]:
    for op, functions in DEFAULT_ACTIVATIONS.items():
        # As tfconv writes it, with a clip that does nothing.
        masked = recurrent(op, np.int32([5, 2, 1]), clip=F32.highest)
        yield "absent", ["sequence_lens"], masked
        for other in ("Relu", "Softsign", "HardSigmoid"):
            rare = recurrent(op, activations=[name.replace("Tanh", other) for name in functions])
            yield "default_activations", True, rare
        for direction, others in _each_of("direction", "forward", "reverse", "bidirectional"):
            yield "values", others, recurrent(op, direction=direction)
    yield "values", {"linear_before_reset": [0]}, recurrent("GRU", linear_before_reset=1)
    yield "absent", ["P"], recurrent("LSTM", None, None, None, weights(1, 6))
