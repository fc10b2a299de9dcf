"""Register handlers, and select one for a node by the opset table.

A handler builds the ONNX nodes for one source op:

    @handler("Cumsum")
    def cumsum(b: Builder, x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
        return b.CumSum(x, axis, exclusive=exclusive, reverse=reverse)

Positional parameters take the op's inputs, and refuse an operand of another type. One of type
`list[...]` takes a list input, and several such share the inputs evenly. Keyword-only parameters
take the attributes of the same name; `node` takes the source node, and `call` a `Call` that
translates a subgraph. A handler returns an operand or a sequence of them, which may leave out
trailing outputs, or raises `Unsupported`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from tfconv.errors import Unsupported
from tfconv.handlers.calling import Handler
from tfconv.handlers.common.lengths import with_fixed_lengths
from tfconv.handlers.common.operands import Call, Complex, Operand
from tfconv.handlers.loading import load
from tfconv.handlers.table import rows_of
from tfconv.ir import Builder, Node, Value
from tfconv.ir.builder import Capabilities

_F = TypeVar("_F", bound=Callable[..., Any])

HANDLERS: dict[str, dict[int | None, Handler]] = {}
"""For each op, its handlers by the row that selects them. None stands for the op's first row."""

COMPLEX_HANDLERS: dict[str, Handler] = {}

EQUIVALENTS: dict[str, str] = {}
"""Ops of other dialects that go to a TensorFlow op's handlers, and that op."""

ABSORBED: dict[str, str] = {}
"""Ops of the table that never reach a handler, and what becomes of each."""

REFUSED: dict[str, str] = {}
"""Other dialects' ops that ONNX cannot express, and why. TensorFlow's are in `standing`."""


class Strategy(NamedTuple):
    """One row's way to do a step that several ops share. `since` and `needs` are as a handler's."""

    step: Any
    since: int | None = None
    needs: str = ""


def handler(
    *ops: str,
    since: int | None = None,
    needs: str = "",
    strategies: Sequence[Strategy] = (),
    limits: str = "",
    linear: bool = False,
) -> Callable[[_F], _F]:
    """Register a handler for `ops`. All of an op's handlers stand in one module.

    `since` names a later row of the table, and `needs` the ONNX op that it relies on: a target
    without that op gets the row before. Where an op's rows differ in one step only, `strategies`
    registers the function for each, with that step as its `strategy` argument. `limits` is a
    phrase for the coverage report. `linear` says that a complex input's parts can go one by one.
    """

    def register(function: _F) -> _F:
        for op in ops:
            for step, row, needed in strategies or [Strategy(None, since, needs)]:
                assert row not in HANDLERS.get(op, ()), f"{op} has a handler already"
                HANDLERS.setdefault(op, {})[row] = Handler(function, needed, step, limits, linear)
        return function

    return register


def complex_handler(*ops: str) -> Callable[[_F], _F]:
    """Register what to use in place of the ops' handlers when an input or output is complex."""

    def register(function: _F) -> _F:
        COMPLEX_HANDLERS.update(dict.fromkeys(ops, Handler(function)))
        return function

    return register


def same_as_onnx(*ops: str, linear: bool = False, **renamed: str) -> None:
    """Register ops that are one ONNX op: `same_as_onnx("Abs", Maximum="Max")`."""
    for op, onnx_op in {**dict(zip(ops, ops, strict=True)), **renamed}.items():
        handler(op, linear=linear)(_forwarding_to(onnx_op))


def _forwarding_to(op: str) -> Callable[..., Value]:
    def forward(b: Builder, *inputs: Value) -> Value:
        return b.apply(op, *inputs)

    return forward


def absorbed(*ops: str, into: str) -> None:
    """Declare ops that a reader or a rewriter always takes care of. `into` says how."""
    ABSORBED.update(dict.fromkeys(ops, into))


def refused(*ops: str, cause: str) -> None:
    """Declare ops that no handler can convert. The refusal adds the cut that leaves them out."""
    REFUSED.update(dict.fromkeys(ops, cause))


def select(op: str, target: Capabilities) -> Handler | None:
    """The handler of the newest row that the target can use.

    Below the first row it is that row's handler, since the node may yet fold away.
    """
    if not rows_of(op):
        return None
    _load(op)
    if op not in HANDLERS:
        return None
    for row in reversed(rows_of(op)[1:]):
        later = HANDLERS[op][row]
        if row <= target.opset and (not later.needs or target.has(later.needs)):
            return later
    return HANDLERS[op][None]


def handler_of(b: Builder, op: str) -> Handler:
    """The handler that the table selects for `op`, for use by another op's handler."""
    chosen = select(op, b.target)
    assert chosen is not None, f"{op} has no handler"
    return chosen


@cache
def _load(op: str) -> None:
    load(op, HANDLERS)


def dispatch(b: Builder, node: Node, inputs: Sequence[Operand | None], call: Call) -> list[Operand]:
    """Convert a node with the handler that the table selects."""
    chosen = select(node.op, b.target)
    if chosen is None:
        raise Unsupported("is not supported")
    inputs = with_fixed_lengths(b, node.op, inputs)
    takes_complex = any(isinstance(x, Complex) for x in inputs)
    if takes_complex and chosen.linear:
        real = chosen(b, node, [x.real if isinstance(x, Complex) else x for x in inputs], call)
        imag = chosen(b, node, [x.imag if isinstance(x, Complex) else x for x in inputs], call)
        return list(map(_joined, node.outputs, real, imag))
    if takes_complex or any(value.dtype.is_complex for value in node.outputs):
        load(node.op, COMPLEX_HANDLERS)
        chosen = COMPLEX_HANDLERS.get(node.op, chosen)
    return chosen(b, node, inputs, call)


def _joined(output: Value, real: Operand, imag: Operand) -> Operand:
    assert isinstance(real, Value) and isinstance(imag, Value)
    return Complex(real, imag) if output.dtype.is_complex else real
