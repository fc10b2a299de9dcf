"""Remove the Casts that neighbouring type promotions leave back to back."""

from __future__ import annotations

from tfconv.ir import Builder, Context, DType, Graph
from tfconv.ir.graph import replace
from tfconv.target.bounds import fits


def merge_casts(graph: Graph, context: Context) -> None:
    for node in graph.walk():
        first = node.inputs[0].producer if node.op == "Cast" and node.is_live else None
        if first is None or first.op != "Cast":
            continue
        x, middle, final = first.inputs[0], first.output.dtype, node.output.dtype
        # A float that is out of an integer's range does not wrap as an integer does.
        may_wrap = x.dtype.is_float and final.is_integer and not fits(x, final)
        if final is not DType.STRING and fits(x, middle) and not (may_wrap and middle.is_integer):
            replace(node.output, Builder(context, node.graph, node.origin).Cast(x, to=final))
