"""Find the sequence behind a reversal, so that a node can run backwards instead."""

from __future__ import annotations

from collections.abc import Callable

from tfconv.ir import Builder, Node, Value
from tfconv.ir.idioms import flip, uncast
from tfconv.ir.ops.operands import constant_ints

_BEFORE_ANY_START = -(2**31) + 1


def flipped(b: Builder, x: Value, axis: int = 0) -> Value:
    return before_flip(b, x, axis) or flip(b, x, axis)


def before_flip(b: Builder, x: Value, axis: int = 0) -> Value | None:
    """`x` as it would be without its reversal along `axis`, if it had one."""
    return _without(b, x, axis, lambda node, along: flip_axis(node) == along)


def before_reversal_within(b: Builder, x: Value, lengths: Value, axis: int = 0) -> Value | None:
    """`x` before a ReverseSequence of its first `lengths` steps, if it had one."""

    def fits(node: Node, along: int) -> bool:
        is_reversal = node.op == "ReverseSequence" and node.attrs.get("time_axis", 0) == along
        return is_reversal and uncast(node.inputs[1]) is uncast(lengths)

    return _without(b, x, axis, fits)


def flip_axis(node: Node) -> int | None:
    """The one axis that `node` reverses whole, if that is what it does."""
    if node.op != "Slice" or len(node.inputs) < 5:
        return None
    starts, ends, axes, steps = map(constant_ints, node.inputs[1:])
    is_whole = starts == steps == [-1] and ends and ends[0] <= _BEFORE_ANY_START
    return axes[0] if is_whole and axes else None


def _without(
    b: Builder, x: Value, axis: int, is_reversal: Callable[[Node, int], bool]
) -> Value | None:
    perm = x.producer.attrs["perm"] if x.producer and x.op == "Transpose" else None
    node = x.producer.inputs[0].producer if x.producer and perm else x.producer
    if node is None or (perm and node.op == "ReverseSequence" and sorted(perm[:2]) != [0, 1]):
        return None
    if not is_reversal(node, perm[axis] if perm else axis):
        return None
    return b.Transpose(node.inputs[0], perm=perm) if perm else node.inputs[0]
