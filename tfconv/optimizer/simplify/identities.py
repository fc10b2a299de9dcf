"""Drop nodes that change nothing, and merge neighbors of the same op."""

from __future__ import annotations

from tfconv.ir import Builder, Node, Value
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.ops.operands import broadcast, constant_ints
from tfconv.ir.rewrite import Attr, Constant, P, Rules, Scalar, has_single_use
from tfconv.optimizer.queries import is_all

RULES = Rules()

_NEUTRAL = {"Add": 0, "And": 1, "Div": 1, "Mul": 1, "Or": 0, "Pow": 1, "Sub": 0, "Xor": 0}
_JOINED_MASKS = P["And", "Or"]("mask", "other")


@RULES.matching(P[_NEUTRAL]("x", Constant("other")))
def drop_neutral_operand(b: Builder, node: Node, x: Value, other: Value) -> Value | None:
    return x if is_all(other, _NEUTRAL[node.op]) and _fits(b, x, other) else None


def _fits(b: Builder, x: Value, other: Value) -> bool:
    """Whether broadcasting with `other` leaves `x` as it is."""
    shape = b.shapes.resolve_shape(broadcast(x.shape, other.shape))
    return other.rank == 0 or (shape is not None and shape == x.shape)


@RULES.matching(P.Neg(P.Neg("x")) | P.Not(P.Not("x")))
def cancel_double_negation(b: Builder, x: Value) -> Value:
    return x


@RULES.matching(P.Where(P.Not("condition"), "x", "y"))
def swap_negated_choice(b: Builder, condition: Value, x: Value, y: Value) -> Value:
    return b.Where(condition, y, x)


@RULES.on(*set(ops_with(Trait.BROADCASTING)) - {"PRelu"})
def broadcast_without_expand(b: Builder, node: Node) -> Value | None:
    """An operand need not be stretched to a shape that the op gives it anyway."""
    if len(node.inputs) not in (2, 3) or node.output.shape is None:
        return None
    for position, x in enumerate(node.inputs):
        if (small := _unstretched(b, x)) is None:
            continue
        inputs = [*node.inputs[:position], small, *node.inputs[position + 1 :]]
        shape = inputs[0].shape
        for other in inputs[1:]:
            shape = broadcast(shape, other.shape)
        if b.shapes.resolve_shape(shape) == node.output.shape:
            return b.apply(node.op, *inputs, **node.attrs)
    return None


def _unstretched(b: Builder, x: Value) -> Value | None:
    """The smaller value that `x` is a broadcast of, if there is one."""
    node = x.producer
    if node is None:
        return None
    if node.op == "ConstantOfShape" and "value" in node.attrs:
        return b.const(node.attrs["value"].load().reshape(()))
    for found in _JOINED_MASKS.search(x, {}):  # Keras widens a mask with one that is all true.
        other = found["other"]
        fill = _unstretched(b, other) if other.op in ("ConstantOfShape", "Expand") else other
        if fill and is_all(fill, _NEUTRAL[node.op]):
            return found["mask"]
    if node.op == "Tile" and (repeats := constant_ints(node.inputs[1])):
        sizes = zip(node.inputs[0].shape or [None] * len(repeats), repeats, strict=True)
        return node.inputs[0] if all(1 in pair for pair in sizes) else None
    return node.inputs[0] if node.op == "Expand" else None


_WRAPPED = P.Where(
    P.Less("indices", 0), P.Add("indices", Scalar("size")), "indices", name="wrapped"
)


@RULES.matching(P.Gather("x", _WRAPPED, axis=Attr("axis")))
def gather_from_the_end(
    b: Builder, x: Value, indices: Value, wrapped: Value, size: int, axis: int
) -> Value | None:
    """Keras 3 wraps an embedding's negative indices, which ONNX's Gather does itself."""
    is_same = x.shape and x.shape[axis] == size and indices.shape == wrapped.shape
    return b.Gather(x, indices, axis=axis) if is_same else None


@RULES.matching(P.Clip(P.Clip("x", Scalar("low"), Scalar("high")), Scalar("least"), Scalar("most")))
def merge_clips(
    b: Builder, x: Value, low: float, high: float, least: float, most: float
) -> Value | None:
    """Two Clips whose ranges overlap are one, as in a ReLU6 before fake quantization."""
    overlap = low <= high and least <= most and low <= most and least <= high
    return b.Clip(x, max(low, least), min(high, most)) if overlap else None


@RULES.on("Concat")
def merge_concats(b: Builder, node: Node) -> Value | None:
    """Flatten nested Concats from the outermost one, so that a long chain takes linear time."""
    axis = node.attrs["axis"]

    def nested(x: Value) -> Node | None:
        concat = x.producer if x.op == "Concat" and has_single_use(x) else None
        return concat if concat and concat.attrs["axis"] == axis else None

    user = next(iter(node.output.users), node)
    if user.op == "Concat" and user.attrs["axis"] == axis and nested(node.output):
        return None
    parts, seen = [], set()
    pending = node.inputs[::-1]
    while pending:
        x = pending.pop()
        if x in seen:  # Opening a part that is used twice could double the work at every level.
            return None
        if concat := nested(x):
            seen.add(x)
            pending += reversed(concat.inputs)
        elif x.shape is None or x.shape[axis] != 0:
            parts.append(x)
    return b.Concat(*parts, axis=axis) if parts and parts != node.inputs else None


@RULES.matching(P.Slice(P.Slice(..., node="inner").single_use(), ...))
def merge_slices(b: Builder, node: Node, inner: Node) -> Value | None:
    """Two Slices along different axes are one."""
    if node.output.shape is None:
        return None
    first, second = _bounds(inner), _bounds(node)
    if first is None or second is None or set(first[2]) & set(second[2]):
        return None
    starts, ends, axes, steps = (a + z for a, z in zip(first, second, strict=True))
    return b.Slice(inner.inputs[0], starts, ends, axes, None if set(steps) == {1} else steps)


def _bounds(node: Node) -> list[list[int]] | None:
    """A Slice's starts, ends, axes and steps, if they are constants."""
    if not all(x is None or x.is_constant for x in node.inputs[1:]):
        return None
    starts, ends, axes, steps = (constant_ints(node.input_at(i)) or [] for i in range(1, 5))
    return [starts, ends, axes or list(range(len(starts))), steps or [1] * len(starts)]
