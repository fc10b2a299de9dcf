"""Merge Transposes, and push each one down past a node where that costs nothing."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.ir import Builder, Node, Shape, Value
from tfconv.ir.dims import Dim
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.rewrite import Attr, Constant, Ints, Maybe, P, Rules, match
from tfconv.optimizer.layout import moves
from tfconv.optimizer.layout.orders import Order, inverse, transposed
from tfconv.optimizer.simplify.reshapes import reshaped_to

RULES = Rules()

_NEVER_GROWING = (
    "ArgMax",
    "ArgMin",
    "Concat",
    "QuantizeLinear",
    "Slice",
    "Squeeze",
    *ops_with(Trait.REDUCES),
)
_TRANSPOSED = P.Transpose("x", perm=Attr("inner_perm"), name="before").single_use()
_QUANTIZED_WEIGHT = P.DequantizeLinear(Constant(), ...)
_PADDED_ROWS = P.Pad("x", Ints("widths"), Maybe("_"), node="pad").having(rank=3)
_SQUEEZED_IMAGE = P.Squeeze("_", [2]).having(rank=3).single_use()


@RULES.matching(
    P.Transpose(P["DequantizeLinear", "Transpose", "Unsqueeze"](..., name="x"), perm=Attr("perm"))
)
def merge_transposes(b: Builder, x: Value, perm: list[int]) -> Value:
    return transposed(b, x, perm)


@RULES.matching(P.Shape(P.Transpose("x", perm=Attr("perm"))))
def shape_before_transpose(b: Builder, node: Node, x: Value, perm: list[int]) -> Value:
    return b.Gather(b.Shape(x), perm[node.attrs.get("start") : node.attrs.get("end")])


@RULES.on(*ops_with(Trait.ELEMENTWISE), *_NEVER_GROWING)
def sink(b: Builder, node: Node) -> Value | None:
    """Move a node above the Transposes of its inputs, if they all have one permutation."""
    variables = [x for x in moves.data_inputs(node) if not _is_fixed(x)]
    transposes = [match(_TRANSPOSED, x) for x in variables]
    perms = {tuple(each["inner_perm"]) if each else None for each in transposes}
    if len(perms) != 1 or (perm := perms.pop()) is None or moves.working_rank(node) != len(perm):
        return None
    if node.op in ops_with(Trait.BROADCASTING) and all(
        x.shape != node.output.shape for x in variables
    ):
        return None
    order = inverse(perm)
    data = [moves.operand_in(b, x, order) for x in moves.data_inputs(node)]
    (result,) = moves.moved(b, node, data, order)
    return b.Transpose(result, perm=inverse(moves.output_order(node, order)))


def _is_fixed(x: Value) -> bool:
    """Whether transposing `x` costs nothing at run time."""
    return x.is_constant or x.shape == () or bool(match(_QUANTIZED_WEIGHT, x))


@RULES.matching(P.Transpose(P.Pad("x", ..., node="pad").single_use(), perm=Attr("perm")))
def rise_above_padding(b: Builder, x: Value, pad: Node, perm: list[int]) -> Value | None:
    """This puts the Pad next to the convolution that can absorb it."""
    if not moves.working_rank(pad):
        return None
    return moves.moved(b, pad, [transposed(b, x, perm)], tuple(perm))[0]


@RULES.matching(P.Reshape(_TRANSPOSED, "_", name="after"))
def sink_through_reshape(
    b: Builder, x: Value, inner_perm: list[int], before: Value, after: Value
) -> Value | None:
    shape = after.shape or ()
    order = _carried_over(inverse(inner_perm), before.shape, shape)
    result = order and reshaped_to(b, x, tuple(shape[axis] for axis in order))
    return b.Transpose(result, perm=inverse(order)) if order and result else None


@RULES.matching(
    P.Transpose(P.Reshape(_TRANSPOSED, "_", name="after").single_use(), perm=Attr("perm"))
)
def merge_across_reshape(
    b: Builder, node: Node, before: Value, after: Value, perm: list[int]
) -> Value | None:
    """In a channel shuffle, for one, the shuffle's Transpose absorbs the layout's."""
    order = _carried_over(perm, after.shape, before.shape)
    return reshaped_to(b, transposed(b, before, order), node.output.shape) if order else None


def _carried_over(order: Sequence[int], shape: Shape | None, other: Shape | None) -> Order | None:
    """Translate a permutation of `shape` across a Reshape to `other`. None if it cannot be."""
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


@RULES.matching(P.Unsqueeze(_PADDED_ROWS.single_use(), Ints("added")))
def pad_after_unsqueeze(
    b: Builder, x: Value, pad: Node, widths: list[int], added: list[int]
) -> Value:
    """This puts the Pad of a Conv1D next to its convolution."""
    begins, ends = widths[:3], widths[3:]
    for axis in added:
        begins.insert(axis, 0)
        ends.insert(axis, 0)
    return b.Pad(b.Unsqueeze(x, added), begins + ends, *pad.inputs[2:], **pad.attrs)


@RULES.on(*ops_with(Trait.ELEMENTWISE))
def sink_squeeze(b: Builder, node: Node) -> Value | None:
    """A stack of Conv1D layers stays an image of height 1, for which runtimes have fast kernels."""
    if node.output.rank != 3:
        return None
    data = moves.data_inputs(node)
    variables = [x for x in data if not x.is_constant]
    if not variables or not all(match(_SQUEEZED_IMAGE, x) for x in variables):
        return None
    images = [
        x.producer.inputs[0] if x.producer else b.Unsqueeze(x, [-2]) if x.rank else x for x in data
    ]
    return b.Squeeze(b.apply(node.op, *images, *node.inputs[len(data) :], **node.attrs), [2])
