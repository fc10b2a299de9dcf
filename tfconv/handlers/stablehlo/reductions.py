"""reduce and map."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from tfconv.errors import Unsupported
from tfconv.handlers.arrays import reductions
from tfconv.handlers.arrays.accumulation import Reduction
from tfconv.handlers.common.operands import Call, Complex
from tfconv.handlers.registry import complex_handler, handler
from tfconv.handlers.stablehlo.bodies import Body, identity, with_initial
from tfconv.handlers.stablehlo.operands import expanded, transposed, unbroadcast
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import cast, product, rank_of, reshape, shape_of, sizes_of
from tfconv.ir.regions import Region
from tfconv.ir.rewrite import P, Pattern, match
from tfconv.ir.shapes import may_be_nan

_ONNX_OPS = {"Add": "ReduceSum", "Mul": "ReduceProd", "Max": "ReduceMax", "Min": "ReduceMin"}
_SELECT, _AND, _OR = P["stablehlo.select"], P["stablehlo.and"], P["stablehlo.or"]


def _compare(x: str, direction: str, y: str) -> Pattern:
    return P["stablehlo.compare"](x, y, comparison_direction=direction, compare_type=_is_partial)


def _is_partial(kind: object) -> bool:
    return kind != "TOTALORDER"


def _arg_extreme(direction: str) -> Pattern:
    """The index that JAX's argmax or argmin keeps: of the first NaN, else of the first extreme."""
    wins = _OR(_compare("x", direction, "y"), _compare("x", "NE", "x"), name="wins")
    return _SELECT(_OR(wins, _AND(_compare("x", "EQ", "y"), _compare("i", "LT", "j"))), "i", "j")


_ARG_EXTREMES = {"Max": _arg_extreme("GT"), "Min": _arg_extreme("LT")}


@handler("stablehlo.reduce")
def reduce(
    b: Builder,
    xs: list[Value],
    initial: list[Value],
    *,
    dimensions: Sequence[int],
    body: Region,
    call: Call,
    node: Node,
) -> list[Value]:
    if extreme := _extreme_sought(b, node, initial, dimensions):
        value = reduced(b, extreme, xs[0], dimensions)
        return [value, cast(b, _position(b, extreme, xs[0], dimensions[0]), xs[1].dtype)]
    return reduce_with(b, Body(body, call), xs, initial, dimensions)


@complex_handler("stablehlo.reduce")
def reduce_complex(
    b: Builder, z: Complex, initial: Complex, *, dimensions: Sequence[int], body: Region, call: Call
) -> Complex:
    if Body(body, call).reduction != "Add":
        raise Unsupported("can only sum a complex tensor")
    pairs = zip(z.parts(), initial.parts(), strict=True)
    return Complex(*(with_initial(b, "Add", reduced(b, "Add", x, dimensions), y) for x, y in pairs))


def reduce_with(
    b: Builder, body: Body, xs: Sequence[Value], initial: Sequence[Value], axes: Sequence[int]
) -> list[Value]:
    xs, initial = body.promoted(b, xs), body.promoted(b, initial)
    if reduction := body.reduction:
        return [with_initial(b, reduction, reduced(b, reduction, xs[0], axes), initial[0])]
    return folded(b, body, xs, initial, axes)


def reduced(b: Builder, reduction: Reduction, x: Value, axes: Sequence[int]) -> Value:
    if axes and all(shape_of(x)[axis] == 1 for axis in axes):
        return b.Squeeze(x, axes)
    if x.dtype is DType.BOOL:
        logic = reductions.reduce_any if reduction == "Max" else reductions.reduce_all
        return logic(b, x, b.const(list(axes)), keep_dims=False)
    return reductions.reduce(b, _ONNX_OPS[reduction], x, b.const(list(axes)), keep_dims=False)


def folded(
    b: Builder,
    combine: Callable[..., list[Value]],
    xs: Sequence[Value],
    initial: Sequence[Value],
    axes: Sequence[int],
) -> list[Value]:
    """A Loop over the reduced elements, in their order."""
    others = [axis for axis in range(rank_of(xs[0])) if axis not in axes]
    sizes = sizes_of(b, xs[0])
    count, kept = product(b, [sizes[axis] for axis in axes]), [sizes[axis] for axis in others]
    rows = [reshape(b, transposed(b, x, [*sorted(axes), *others]), count, *kept) for x in xs]

    def step(b: Builder, index: Value, *totals: Value) -> Step:
        return Step(combine(b, *totals, *(b.Gather(x, index) for x in rows)))

    starts = [expanded(b, x, kept) for x in initial]
    results = loop(b, step, starts, count=count)
    return [b.refine(y, x.shape) for y, x in zip(results, starts, strict=True)]


def _extreme_sought(
    b: Builder, node: Node, initial: list[Value], axes: Sequence[int]
) -> Reduction | None:
    """Which extreme the node finds, with its position, if that is what it does."""
    body = node.attrs["body"].graph
    positions = node.inputs[1].producer if len(initial) == 2 and len(axes) == 1 else None
    if not positions or positions.attrs.get("iota_dimension") != axes[0] or initial[1].scalar != 0:
        return None
    extreme: Reduction
    for extreme in ("Max", "Min"):
        found = match(_ARG_EXTREMES[extreme], body.outputs[1])
        value = match(_SELECT("wins", "x", "y"), body.outputs[0])
        if not found or not value or [found[name] for name in "xiyj"] != body.inputs:
            continue
        start = identity(b, extreme, initial[0].dtype).scalar
        if all(found[name] is value[name] for name in ("wins", "x", "y")):
            return extreme if unbroadcast(b, initial[0]).scalar == start else None
    return None


def _position(b: Builder, extreme: Reduction, x: Value, axis: int) -> Value:
    if x.dtype is DType.BOOL:
        x = cast(b, x, DType.INT32)
    if may_be_nan(x):
        is_nan = b.IsNaN(x)
        marks = cast(b, is_nan, DType.FLOAT32)
        has_nan = b.Greater(b.ReduceSum(marks, [axis]), 0)
        best = b.const(math.inf if extreme == "Max" else -math.inf, x.dtype)
        x = b.Where(has_nan, b.Where(is_nan, best, 0), x)
    return b.apply(f"Arg{extreme}", x, axis=axis, keepdims=0)


@handler("stablehlo.map")
def map_elements(b: Builder, xs: list[Value], *, body: Region, call: Call) -> list[Value]:
    return Body(body, call)(b, *xs)
