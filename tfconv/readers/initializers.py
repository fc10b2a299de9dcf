"""Evaluates what an initializer computes, node by node. The pipeline supplies the folding."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from tfconv.ir import Tensor, Value

Fold: TypeAlias = Callable[[Value, list[Tensor]], Tensor | None]
"""A source node's output, given its inputs. None if the builder cannot fold it."""


def evaluate(
    value: Value,
    fold: Fold,
    known: dict[Value, Tensor],
    stored: Callable[[Value], Tensor | None] = lambda value: None,
) -> Tensor | Value:
    """The tensor of `value`, or else the first value on the way to it that is not a constant.

    `stored` gives the values that are read rather than computed. `known` keeps all results.
    """
    pending, entered = [value], set()
    while pending:
        current = pending.pop()
        if current in known:
            continue
        node = current.producer
        tensor = current.tensor or (None if current in entered else stored(current))
        if tensor is None and node:
            missing = [operand for operand in node.inputs if operand not in known]
            if missing and current not in entered:
                entered.add(current)
                pending += [current, *missing]
                continue
            tensor = None if missing else fold(current, [known[x] for x in node.inputs])
        if tensor is None:
            return current
        known[current] = tensor
    return known[value]
