"""Ops that the user takes care of: with a handler of their own, or in a custom domain."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tfconv.errors import Unsupported
from tfconv.handlers.calling import Handler
from tfconv.handlers.common.operands import Call
from tfconv.handlers.registry import dispatch
from tfconv.handlers.table import rows_of
from tfconv.ir import Builder, Context, Graph, Node, Shape, Tensor, Value
from tfconv.ir.dialects import unqualified

DEFAULT_DOMAIN = "ai.onnx.converters.tensorflow"


def own_handlers(
    functions: Mapping[str, Callable[..., Any]], domains: Mapping[str, str]
) -> dict[str, Handler]:
    """`domains` says which ops pass through as they are, and into which domain."""
    passing = {op: _passing_into(domain or DEFAULT_DOMAIN) for op, domain in domains.items()}
    return {
        op: Handler(function, is_users=True) for op, function in {**passing, **functions}.items()
    }


def ops_without_rows(source: Graph) -> list[str]:
    return sorted({unqualified(node.op) for node in source.walk() if not rows_of(node.op)})


def _passing_into(domain: str) -> Callable[..., list[Value]]:
    def pass_through(b: Builder, *inputs: Value, node: Node, call: Call) -> list[Value]:
        b.note(f"is left as an op of the domain {domain}, which the runtime must provide")
        attrs = {name: value for name, value in node.attrs.items() if _is_data(value)}
        attrs.pop("xla_compiled", None)
        shapes = _known_shapes(b, node, inputs, call)
        outputs = [Value(value.dtype, shapes.get(value)) for value in node.outputs]
        op = unqualified(node.op).removeprefix("Custom:")  # TFLite's go by their own names.
        return b.verbatim(f"{domain}::{op}", inputs, attrs, outputs).outputs

    return pass_through


def _known_shapes(
    b: Builder, node: Node, inputs: Sequence[Value], call: Call
) -> dict[Value, Shape | None]:
    """The output shapes that tfconv's handler would infer, if there is one for the node."""
    if node.subgraphs():
        return {}
    try:
        results = dispatch(Builder(Context(b.target), Graph(b.graph), b.origin), node, inputs, call)
    except Unsupported:
        return {}  # Which may be why the op is passed through.
    pairs = zip(node.outputs, results, strict=False)
    return {value: result.shape for value, result in pairs if isinstance(result, Value)}


def _is_data(value: Any) -> bool:
    """Whether an ONNX attribute can hold this. Dtypes, functions and open shapes are left out."""
    if isinstance(value, list | tuple):
        return all(isinstance(item, int | float | str | bytes) for item in value)
    return isinstance(value, int | float | str | bytes | Tensor)
