"""REDUCE_WINDOW and DILATE, which are parts of StableHLO's reduce_window."""

from __future__ import annotations

from tfconv.errors import Unsupported
from tfconv.handlers.common.operands import Call
from tfconv.handlers.registry import handler
from tfconv.handlers.stablehlo.bodies import Body
from tfconv.handlers.stablehlo.operands import scalars
from tfconv.handlers.stablehlo.slicing import padded
from tfconv.handlers.stablehlo.windows import reduce_windows, window_axes
from tfconv.ir import Builder, Graph, Value
from tfconv.ir.idioms import rank_of, reshape
from tfconv.ir.regions import Region

_FUNCTIONS = dict(enumerate(["add", "multiply", "minimum", "maximum", "and", "or"], 1))


@handler("tflite.REDUCE_WINDOW")
def reduce_window(
    b: Builder,
    x: Value,
    initial: Value,
    sizes: Value,
    strides: Value,
    dilations: Value,
    *,
    reduce_function: int,
    call: Call,
) -> list[Value]:
    if reduce_function not in _FUNCTIONS:
        raise Unsupported(f"has the unknown function {reduce_function}")
    graph, op = Graph(), f"stablehlo.{_FUNCTIONS[reduce_function]}"
    pair = [graph.add_input(x.dtype, ()) for _ in range(2)]
    graph.outputs = graph.add_node(op, pair, {}, [x.dtype], b.origin.name).outputs
    axes = window_axes(b, (sizes, strides, (), dilations), ())
    return reduce_windows(b, Body(Region(graph), call), [x], [reshape(b, initial, [])], axes)


@handler("tflite.DILATE")
def dilate(b: Builder, x: Value, dilations: Value, fill: Value) -> Value:
    nothing = [0] * rank_of(x)
    return padded(b, x, fill, nothing, nothing, [b.Sub(n, 1) for n in scalars(b, dilations)])
