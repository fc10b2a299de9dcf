"""Write an attention layer as one Attention node, or in the usual arrangement of plain ops."""

from __future__ import annotations

from dataclasses import replace

from tfconv.ir import DType, Value
from tfconv.ir.dims import Dim
from tfconv.ir.rewrite import Declined, match
from tfconv.optimizer.fusions.attention import masks
from tfconv.optimizer.fusions.attention.causal import is_causal
from tfconv.optimizer.fusions.attention.layers import DENSE, Layer
from tfconv.optimizer.fusions.attention.views import Group, View, arranged, leaves, size_of
from tfconv.optimizer.fusions.products import is_close
from tfconv.optimizer.simplify.measuring import SizeBuilder

_SWAP = [0, 2, 1, 3]


def as_attention(sizer: SizeBuilder, layer: Layer) -> Value:
    b, scoring = sizer.b, masks.read_scoring(layer)
    causal = len(scoring.terms) == 1 and is_causal(layer, scoring.terms[0])
    gate = None if causal else scoring.gate
    mask = None if causal else masks.additive_mask(sizer, layer, scoring.terms)
    if mask:
        # onnxruntime broadcasts a mask only along the batch and the heads.
        mask = masks.without_special_rows(b, mask if mask.rank else b.Reshape(mask, [1] * 4))
        lengths = size_of(layer.queries), size_of(layer.keys)
        mask = sizer.expand(mask, (*(mask.shape or ())[:2], *lengths))
    operands = [
        (layer.q, layer.heads, layer.queries, layer.depth),
        (layer.k, layer.kv_heads, layer.keys, layer.depth),
        (layer.v, layer.kv_heads, layer.keys, layer.value_depth),
        (layer.result, layer.heads, layer.queries, layer.value_depth),
    ]
    joined = [(x, [layer.batch, steps, [*heads, *depth]]) for x, heads, steps, depth in operands]
    split = [(x, [layer.batch, heads, steps, depth]) for x, heads, steps, depth in operands]
    is_split = _transposes(split) < _transposes(joined) + bool(layer.heads)
    is_split |= bool(gate and masks.varies_by_head(layer, gate))
    *inputs, (_, axes) = split if is_split else joined
    counts = {"q_num_heads": size_of(layer.heads), "kv_num_heads": size_of(layer.kv_heads)}
    y = b.Attention(
        *(arranged(sizer, x, groups) for x, groups in inputs),
        mask,
        scale=scoring.scale,
        is_causal=causal or None,
        **({} if is_split else counts),
    )
    if gate:
        visible = masks.has_visible_key(sizer, layer, gate)
        y = b.Mul(y, visible if is_split else b.Squeeze(visible, [1]))
    return _as_result(sizer, layer, y, axes)


def _transposes(layouts: list[tuple[View, list[Group]]]) -> int:
    return sum(
        [factor for factor in leaves(*groups) if factor in x.factors] != x.factors
        for x, groups in layouts
    )


def as_plain_ops(sizer: SizeBuilder, layer: Layer, *, is_rearranged: bool) -> Value | None:
    """The layer as MatMuls on `[batch, heads, queries, keys]`. None if that gains nothing.

    `is_rearranged` says that the source reshapes or transposes its scores.
    """
    if not layer.heads or len(leaves(layer.batch)) > 1:
        return None
    is_bert = _is_as_in_bert(layer)
    if not (is_bert or is_rearranged or layer.repeats):
        return None
    b, lead = sizer.b, [layer.batch, layer.heads]
    q = arranged(sizer, layer.q, [*lead, layer.queries, layer.depth], broadcast=[0, 2])
    k = arranged(sizer, layer.k, [*lead, layer.depth, layer.keys], broadcast=[0])
    v = arranged(sizer, layer.v, [*lead, layer.keys, layer.value_depth], broadcast=[0])
    if is_bert:
        weights = _bert_weights(sizer, layer, b.MatMul(q, k))
    else:
        weights = b.MatMul(q if layer.scale == 1 else b.Mul(q, layer.scale), k)
        for node, position, operands in layer.steps:
            inputs = {i: masks.on_score_axes(sizer, layer, x) for i, x in operands.items()}
            inputs[position] = weights
            attrs = {"axis": 3} if node.op == "Softmax" else node.attrs
            weights = b.apply(node.op, *map(inputs.get, range(len(node.inputs))), **attrs)
    return _as_result(sizer, layer, b.MatMul(weights, v), [*lead, layer.queries, layer.value_depth])


def _is_as_in_bert(layer: Layer) -> bool:
    """Whether it is what onnxruntime's transformer optimizer has a kernel for."""
    projections = [match(DENSE, view.value) for view in (layer.q, layer.k, layer.v)]
    sources = {found and found["x"] for found in projections}
    if None in sources or len(sources) > 1 or layer.repeats:
        return False
    try:
        scoring = masks.read_scoring(layer)
    except Declined:
        return False
    if scoring.gate or len(scoring.terms) > 1 or layer.q.value.dtype is not DType.FLOAT32:
        return False
    by_key = set(leaves(layer.batch, layer.keys))
    is_padding = all(by_key.issuperset(term.view.factors) for term in scoring.terms)
    return is_padding and is_close(scoring.scale, _root(size_of(layer.depth)) ** -1)


def _root(size: Dim) -> float:
    assert isinstance(size, int)
    return float(size**0.5)


def _bert_weights(sizer: SizeBuilder, layer: Layer, products: Value) -> Value:
    b = sizer.b
    scores = b.Div(products, _root(size_of(layer.depth)))
    for term in masks.read_scoring(layer).terms:
        x = masks.on_score_axes(sizer, layer, term.view)
        if isinstance(term, masks.Bias):
            mask = x if term.factor == 1 else b.Mul(x, term.factor)
        elif term.fill == -float("inf"):
            mask = b.Where(x if term.keeps else b.Not(x), b.const(0.0), term.fill)
        else:
            visible = b.Cast(x if term.keeps else b.Not(x), to=DType.FLOAT32)
            mask = b.Mul(b.Sub(1, visible), term.fill)
        scores = b.Add(scores, mask)
    return b.Softmax(scores, axis=3)


def _as_result(sizer: SizeBuilder, layer: Layer, y: Value, axes: list[Group]) -> Value:
    """`y`, which has `axes`, in the layout that the source gives the layer's result."""
    result = layer.result
    if y.rank == 4 and leaves(*axes) != result.factors:
        swapped = [axes[axis] for axis in _SWAP]
        if leaves(*swapped) == result.factors:
            y, axes = sizer.b.Transpose(y, perm=_SWAP), swapped
    if leaves(*axes) != result.factors:
        y = arranged(sizer, replace(result, value=y, axes=axes), result.axes)
    return sizer.reshape(y, result.value.shape or ())
