"""Recognize rotary position embeddings, which turn pairs of features by an angle.

The two features of a pair lie `stride` elements apart: half a head, or 1 if they are interleaved.
"""

from __future__ import annotations

import numpy as np

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.dims import product
from tfconv.ir.idioms import END, slice_axis
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.rewrite import Declined, Ints, Maybe, OnnxStage, P, Pattern, Rules, Var, match
from tfconv.optimizer.simplify.measuring import SizeBuilder

_RULES = Rules()

_RESHAPING = tuple(ops_with(Trait.RESHAPES))
_DEEPEST_LOOK = 16
_SLICE = P.Slice("x", Ints("start"), Ints("end"), Ints("axes"), Maybe(Ints("step")))


def fuse_rotary(stage: OnnxStage) -> bool:
    return stage.context.target.has("RotaryEmbedding", DType.FLOAT32) and _RULES.apply(stage)


def _reshaped(pattern: Pattern) -> Pattern:
    return pattern.through(*_RESHAPING)


def _paired(first: Pattern, second: Pattern) -> Pattern:
    return _reshaped(P.Concat(_reshaped(first), _reshaped(second), node="concat"))


_FIRST, _SECOND = (P["Slice", "Split"](..., name=name) for name in ("first", "second"))
_TURNED = _paired(P.Neg(_reshaped(_SECOND)), _FIRST)
_FLOAT_X = Var("x").having(dtype=DType.FLOAT32)


@_RULES.matching(P.Add(P.Mul(_FLOAT_X, "cos"), P.Mul(_TURNED, "sin", node="term")))
def whole_heads(
    b: Builder,
    node: Node,
    x: Value,
    term: Node,
    first: Value,
    second: Value,
    concat: Node,
    cos: Value,
    sin: Value,
) -> Value | None:
    """`x * cos + concat(-second, first) * sin`"""
    found, turned = _halves(first, second, concat), term.inputs[term.inputs[0] is sin]
    if not found or found[0] is not x or not x.shape or turned.shape != x.shape:
        return None
    stride, depth = found[1], x.shape[-1]
    if not all(t.shape and t.shape[-1] == depth and _repeats(t, stride) for t in (cos, sin)):
        raise _unfused("the two features of a pair may have different angles")
    stop, step = (END, 2) if stride == 1 else (stride, 1)
    cos, sin = (slice_axis(b, table, -1, 0, stop, step) for table in (cos, sin))
    return _rotary(b, node.output, x, stride, cos, sin)


@_RULES.matching(
    _paired(
        P.Sub(P.Mul(_FIRST, "cos"), P.Mul(_SECOND, "sin"), name="half"),
        P.Add(P.Mul("second", "cos"), P.Mul("first", "sin")),
    )
)
def half_heads(
    b: Builder,
    node: Node,
    first: Value,
    second: Value,
    half: Value,
    concat: Node,
    cos: Value,
    sin: Value,
) -> Value | None:
    """`concat(first * cos - second * sin, second * cos + first * sin)`"""
    found, shape = _halves(first, second, concat), node.output.shape
    if not found or first.dtype is not DType.FLOAT32 or not shape or not half.shape:
        return None
    if shape != (*half.shape[:-1], half.shape[-1] * 2) or half.rank != first.rank:
        return None
    return _rotary(b, node.output, *found, cos, sin)


def _unfused(reason: str) -> Declined:
    return Declined(f"is not fused into RotaryEmbedding: {reason}")


def _halves(first: Value, second: Value, concat: Node) -> tuple[Value, int] | None:
    """The tensor that `first` and `second` are split from and `concat` rejoins, and the stride."""
    x = first.producer.inputs[0] if first.producer else first
    depth = x.shape[-1] if x.shape else None
    part = concat.inputs[0].shape
    if not isinstance(depth, int) or depth % 2 or not part or part != concat.inputs[1].shape:
        return None
    stride = product(part[concat.attrs["axis"] :])
    if not depth or not isinstance(stride, int) or stride not in (1, depth // 2):
        return None
    pairs = np.arange(depth).reshape(-1, 2, stride)
    taken = [_features(half, x, depth) for half in (first, second)]
    return (x, stride) if taken == [pairs[:, i].ravel().tolist() for i in (0, 1)] else None


def _features(half: Value, x: Value, depth: int) -> list[int] | None:
    """The positions on the last axis of `x` that `half` holds."""
    node, last = half.producer, (x.rank or 0) - 1
    if node is None or node.inputs[0] is not x or half.shape != (*(x.shape or ())[:-1], depth // 2):
        return None
    if node.op == "Split" and len(node.outputs) == 2:
        return list(range(depth))[node.outputs.index(half) * depth // 2 :][: depth // 2]
    found = match(_SLICE, half)
    if not found or found["axes"] != [last] or (step := found.get("step", [1])[0]) < 0:
        return None
    return list(range(depth))[found["start"][0] : found["end"][0] : step]


def _repeats(table: Value, stride: int, depth: int = 0) -> bool:
    """Whether a table of sines or cosines has the same value for both features of each pair."""
    node, shape = table.producer, table.shape
    if table.tensor:
        if table.tensor.size % (2 * stride):
            return False
        pairs = table.tensor.load().reshape(-1, 2, stride)
        return np.array_equal(pairs[:, 0], pairs[:, 1])
    if node is None or not shape or depth == _DEEPEST_LOOK:
        return False
    if node.op in _RESHAPING:
        return _repeats(node.inputs[0], stride, depth + 1)
    if node.op == "Concat" and node.inputs == [node.inputs[0]] * 2:
        part = node.inputs[0].shape or ()
        return product(part[node.attrs["axis"] :]) == stride
    if node.op == "Tile" and (part := node.inputs[0].shape or ()) and stride == part[-1]:
        return shape[-1] == 2 * stride
    if not isinstance(shape[-1], int) or shape[-1] % (2 * stride):
        return False
    if node.op in ops_with(Trait.ELEMENTWISE):
        varying = [x for x in node.inputs if x and (x.shape is None or product(x.shape[-1:]) != 1)]
    elif _keeps_last_axis(node):
        varying = node.inputs[:1]
    else:
        return False
    return all(
        (x.shape or ())[-1:] == shape[-1:] and _repeats(x, stride, depth + 1) for x in varying
    )


def _keeps_last_axis(node: Node) -> bool:
    last = (node.inputs[0].rank or 0) - 1 if node.inputs else -1
    if node.op == "Gather":
        return bool(0 <= node.attrs["axis"] < last)
    if node.op == "Transpose":
        return bool(node.attrs["perm"][-1] == last)
    if found := match(P.Slice("_", "_", "_", Ints("axes"), ...), node.output):
        return last not in found["axes"]
    return node.op in ("Expand", "Tile")


def _rotary(b: Builder, y: Value, x: Value, stride: int, cos: Value, sin: Value) -> Value:
    """The value of `y`. `cos` and `sin` have an angle for each pair, and broadcast against it."""
    shape = y.shape or ()
    if len(shape) not in (3, 4) or x.rank != len(shape) or cos.shape != sin.shape or 0 in shape:
        raise _unfused("it is not applied to [batch, steps, heads, features]")
    angles = (1,) * (len(shape) - (cos.rank or 0)) + (cos.shape or ())
    # The angles are the same for all heads, so they tell the heads from the steps.
    head_axis = next((axis for axis in (2, 1) if len(shape) == 4 and angles[axis] == 1), None)
    heads = 1 if head_axis is None else shape[head_axis]
    if cos.shape is None or (len(shape) == 4 and head_axis is None) or not isinstance(heads, int):
        raise _unfused("its angles differ between heads, or their number is not known")
    batch, steps, depth = (dim for axis, dim in enumerate(shape) if axis != head_axis)
    sizer = SizeBuilder(b, [x, cos])
    rows = tuple(dim for axis, dim in enumerate(angles) if axis != head_axis)
    tables = [sizer.expand(sizer.reshape(t, rows), (batch, steps, depth // 2)) for t in (cos, sin)]
    x, interleaved = sizer.expand(x, shape), (stride == 1) or None
    if head_axis == 1:
        return b.RotaryEmbedding(x, *tables, interleaved=interleaved)
    joined = sizer.reshape(x, (batch, steps, heads * depth))
    turned = b.RotaryEmbedding(joined, *tables, interleaved=interleaved, num_heads=heads)
    return sizer.reshape(turned, shape)
