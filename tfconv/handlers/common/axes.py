"""ONNX takes most axes as attributes, where TensorFlow takes tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tfconv.ir import Builder, Value
from tfconv.ir.control import branch
from tfconv.ir.idioms import dim, dims, int64, move_axis, product, rank_of, require_int, reshape


def along_axis(
    b: Builder, x: Value, axis: Value, build: Callable[[Builder, int], Sequence[Value]]
) -> list[Value]:
    """What `build` makes for an axis of `x`. One that comes at run time chooses among Ifs."""
    if axis.is_constant:
        return list(build(b, require_int(axis, "the axis")))
    rank = rank_of(x)
    chosen = b.Mod(reshape(b, int64(b, axis), []), rank, fmod=0)

    def up_to(outer: Builder, last: int) -> Sequence[Value]:
        if last == 0:
            return build(outer, 0)
        is_last = outer.Equal(chosen, last)
        return branch(outer, is_last, lambda b: build(b, last), lambda b: up_to(b, last - 1))

    return list(up_to(b, rank - 1))


def merged(b: Builder, x: Value, count: int) -> Value:
    """With its first `count` axes as one."""
    if count == 1:
        return x
    return reshape(b, x, product(b, [dim(b, x, axis) for axis in range(count)]), dims(b, x, count))


def transposed(b: Builder, x: Value, when: bool = True) -> Value:
    """Each matrix in `x` transposed."""
    return move_axis(b, x, -1, -2) if when else x
