"""Merge chains of ops that only change a shape."""

from __future__ import annotations

from tfconv.ir import Builder, Node, Shape, Value
from tfconv.ir.dims import narrowed_broadcasts
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.ops.operands import constant_ints
from tfconv.ir.rewrite import P, Rules

RULES = Rules()

_RESHAPING = tuple(ops_with(Trait.RESHAPES))


def reshaped_to(b: Builder, x: Value, shape: Shape | None) -> Value | None:
    """`x` with `shape`, if one node with constant parameters can give it."""
    if shape is None:
        return None
    if x.shape is not None:
        if x.shape == shape:
            return x
        if added := _extra_ones(shape, x.shape):
            return b.Unsqueeze(x, added)
        if dropped := _extra_ones(x.shape, shape):
            return b.Squeeze(x, dropped)
    sizes = [dim if isinstance(dim, int) else -1 for dim in shape]
    if 0 in sizes or narrowed_broadcasts(x.shape or (), shape):
        return None
    if sizes.count(-1) > 1:  # 0 copies a dim. Beside one that may be empty, -1 would be ambiguous.
        kept = zip(shape, x.shape or (), strict=False)
        for axis, (dim, before) in enumerate(kept):
            sizes[axis] = 0 if sizes[axis] == -1 and dim == before else sizes[axis]
        if -1 in sizes:
            return None
    return b.Reshape(x, sizes)


def _extra_ones(longer: Shape, shorter: Shape) -> list[int] | None:
    """The axes of size 1 without which `longer` is `shorter`."""
    extra: list[int] = []
    for axis, dim in enumerate(longer):
        position = axis - len(extra)
        if shorter[position : position + 1] != (dim,):
            if dim != 1:
                return None
            extra.append(axis)
    return extra if len(longer) - len(extra) == len(shorter) else None


@RULES.matching(P[_RESHAPING](P[_RESHAPING]("x", ...), ...))
def merge_reshapes(b: Builder, node: Node, x: Value) -> Value | None:
    if narrowed_broadcasts(x.shape or (), node.inputs[0].shape or ()):
        return None  # The first Reshape checks a size.
    if result := reshaped_to(b, x, node.output.shape):
        return result
    if node.op == "Reshape" and _means_the_same_for(node, x):
        return b.Reshape(x, node.inputs[1], **node.attrs)
    return None


def _means_the_same_for(reshape: Node, x: Value) -> bool:
    """Whether each dim that `reshape` copies from its input is also a dim of `x`."""
    if reshape.attrs.get("allowzero"):
        return True
    sizes, own = constant_ints(reshape.inputs[1]), reshape.inputs[0].shape
    if sizes is None or own is None:
        return False
    copied = [axis for axis, size in enumerate(sizes) if size == 0]
    return all((x.shape or ())[axis : axis + 1] == (own[axis],) for axis in copied)


@RULES.matching(P.Reshape("x", "_", name="y"))
def as_squeeze_or_unsqueeze(b: Builder, x: Value, y: Value) -> Value | None:
    """A Squeeze or Unsqueeze needs no shape at run time, and Transposes can pass it."""
    if x.shape is None or y.shape is None:
        return None
    only_ones_differ = _extra_ones(y.shape, x.shape) or _extra_ones(x.shape, y.shape)
    return reshaped_to(b, x, y.shape) if only_ones_differ else None
