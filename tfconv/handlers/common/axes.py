"""Helpers for axes: merging, transposing, and axes that are given at run time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tfconv.ir import Builder, Value
from tfconv.ir.control import branch
from tfconv.ir.idioms import dim, dims, int64, move_axis, product, rank_of, require_int, reshape


def along_axis(
    b: Builder, x: Value, axis: Value, build: Callable[[Builder, int], Sequence[Value]]
) -> list[Value]:
    """Call `build` for an axis of `x`. A run-time axis gives nested Ifs, one branch per axis."""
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
    """Reshape `x` so that its first `count` axes become one."""
    if count == 1:
        return x
    return reshape(b, x, product(b, [dim(b, x, axis) for axis in range(count)]), dims(b, x, count))


def transposed(b: Builder, x: Value, when: bool = True) -> Value:
    """Each matrix in `x` transposed."""
    return move_axis(b, x, -1, -2) if when else x
