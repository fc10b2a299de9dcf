"""Bind a source node's inputs and attributes to a handler's parameters, and call it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, get_args, get_origin

from tfconv.errors import Unsupported
from tfconv.handlers.common.operands import Call, Composite, Operand
from tfconv.ir import Builder, Node, Value


class _Input(NamedTuple):
    parameter: inspect.Parameter
    is_list: bool
    types: Any
    """What `isinstance` accepts for the input, or for each of a list's."""


@dataclass
class Handler:
    """See `registry.handler` for the fields. A user's handler takes tensors only."""

    function: Callable[..., Any]
    needs: str = ""
    strategy: Any = None
    limits: str = ""
    linear: bool = False
    is_users: bool = False

    def __call__(
        self, b: Builder, node: Node, inputs: Sequence[Operand | None], call: Call
    ) -> list[Operand]:
        offered = {**node.attrs, "node": node, "call": call}
        if self.strategy is not None:
            offered["strategy"] = self.strategy
        keywords = {}
        for name, is_required in self._keywords.items():
            if name in offered:
                keywords[name] = offered[name]
            elif is_required:
                raise Unsupported(f"lacks its attribute {name!r}")
        result = self.function(b, *self._arguments(inputs), **keywords)
        return [result] if isinstance(result, Value | Composite) else list(result)

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        signature = inspect.signature(self.function, eval_str=not self.is_users)
        return list(signature.parameters.values())[1:]

    @cached_property
    def _keywords(self) -> dict[str, bool]:
        return {p.name: p.default is p.empty for p in self._parameters if p.kind is p.KEYWORD_ONLY}

    @cached_property
    def _inputs(self) -> list[_Input]:
        inputs = []
        for parameter in self._parameters:
            if parameter.kind <= parameter.VAR_POSITIONAL:
                types = Value if self.is_users else parameter.annotation
                is_list = get_origin(types) is list
                inputs.append(_Input(parameter, is_list, get_args(types)[0] if is_list else types))
        return inputs

    def _arguments(self, inputs: Sequence[Operand | None]) -> list[Any]:
        lists = sum(each.is_list for each in self._inputs)
        list_length = (len(inputs) - len(self._inputs) + lists) // max(lists, 1)
        arguments: list[Any] = []
        left = list(inputs)
        for parameter, is_list, types in self._inputs:
            if parameter.kind is parameter.VAR_POSITIONAL:
                count = len(left)
            elif is_list and list_length >= 0:
                count = list_length
            elif left and not is_list:
                count = 1
            elif parameter.default is parameter.empty:
                raise Unsupported(f"lacks its input {parameter.name!r}")
            else:
                break
            taken, left = left[:count], left[count:]
            arguments += [taken] if is_list else taken
            for operand in taken:
                if operand is not None and not isinstance(operand, types):
                    raise Unsupported(f"cannot take {_described(operand)}")
        if left:
            raise Unsupported(f"has {len(inputs)} inputs, which is too many")
        return arguments


def _described(operand: Operand) -> str:
    return f"a tensor of {operand.dtype}" if isinstance(operand, Value) else operand.description
