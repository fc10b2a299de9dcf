"""Expand and Tile where they are missing, and broadcasting where it is."""

from __future__ import annotations

from tfconv.ir import Builder, DType, Node, Shape, Value
from tfconv.ir.dims import unknown
from tfconv.ir.idioms import cast, dim, iota, rank_of, shape_of, static_dim, vector
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.ops.operands import constant_ints, with_dim
from tfconv.ir.tensor import LARGE
from tfconv.legalizer.lowerings.idioms import index
from tfconv.legalizer.registry import LOWERINGS, lowering
from tfconv.legalizer.versions.editing import OLD_BINARY, OLD_VARIADIC

_MIRRORED = {op: op for op in ops_with(Trait.COMMUTATIVE)}
_MIRRORED |= {"Greater": "Less", "Less": "Greater"}
_MOST_COPIES = 64


@LOWERINGS.on(*OLD_BINARY)
def spread_the_second_input(b: Builder, node: Node) -> Value | None:
    """Before opset 7 the first input has the result's shape, and the second a run of its dims."""
    (x, y), op, result = node.inputs, node.op, node.output
    if b.target.opset >= 7 or not b.target.has(op, x.dtype):
        return None
    shape = shape_of(result)
    if x.shape != shape and y.shape == shape:
        if op == "Sub" and x.dtype.is_float:
            return b.Add(b.Neg(y), x)
        if op in _MIRRORED:
            x, y, op = y, x, _MIRRORED[op]
    x = _spread(b, x, y, shape)
    kept = [axis for axis, size in enumerate(shape_of(y)) if size != 1]
    if not kept:
        return b.apply(op, x, y)
    start = len(shape) - rank_of(y) + kept[0]
    run = shape_of(y)[kept[0] : kept[-1] + 1]
    if run != shape[start : start + len(run)]:
        return b.apply(op, x, _spread(b, y, x, shape))
    ones = [axis for axis in range(rank_of(y)) if not kept[0] <= axis <= kept[-1]]
    y = b.Squeeze(y, ones) if ones else y
    return b.verbatim(op, [x, y], {"axis": start}, [Value(result.dtype, shape)]).output


@LOWERINGS.on(*OLD_VARIADIC)
def spread_all_inputs(b: Builder, node: Node) -> Value | None:
    if b.target.opset >= 8 or not b.target.has(node.op, node.output.dtype) or len(node.inputs) != 2:
        return None
    x, y = node.inputs
    if node.op in ("Max", "Min") and x.dtype is DType.FLOAT32:
        for data, limit in ((x, y), (y, x)):
            is_number = limit.scalar is not None and limit.scalar == limit.scalar
            if is_number and data.shape == node.output.shape:
                limits = [limit.scalar, None] if node.op == "Max" else [None, limit.scalar]
                return b.Clip(data, *limits)
    shape = shape_of(node.output)
    return b.apply(node.op, _spread(b, x, y, shape), _spread(b, y, x, shape))


def _spread(b: Builder, x: Value, other: Value, shape: Shape) -> Value:
    """`x`, broadcast against `other`, with which it makes `shape`."""
    if x.shape == shape:
        return x
    lead = len(shape) - rank_of(other)
    wanted = [
        1 if axis < lead or own == size else dim(b, other, axis - lead)
        for axis, (own, size) in enumerate(zip(_padded(x, len(shape)), shape, strict=True))
    ]
    return b.refine(b.Expand(x, vector(b, *wanted)), shape)


def _padded(x: Value, rank: int) -> Shape:
    return (1,) * (rank - rank_of(x)) + shape_of(x)


@LOWERINGS.on("Expand")
def expand_by_repeating(b: Builder, node: Node) -> Value:
    x, shape = node.inputs
    result = shape_of(node.output)
    lead = len(result) - static_dim(shape, 0, "the length of the shape")
    shape = shape if shape.elements is not None else index(b, shape)
    counts: list[Value | int] = []
    for axis, (own, size) in enumerate(zip(_padded(x, len(result)), result, strict=True)):
        if own == size:
            counts.append(1)
        elif own == 1:
            counts.append(size if isinstance(size, int) else b.Gather(shape, axis - lead))
        else:  # Only a size that turns out to be 1 spreads.
            is_one = cast(b, b.Equal(dim(b, x, axis - len(result)), 1), DType.INT32)
            asked = cast(b, b.Gather(shape, axis - lead), DType.INT32)
            counts.append(b.Add(b.Mul(is_one, b.Sub(asked, 1)), 1))
    if new_axes := list(range(len(result) - rank_of(x))):
        x = b.Unsqueeze(x, new_axes)
    return b.Tile(x, vector(b, *counts))


@lowering("Tile")
def tile_axis_by_axis(b: Builder, x: Value, repeats: Value, *old_form: Value) -> Value | None:
    if old_form:
        return None
    for axis in range(rank_of(x)):
        count = b.Gather(repeats, axis)
        if count.scalar != 1:
            x = _tiled_along(b, x, axis, count)
    return x


def _tiled_along(b: Builder, x: Value, axis: int, count: Value) -> Value:
    size, times = shape_of(x)[axis], constant_ints(count)
    if times and isinstance(size, int) and size * times[0] <= LARGE * _MOST_COPIES:
        return b.Gather(x, b.const(list(range(size)) * times[0], DType.INT64), axis=axis)
    if times and 0 < times[0] <= _MOST_COPIES:
        return b.Concat(*[x] * times[0], axis=axis)
    if b.target.opset < 6 and x.dtype in (DType.FLOAT32, DType.FLOAT64):
        inputs = [x, cast(b, count, x.dtype), b.const(axis, x.dtype)]
        tiled = Value(x.dtype, with_dim(shape_of(x), axis, unknown()))
        return b.verbatim("Tile", inputs, {}, [tiled]).output
    length = dim(b, x, axis)
    positions = index(b, iota(b, b.Mul(index(b, length), index(b, count))))
    return b.Gather(x, b.Mod(positions, index(b, length), fmod=1), axis=axis)
