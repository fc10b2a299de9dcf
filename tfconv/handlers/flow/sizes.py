"""Static reasoning about list lengths and indices."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.ir import Builder, Value
from tfconv.ir.dims import is_size
from tfconv.ir.idioms import int64, uncast
from tfconv.ir.ops.operands import known_size


def surely_equal(x: Value, y: Value) -> bool:
    return uncast(x) is uncast(y) or (known_size(x) is not None and known_size(x) == known_size(y))


def plus(b: Builder, x: Value, y: Value) -> Value:
    return x if y.scalar == 0 else y if x.scalar == 0 else b.Add(x, y)


def minus(b: Builder, x: Value, y: Value) -> Value:
    return x if y.scalar == 0 else b.Sub(x, y)


def at_least_zero(b: Builder, x: Value) -> Value:
    return x if (size := known_size(x)) is not None and is_size(size) else b.Max(x, 0)


def least(b: Builder, numbers: Sequence[Value]) -> Value:
    """The minimum, leaving out each operand that is provably no less than another."""
    pending, kept = list(numbers), list[Value]()
    while pending:
        number = pending.pop()
        if operands := _operands(number, "Min"):
            pending += operands
        elif not any(_is_at_least(number, other) for other in kept):
            kept = [other for other in kept if not _is_at_least(other, number)] + [number]
    return b.Min(*(int64(b, number) for number in kept))


def _is_at_least(x: Value, y: Value) -> bool:
    return any(surely_equal(each, y) for each in (x, *_operands(x, "Max")))


def _operands(number: Value, op: str) -> list[Value]:
    node = uncast(number).producer
    return node.inputs if node and node.op == op else []
