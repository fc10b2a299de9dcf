"""Handlers, and the table that selects them.

A handler builds the ONNX nodes for one source op:

    @handler("Cumsum")
    def cumsum(b: Builder, x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
        return b.CumSum(x, axis, exclusive=exclusive, reverse=reverse)

Positional parameters take the op's inputs. One annotated `list[...]` takes a list input, and
several such share the inputs evenly. Keyword-only parameters take the attributes of the same name;
`node` takes the source node, and `call` a `Call` that translates a subgraph. It returns an operand
or a sequence of them, which may leave out trailing outputs, or raises `Unsupported`.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from tfconv.errors import Unsupported
from tfconv.handlers.common.operands import Call, Complex, Composite, Operand
from tfconv.ir import Builder, Node, Value

_F = TypeVar("_F", bound=Callable[..., Any])


class Handler:
    """A handler's function, and how to call it."""

    def __init__(
        self, function: Callable[..., Any], *, limits: str = "", linear: bool = False
    ) -> None:
        self.function = function
        self.limits = limits
        self.linear = linear
        self.for_complex: Handler | None = None

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())[1:]

    def __call__(self, b: Builder, node: Node, inputs: Sequence[Any], call: Call) -> list[Operand]:
        if any(isinstance(x, Complex) for x in inputs) or any(
            value.dtype.is_complex for value in node.outputs
        ):
            if self.for_complex:
                return self.for_complex._run(b, node, inputs, call)
            if self.linear and any(isinstance(x, Complex) for x in inputs):
                return self._run_on_each_part(b, node, inputs, call)
        return self._run(b, node, inputs, call)

    def _run(self, b: Builder, node: Node, inputs: Sequence[Any], call: Call) -> list[Any]:
        offered = {**node.attrs, "node": node, "call": call}
        keywords = {}
        for parameter in self._parameters:
            if parameter.kind is parameter.KEYWORD_ONLY and parameter.name in offered:
                keywords[parameter.name] = offered[parameter.name]
            elif parameter.kind is parameter.KEYWORD_ONLY and parameter.default is parameter.empty:
                raise Unsupported(f"lacks its attribute {parameter.name!r}")
        result = self.function(b, *self._arguments(inputs), **keywords)
        return [result] if isinstance(result, Value | Composite) else list(result)

    def _run_on_each_part(
        self, b: Builder, node: Node, inputs: Sequence[Any], call: Call
    ) -> list[Operand]:
        real = self._run(b, node, [x.real if isinstance(x, Complex) else x for x in inputs], call)
        imag = self._run(b, node, [x.imag if isinstance(x, Complex) else x for x in inputs], call)
        return [
            Complex(re, im) if value.dtype.is_complex else re
            for value, re, im in zip(node.outputs, real, imag, strict=False)
        ]

    def _arguments(self, inputs: Sequence[Any]) -> list[Any]:
        formals = [p for p in self._parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
        lists = [p for p in formals if str(p.annotation).startswith("list[")]
        list_length = (len(inputs) - len(formals) + len(lists)) // max(len(lists), 1)
        arguments: list[Any] = []
        left = list(inputs)
        for formal in formals:
            if formal.kind is formal.VAR_POSITIONAL:
                taken, left = left, []
                arguments += taken
            elif formal in lists:
                taken, left = left[:list_length], left[list_length:]
                arguments.append(taken)
            elif left or formal.default is formal.empty:
                taken, left = left[:1], left[1:]
                if not taken:
                    raise Unsupported(f"lacks its input {formal.name!r}")
                arguments += taken
            else:
                break
            for operand in taken:
                _check_accepted(operand, formal)
        if left:
            raise Unsupported(f"has {len(inputs)} inputs, which is too many")
        return arguments


def _check_accepted(operand: Operand | None, formal: inspect.Parameter) -> None:
    if isinstance(operand, Composite):
        names = ["Operand", *(kind.__name__ for kind in type(operand).__mro__)]
        if not any(name in str(formal.annotation) for name in names):
            raise Unsupported(f"cannot take {operand.description}")


HANDLERS: dict[str, dict[int | None, Handler]] = {}
"""For each op, its handlers by the row that selects them. None stands for the op's first row."""

ABSORBED: dict[str, str] = {}
"""Ops of the table that never reach a handler, and what becomes of each."""

REFUSED: dict[str, str] = {}
"""Ops that are not in the table because ONNX cannot express them, and why."""


def handler(
    *ops: str, since: int | None = None, limits: str = "", linear: bool = False
) -> Callable[[_F], _F]:
    """Register a handler for `ops`.

    `since` names a later row of the table, for a different strategy. `limits` is a phrase for the
    coverage report. `linear` says that a complex input's parts can go through it one at a time.
    """

    def register(function: _F) -> _F:
        for op in ops:
            assert since not in HANDLERS.get(op, ()), f"{op} has a handler already"
            HANDLERS.setdefault(op, {})[since] = Handler(function, limits=limits, linear=linear)
        return function

    return register


def complex_handler(*ops: str) -> Callable[[_F], _F]:
    """Register what to use in place of the ops' handlers when an input or output is complex."""

    def register(function: _F) -> _F:
        for op in ops:
            for real in HANDLERS[op].values():
                real.for_complex = Handler(function)
        return function

    return register


def same_as_onnx(*ops: str, linear: bool = False, **renamed: str) -> None:
    """Register ops that are one ONNX op: `same_as_onnx("Abs", Maximum="Max")`."""
    for op, twin in {**dict(zip(ops, ops, strict=True)), **renamed}.items():
        handler(op, linear=linear)(_forwarding_to(twin))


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


@cache
def table() -> dict[str, dict[str, list[int]]]:
    """For each section of `opset_table.json` and each op in it, the opsets of its rows."""
    text = (Path(__file__).parents[1] / "opset_table.json").read_text(encoding="utf-8")
    sections: dict[str, dict[str, list[int]]] = {}
    for section, by_opset in json.loads(text).items():
        rows = sections[section] = {}
        for opset in sorted(by_opset, key=int):
            for op in by_opset[opset]:
                rows.setdefault(op, []).append(int(opset))
    return sections


def rows_of(op: str) -> list[int]:
    return next((rows[op] for rows in table().values() if op in rows), [])


def select(op: str, opset: int) -> Handler | None:
    """The handler of the newest row at or below `opset`.

    Below the first row it is that row's handler, since the node may yet fold away.
    """
    rows = rows_of(op)
    if not rows:
        return None
    row = max((row for row in rows[1:] if row <= opset), default=None)
    return HANDLERS.get(op, {}).get(row)
