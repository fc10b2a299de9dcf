"""Merge Transposes, and push each one down past a node where that costs nothing."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.ir import Builder, Node, Shape, Value
from tfconv.ir.dims import Dim
from tfconv.ir.inference.rules import constant_ints
from tfconv.ir.rewrite import Rules
from tfconv.ir.schemas import BROADCASTING, POINTWISE, REDUCTIONS
from tfconv.optimizer.layout import moves
from tfconv.optimizer.layout.orders import Order, inverse, transposed
from tfconv.optimizer.queries import absorbable, optional, producer
from tfconv.optimizer.simplify.reshapes import reshaped_to

RULES = Rules()

_NEVER_GROWING = ("ArgMax", "ArgMin", "Concat", "QuantizeLinear", "Slice", "Squeeze", *REDUCTIONS)


@RULES.on("Transpose")
def merge(b: Builder, node: Node) -> Value | None:
    x = node.inputs[0]
    if x.op in ("DequantizeLinear", "Transpose", "Unsqueeze"):
        return transposed(b, x, node.attrs["perm"])
    return None


@RULES.on("Shape")
def shape_before_transpose(b: Builder, node: Node) -> Value | None:
    transpose = producer(node.inputs[0], "Transpose")
    if transpose is None:
        return None
    axes = transpose.attrs["perm"][node.attrs.get("start") : node.attrs.get("end")]
    return b.Gather(b.Shape(transpose.inputs[0]), axes)


@RULES.on(*BROADCASTING, *POINTWISE, *_NEVER_GROWING)
def sink(b: Builder, node: Node) -> Value | None:
    """A node whose inputs all come from like Transposes goes before them."""
    variables = [x for x in moves.data_inputs(node) if not _is_fixed(x)]
    transposes = [absorbable(node, x, "Transpose") for x in variables]
    perms = {tuple(each.attrs["perm"]) if each else None for each in transposes}
    if len(perms) != 1 or (perm := perms.pop()) is None or moves.working_rank(node) != len(perm):
        return None
    if node.op in BROADCASTING and all(x.shape != node.output.shape for x in variables):
        return None
    order = inverse(perm)
    data = [moves.operand_in(b, x, order) for x in moves.data_inputs(node)]
    (result,) = moves.moved(b, node, data, order)
    return b.Transpose(result, perm=inverse(moves.output_order(node, order)))


def _is_fixed(x: Value) -> bool:
    """Whether `x` takes any order for free."""
    weight = producer(x, "DequantizeLinear")
    return x.is_constant or x.shape == () or bool(weight and weight.inputs[0].is_constant)


@RULES.on("Transpose")
def rise_above_padding(b: Builder, node: Node) -> Value | None:
    """So that the Pad meets the convolution that can absorb it."""
    pad, order = absorbable(node, node.inputs[0], "Pad"), tuple(node.attrs["perm"])
    if pad is None or not moves.working_rank(pad):
        return None
    return moves.moved(b, pad, [transposed(b, pad.inputs[0], order)], order)[0]


@RULES.on("Reshape")
def sink_through_reshape(b: Builder, node: Node) -> Value | None:
    transpose, after = absorbable(node, node.inputs[0], "Transpose"), node.output.shape
    if transpose is None or not after:
        return None
    order = _carried_over(inverse(transpose.attrs["perm"]), transpose.output.shape, after)
    result = order and reshaped_to(b, transpose.inputs[0], tuple(after[axis] for axis in order))
    return b.Transpose(result, perm=inverse(order)) if order and result else None


@RULES.on("Transpose")
def merge_across_reshape(b: Builder, node: Node) -> Value | None:
    """As in a channel shuffle, whose own Transpose takes in the layout's."""
    reshape = absorbable(node, node.inputs[0], "Reshape")
    inner = reshape and absorbable(reshape, reshape.inputs[0], "Transpose")
    if reshape is None or inner is None:
        return None
    order = _carried_over(node.attrs["perm"], reshape.output.shape, inner.output.shape)
    return reshaped_to(b, transposed(b, inner.output, order), node.output.shape) if order else None


def _carried_over(order: Sequence[int], shape: Shape | None, other: Shape | None) -> Order | None:
    """The order that does for the `other` shape of a tensor what `order` does for `shape`."""
    groups = _grouped(shape, other) if shape and other else None
    if groups is None:
        return None
    starts = {}
    for axes, other_axes in groups:
        start = order.index(axes[0])
        if list(order[start : start + len(axes)]) != list(axes):
            return None
        starts[start] = other_axes
    return tuple(axis for start in sorted(starts) for axis in starts[start])


def _grouped(before: Shape, after: Shape) -> list[tuple[range, range]] | None:
    """The shortest runs of axes, before and after a Reshape, that hold the same elements."""
    groups = []
    i = j = 0
    while i < len(before) and j < len(after):
        first_i, first_j = i, j
        left: Dim = before[i]
        right: Dim = after[j]
        while left != right:
            if not isinstance(left, int) or not isinstance(right, int):
                return None
            if left < right and i + 1 < len(before):
                i += 1
                left *= before[i]
            elif left > right and j + 1 < len(after):
                j += 1
                right *= after[j]
            else:
                return None
        i, j = i + 1, j + 1
        groups.append((range(first_i, i), range(first_j, j)))
    return groups if (i, j) == (len(before), len(after)) else None


@RULES.on("Unsqueeze")
def pad_after_unsqueeze(b: Builder, node: Node) -> Value | None:
    """So that the Pad of a Conv1D meets its convolution."""
    pad, added = absorbable(node, node.inputs[0], "Pad"), constant_ints(node.inputs[1])
    if pad is None or not added or optional(pad, 3) or pad.output.rank != 3:
        return None
    if (widths := constant_ints(pad.inputs[1])) is None:
        return None
    begins, ends = widths[:3], widths[3:]
    for axis in added:
        begins.insert(axis, 0)
        ends.insert(axis, 0)
    return b.Pad(b.Unsqueeze(pad.inputs[0], added), begins + ends, *pad.inputs[2:], **pad.attrs)


@RULES.on(*BROADCASTING, *POINTWISE)
def sink_squeeze(b: Builder, node: Node) -> Value | None:
    """A stack of Conv1D layers stays an image of height 1, for which runtimes have fast kernels."""
    if node.output.rank != 3:
        return None
    data = moves.data_inputs(node)
    squeezes = [absorbable(node, x, "Squeeze") for x in data if not x.is_constant]
    axes = {
        constant_ints(optional(s, 1)) == [2] and s.output.rank == 3 if s else 0 for s in squeezes
    }
    if axes != {True}:
        return None
    images = [
        x.producer.inputs[0] if x.producer else b.Unsqueeze(x, [-2]) if x.rank else x for x in data
    ]
    return b.Squeeze(b.apply(node.op, *images, *node.inputs[len(data) :], **node.attrs), [2])
