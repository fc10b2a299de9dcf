"""For each ONNX op: where its inputs must have their rows, for its output to have them on an axis.

A rule takes the node and an axis of its first output. It returns an axis for each input, or None
for one that all rows must share, as are those past the end of the list. It returns None itself if
the op works along that axis.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

from tfconv.batching.rows import elements_before, known_shape
from tfconv.ir import Node, Value
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.ops.operands import constant_ints, listed

Axes: TypeAlias = list[int | None]
Rule: TypeAlias = Callable[[Node, int], Axes | None]

RULES: dict[str, Rule] = {}

RECURRENT = ("GRU", "LSTM", "RNN")
_ALONG_THE_AXIS = ("Hardmax", "LogSoftmax", "LpNormalization", "Softmax", "TopK")
_REDUCING = (*ops_with(Trait.REDUCES), "ArgMax", "ArgMin")
COMBINING = frozenset({*_ALONG_THE_AXIS, *_REDUCING, "CumSum", "Einsum", "Gemm", "MatMul"})
"""Along the batch axis, these make each row's result depend on the others."""


def _rule(*ops: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def _rank(x: Value) -> int:
    return len(known_shape(x))


def _optional(node: Node, index: int) -> Value | None:
    return node.inputs[index] if index < len(node.inputs) else None


def _broadcast(node: Node, x: Value, axis: int) -> int | None:
    """The axis of `x` that lines up with the output's, counted from the end."""
    back, shape = axis - _rank(node.output), known_shape(x)
    size = shape[back] if -back <= len(shape) else 1
    return None if size == 1 and known_shape(node.output)[axis] != 1 else back


def _keeps_size(node: Node, axis: int) -> bool:
    return known_shape(node.inputs[0])[axis] == known_shape(node.output)[axis]


def _without(rank: int, axes: Iterable[int]) -> list[int]:
    dropped = {axis % rank for axis in axes}
    return [axis for axis in range(rank) if axis not in dropped]


@_rule(*ops_with(Trait.POINTWISE), "Bernoulli", "RandomNormalLike", "RandomUniformLike")
def _pointwise(node: Node, axis: int) -> Axes | None:
    return [axis]


@_rule(*ops_with(Trait.BROADCASTING))
def _broadcasting(node: Node, axis: int) -> Axes | None:
    return [_broadcast(node, x, axis) for x in node.inputs]


@_rule("DequantizeLinear", "QuantizeLinear")
def _quantization(node: Node, axis: int) -> Axes | None:
    has_many_scales = known_shape(node.inputs[1]) not in ((), (1,))
    is_along = has_many_scales and axis == node.attrs.get("axis", 1) % _rank(node.output)
    return None if is_along else [axis]


@_rule(*"AveragePool BatchNormalization Conv ConvTranspose DepthToSpace GlobalAveragePool".split())
@_rule(*"GlobalMaxPool InstanceNormalization LRN LpPool MaxPool Resize SpaceToDepth".split())
def _image_op(node: Node, axis: int) -> Axes | None:
    """A MaxPool's indices count across the rows."""
    has_indices = any(y.users for y in node.outputs[1:])
    return [0] if axis == 0 and _keeps_size(node, 0) and not has_indices else None


@_rule("DFT")
def _fourier(node: Node, axis: int) -> Axes | None:
    return [0] if axis == 0 != node.attrs.get("axis", 1) % _rank(node.output) else None


@_rule(*_ALONG_THE_AXIS, "Split")
def _along_an_axis(node: Node, axis: int) -> Axes | None:
    return None if axis == node.attrs.get("axis", -1) % _rank(node.output) else [axis]


@_rule("Concat", "GatherElements", "ScatterElements")
def _all_along_an_axis(node: Node, axis: int) -> Axes | None:
    sizes = {known_shape(x)[axis] for x in node.inputs}
    is_along = axis == node.attrs["axis"] % _rank(node.output)
    return None if is_along or len(sizes) > 1 else [axis for _ in node.inputs]


@_rule("CumSum")
def _cumulative(node: Node, axis: int) -> Axes | None:
    along = node.inputs[1].scalar
    return None if along is None or axis == along % _rank(node.output) else [axis]


@_rule("LayerNormalization")
def _layer_normalization(node: Node, axis: int) -> Axes | None:
    return [axis] if axis < node.attrs.get("axis", -1) % _rank(node.output) else None


@_rule("Trilu")
def _triangle(node: Node, axis: int) -> Axes | None:
    return [axis] if axis < _rank(node.output) - 2 else None


@_rule("ReverseSequence")
def _reverse_sequence(node: Node, axis: int) -> Axes | None:
    return [axis, 0] if axis == node.attrs.get("batch_axis", 1) else None


@_rule(*_REDUCING, "Squeeze")
def _reduction(node: Node, axis: int) -> Axes | None:
    axes = [node.attrs["axis"]] if "axis" in node.attrs else constant_ints(_optional(node, 1))
    if not axes:
        return None
    kept = _without(_rank(node.inputs[0]), axes)
    if node.op != "Squeeze" and node.attrs.get("keepdims", 1):
        return [axis] if axis in kept else None
    return [kept[axis]]


@_rule("Unsqueeze")
def _unsqueeze(node: Node, axis: int) -> Axes | None:
    added = constant_ints(node.inputs[1])
    kept = _without(_rank(node.output), added) if added else []
    return [kept.index(axis)] if axis in kept else None


@_rule("Flatten", "Reshape")
def _reshape(node: Node, axis: int) -> Axes | None:
    before = known_shape(node.inputs[0])
    wanted = elements_before(known_shape(node.output), axis)
    fitting = [each for each in range(len(before)) if elements_before(before, each) == wanted]
    return [fitting[0]] if fitting else None


@_rule("Transpose")
def _transpose(node: Node, axis: int) -> Axes | None:
    return [node.attrs["perm"][axis]]


@_rule("Expand")
def _expand(node: Node, axis: int) -> Axes | None:
    return [_broadcast(node, node.inputs[0], axis)]


@_rule("Tile")
def _tile(node: Node, axis: int) -> Axes | None:
    counts = listed(node.inputs[1])
    return [axis] if counts and counts[axis] == 1 else None


@_rule("Pad")
def _pad(node: Node, axis: int) -> Axes | None:
    widths, axes = listed(node.inputs[1]), _optional(node, 3)
    along = constant_ints(axes) if axes else list(range(_rank(node.output)))
    if widths is None or along is None:
        return None
    is_padded = axis in along and widths[along.index(axis) :: len(along)] != [0, 0]
    return None if is_padded else [axis]


def sliced_axes(node: Node) -> list[int] | None:
    axes = _optional(node, 3)
    return constant_ints(axes) if axes else list(range(len(listed(node.inputs[1]) or ()))) or None


@_rule("Slice")
def _slice(node: Node, axis: int) -> Axes | None:
    along, steps = sliced_axes(node), _optional(node, 4)
    if along is None or axis not in along:
        return [axis] if along else None
    step = (listed(steps) or [None] * len(along))[along.index(axis)] if steps else 1
    return [axis] if step == 1 and _keeps_size(node, axis) else None


@_rule("Gather")
def _gather(node: Node, axis: int) -> Axes | None:
    along, count = node.attrs["axis"], _rank(node.inputs[1])
    if along <= axis < along + count:
        return [None, axis - along]
    return [axis if axis < along else axis - count + 1]


@_rule("GatherND")
def _gather_nd(node: Node, axis: int) -> Axes | None:
    if axis < node.attrs.get("batch_dims", 0):
        return [axis, axis]
    return [None, axis] if axis < _rank(node.inputs[1]) - 1 else None


@_rule("OneHot")
def _one_hot(node: Node, axis: int) -> Axes | None:
    along = node.attrs.get("axis", -1) % _rank(node.output)
    return None if axis == along else [axis - (axis > along)]


@_rule("MatMul")
def _mat_mul(node: Node, axis: int) -> Axes | None:
    x, y = node.inputs
    back = axis - _rank(node.output)
    if _rank(x) == 1 or _rank(y) == 1:
        return [axis] if _rank(x) > 1 else None
    if back < -2:
        return [_broadcast(node, x, axis), _broadcast(node, y, axis)]
    return [-2] if back == -2 else [None, -1]


@_rule("Gemm")
def _gemm(node: Node, axis: int) -> Axes | None:
    own = axis ^ node.attrs.get("transB" if axis else "transA", 0)
    bias = [_broadcast(node, x, axis) for x in node.inputs[2:]]
    return [None, own, *bias] if axis else [own, None, *bias]


@_rule("Einsum")
def _einsum(node: Node, axis: int) -> Axes | None:
    terms, _, result = node.attrs["equation"].replace(" ", "").partition("->")
    if "." in terms or not result or any(t.count(result[axis]) > 1 for t in terms.split(",")):
        return None
    return [t.index(result[axis]) if result[axis] in t else None for t in terms.split(",")]


@_rule(*RECURRENT)
def _recurrent(node: Node, axis: int) -> Axes | None:
    """The inputs are X, W, R, B, the lengths and the first states."""
    return [1, None, None, None, 0, 1, 1] if axis == 2 and not node.attrs.get("layout") else None
