"""Fold constant per-channel scales and offsets into the layer before them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfconv.ir import Array, Builder, Node, Shape, Value
from tfconv.ir.dims import is_static, product
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.rewrite import Constant, P, Rules, match
from tfconv.optimizer.queries import LARGEST_MODERATE, is_moderate, varies_only_along

RULES = Rules()

# Each takes its input, then what multiplies it, then what is added.
_CHANNELS_FIRST = ("BatchNormalization", "Conv", "ConvTranspose", "InstanceNormalization")
_CHANNELS_LAST = ("Gemm", "LayerNormalization", "MatMul", "RMSNormalization")
_WITHOUT_BIAS = ("MatMul", "RMSNormalization")
_MOST_VIEWS = 8
_ARITHMETIC = P["Add", "Div", "Mul", "Sub"]("_", Constant("c"))


class _Tail(NamedTuple):
    """`value` is the layer's output times `scale` plus `offset`, passed through `views`."""

    value: Value
    axes: tuple[int, ...]  # Where the layer's channels lie in `value`.
    views: tuple[Node, ...] = ()
    scale: Array | None = None
    offset: Array | None = None


@RULES.on(*_CHANNELS_FIRST, *_CHANNELS_LAST)
def absorb_scale_and_offset(b: Builder, layer: Node) -> dict[Value, Value] | None:
    axes = _channel_axes(layer)
    tail = _longest_tail(layer, axes) if axes else None
    return {tail.value: _fused(b, layer, axes, tail)} if tail else None


def _channel_axes(layer: Node) -> tuple[int, ...]:
    """The output's channel axes. Empty if `layer` can absorb nothing."""
    shape, bias = layer.output.shape, layer.input_at(2)
    if not shape or len(layer.outputs) > 1 or {"alpha", "beta"} & layer.attrs.keys():
        return ()
    if bias is not None and not (bias.is_constant and bias.dtype is layer.output.dtype):
        return ()
    if layer.op == "MatMul" and layer.inputs[1].rank == 1:
        return ()
    first = 1 if layer.op in _CHANNELS_FIRST else layer.attrs.get("axis", -1) % len(shape)
    axes = (first,) if layer.op in _CHANNELS_FIRST else tuple(range(first, len(shape)))
    sizes = tuple(shape[axis] for axis in axes)
    return axes if is_static(sizes) and 0 not in sizes else ()


def _can_scale(layer: Node) -> bool:
    weights = layer.inputs[1]
    is_grouped = layer.op == "ConvTranspose" and layer.attrs.get("group", 1) > 1
    return weights.is_constant and weights.dtype is layer.output.dtype and not is_grouped


def _longest_tail(layer: Node, axes: tuple[int, ...]) -> _Tail | None:
    """Follow single users from the layer, up to the last scale or offset that it can absorb."""
    best = None
    tail: _Tail | None = _Tail(layer.output, axes)
    while tail and len(tail.value.users) == 1 and len(tail.views) <= _MOST_VIEWS:
        (user,) = tail.value.users
        if user.graph is not layer.graph:
            break
        if user.op in ("Transpose", *ops_with(Trait.RESHAPES)):
            tail = _viewed(tail, user)
            continue
        tail = _computed(tail, user)
        if tail is None or (tail.scale is not None and not _can_scale(layer)):
            break
        best = tail
    return best


def _viewed(tail: _Tail, view: Node) -> _Tail | None:
    before, after = tail.value.shape, view.output.shape
    if before is None or after is None or view.inputs[0] is not tail.value:
        return None
    if view.op == "Transpose":
        axes = tuple(view.attrs["perm"].index(axis) for axis in tail.axes)
    else:
        axes = _axes_after_reshape(tail.axes, before, after)
    return _Tail(view.output, axes, (*tail.views, view), tail.scale, tail.offset) if axes else None


def _axes_after_reshape(axes: tuple[int, ...], before: Shape, after: Shape) -> tuple[int, ...]:
    """The axes that hold just what `axes` held, if there are such."""
    if axes != tuple(range(axes[0], axes[-1] + 1)):
        return ()
    tails = [product(after[start:]) for start in range(len(after) + 1)]
    with_channels, without = product(before[axes[0] :]), product(before[axes[-1] + 1 :])
    if with_channels not in tails or without not in tails or without == 0:
        return ()
    return tuple(range(tails.index(with_channels), tails.index(without)))


def _computed(tail: _Tail, node: Node) -> _Tail | None:
    step = _scale_and_offset(node, tail)
    if step is None:
        return None
    factor, shift = step
    scale, offset = tail.scale, tail.offset
    if factor is not None:
        scale = factor if scale is None else scale * factor
        offset = None if offset is None else offset * factor
    if shift is not None:
        offset = shift if offset is None else offset + shift
    if not all(part is None or np.abs(part).max() <= LARGEST_MODERATE for part in (scale, offset)):
        return None
    return tail._replace(value=node.output, scale=scale, offset=offset)


def _scale_and_offset(node: Node, tail: _Tail) -> tuple[Array | None, Array | None] | None:
    """What `node` does to each channel of the tail's value, if that is all it does."""
    y = tail.value
    if node.op == "BatchNormalization" and tail.axes == (1,) and len(node.outputs) == 1:
        if not all(is_moderate(parameter) for parameter in node.inputs[1:]):
            return None
        gamma, beta, mean, variance = (np.array(p.array, float) for p in node.inputs[1:])
        if (variance := variance + node.attrs.get("epsilon", 1e-5)).min() <= 0:
            return None
        return gamma / np.sqrt(variance), beta - mean * gamma / np.sqrt(variance)
    found = match(_ARITHMETIC, node.output) if node.outputs else None
    if not found or not varies_only_along(found["c"], y, *tail.axes) or not is_moderate(found["c"]):
        return None
    vector = _by_channel(found["c"], tail)
    if node.op in ("Add", "Sub"):
        return None, vector if node.op == "Add" else -vector
    if node.op == "Mul":
        return vector, None
    return (1 / vector, None) if vector.all() else None


def _by_channel(constant: Any, tail: _Tail) -> Array:
    sizes: Any = [n if axis in tail.axes else 1 for axis, n in enumerate(tail.value.shape or ())]
    others = [axis for axis in range(len(sizes)) if axis not in tail.axes]
    spread = constant.array + np.zeros(sizes)
    return spread.transpose(*tail.axes, *others).ravel()


def _fused(b: Builder, layer: Node, axes: tuple[int, ...], tail: _Tail) -> Value:
    x, weights, bias = *layer.inputs[:2], layer.input_at(2)
    sizes: Any = [(layer.output.shape or ())[axis] for axis in axes]
    total: Any = bias and bias.array
    if tail.scale is not None:
        scale = tail.scale.reshape(sizes)
        total = None if total is None else total * scale
        weights = b.Mul(weights, scale.reshape(*sizes, *[1] * _axes_after_channels(layer)))
    if tail.offset is not None:
        total = tail.offset.reshape(sizes) + (0 if total is None else total)
    bias = None if total is None else b.const(total, layer.output.dtype)
    if layer.op in _WITHOUT_BIAS:
        (y,) = b.emit(layer.op, [x, weights], layer.attrs)
        y = y if bias is None else b.Add(y, bias)
    else:
        (y,) = b.emit(layer.op, [x, weights, bias, *layer.inputs[3:]], layer.attrs)
    b.refine(y, layer.output.shape)  # With the symbols that other values share.
    for view in tail.views:
        (y,) = b.emit(view.op, [y, *view.inputs[1:]], view.attrs)
    return y


def _axes_after_channels(layer: Node) -> int:
    """How many axes of the weights follow the one for the output's channels."""
    rank = layer.inputs[1].rank or 0
    return {"Conv": rank - 1, "ConvTranspose": rank - 2}.get(layer.op, layer.attrs.get("transB", 0))
