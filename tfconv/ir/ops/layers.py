"""Matrix products, sliding windows, normalizations and quantization."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfconv.errors import Unsupported
from tfconv.ir.dims import Dim, Shape, as_size, ceil_div, derived, unknown, unknown_shape
from tfconv.ir.graph import Node, Value
from tfconv.ir.intervals import Bounds
from tfconv.ir.ops.definition import BoundsOf, Equalities, Trait, define
from tfconv.ir.ops.elementwise import same_shape
from tfconv.ir.ops.indexing import values_then_positions
from tfconv.ir.ops.operands import broadcast, misfit, sizes_in

define("BatchNormalization InstanceNormalization LayerNormalization LRN", shape=same_shape)
define("LogSoftmax LpNormalization RMSNormalization RotaryEmbedding Softmax", shape=same_shape)
define("Hardmax QuantizeLinear", Trait.DISCONTINUOUS, shape=same_shape)


def _dequantize_bounds(node: Node, y: Value, of: BoundsOf) -> Bounds | None:
    return of(node.inputs[0]) if [x.scalar for x in node.inputs[1:]] == [1, 0] else None


define("DequantizeLinear", shape=same_shape, bounds=_dequantize_bounds)


def _matmul_shape(a: Value, b: Value) -> Shape | None:
    if a.shape is None or b.shape is None:
        return None
    if not a.shape or not b.shape:
        raise misfit(a.shape, b.shape)
    batch = broadcast(a.shape[:-2], b.shape[:-2]) or ()
    return (*batch, *a.shape[-2:-1], *b.shape[1:][-1:])


def _matmul_requires(result: Shape, a: Value, b: Value) -> Equalities:
    return [(a.shape[-1], b.shape[-2:][0])] if a.shape and b.shape else []


define("MatMul", Trait.SIGN_BLIND, shape=_matmul_shape, requires=_matmul_requires, fold=np.matmul)
define("MatMulInteger", shape=lambda a, b, *zero_points: _matmul_shape(a, b))


def _attention_shape(q: Value, k: Value, v: Value, *_: Value, **attrs: Any) -> Shape | None:
    if q.shape is None or v.shape is None:
        return None
    return *q.shape[:-1], v.shape[-1] // attrs.get("kv_num_heads", 1) * attrs.get("q_num_heads", 1)


define("Attention", shape=_attention_shape)


def _gemm_shape(
    a: Value, b: Value, *_: Value, transA: int = 0, transB: int = 0, **__: Any
) -> Shape:
    left, right = a.shape or unknown_shape(2), b.shape or unknown_shape(2)
    if len(left) != 2 or len(right) != 2:
        raise misfit(left, right)
    return left[transA], right[1 - transB]


def _gemm_requires(result: Shape, a: Value, b: Value, *_: Value, **attrs: Any) -> Equalities:
    left, right = 1 - attrs.get("transA", 0), attrs.get("transB", 0)
    return [(a.shape[left], b.shape[right])] if a.shape and b.shape else []


define("Gemm", shape=_gemm_shape, requires=_gemm_requires)


def _einsum_shape(*xs: Value, equation: str) -> Shape | None:
    terms, arrow, result = equation.replace(" ", "").replace("...", ".").partition("->")
    if not arrow:
        once = sorted(c for c in terms if c.isalpha() and terms.count(c) == 1)
        result = "." * ("." in terms) + "".join(once)
    sizes: dict[str, Shape | None] = {}
    for term, x in zip(terms.split(","), xs, strict=True):
        if x.shape is None and "." in term:
            return None
        shape = unknown_shape(len(term)) if x.shape is None else x.shape
        spare = len(shape) - len(term) + 1
        if spare < 0 or (spare != 1 and "." not in term):
            raise misfit(*(x.shape for x in xs))
        for label in term:
            width = spare if label == "." else 1
            sizes[label], shape = broadcast(sizes.get(label, ()), shape[:width]), shape[width:]
    return tuple(dim for label in result for dim in sizes.get(label) or ())


define(
    "Einsum",
    Trait.SIGN_BLIND,
    shape=_einsum_shape,
    fold=lambda *xs, equation: np.einsum(equation, *xs),
)


def _image_shape(x: Value, rank: int) -> Shape:
    if x.shape is not None and len(x.shape) != rank:
        raise Unsupported(f"needs an input of rank {rank}, and gets one of rank {len(x.shape)}")
    return x.shape or unknown_shape(rank)


def _window_counts(
    sizes: Shape,
    *,
    kernel_shape: Shape,
    strides: list[int] | None = None,
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    **_: Any,
) -> list[Dim]:
    """How many places a window takes along each spatial axis."""
    if 0 in kernel_shape:
        raise Unsupported("has an empty window")
    result = []
    for axis, size in enumerate(sizes):
        stride = strides[axis] if strides else 1
        reach = (kernel_shape[axis] - 1) * (dilations[axis] if dilations else 1) + 1
        room = size + (sum(pads[axis :: len(sizes)]) if pads else 0) - reach
        if stride < 1:
            raise Unsupported(f"has a stride of {stride}")
        if auto_pad.startswith("SAME"):
            result.append(ceil_div(size, stride))
        elif isinstance(room, int) and room < 0:
            raise misfit(sizes, tuple(kernel_shape))
        else:
            result.append(unknown() if ceil_mode else as_size((room + stride) // stride))
    return result


def _conv_shape(x: Value, w: Value, *_: Value, **window: Any) -> Shape | None:
    if w.shape is None:
        return None if x.shape is None else (x.shape[0], *unknown_shape(len(x.shape) - 1))
    shape = _image_shape(x, len(w.shape))
    return (
        shape[0],
        w.shape[0],
        *_window_counts(shape[2:], **{"kernel_shape": w.shape[2:], **window}),
    )


def _conv_requires(result: Shape, x: Value, w: Value, *_: Value, **attrs: Any) -> Equalities:
    return [(x.shape[1], w.shape[1] * attrs.get("group", 1))] if x.shape and w.shape else []


define("Conv", shape=_conv_shape, requires=_conv_requires)


def _conv_transpose_shape(
    x: Value, w: Value, *_: Value, group: int = 1, **window: Any
) -> Shape | None:
    if w.shape is None:
        return None if x.shape is None else (x.shape[0], *unknown_shape(len(x.shape) - 1))
    shape = _image_shape(x, len(w.shape))
    channels = w.shape[0] if isinstance(w.shape[0], int) else shape[1]
    if 0 in w.shape[2:] or (isinstance(channels, int) and channels % group):
        raise misfit(shape, w.shape)
    count = len(shape) - 2
    sizes = []
    for axis, size in enumerate(shape[2:]):
        stride = window.get("strides", [1] * count)[axis]
        reach = (w.shape[2 + axis] - 1) * window.get("dilations", [1] * count)[axis] + 1
        extra = window.get("output_padding", [0] * count)[axis]
        cropped = sum(window.get("pads", [])[axis::count])
        is_same = window.get("auto_pad", "").startswith("SAME")
        sizes.append(as_size(size * stride + (0 if is_same else reach + extra - cropped - stride)))
    return shape[0], w.shape[1] * group, *window.get("output_shape", sizes)


def _conv_transpose_requires(result: Shape, x: Value, w: Value, *_: Value, **__: Any) -> Equalities:
    return [(x.shape[1], w.shape[0])] if x.shape and w.shape else []


define("ConvTranspose", shape=_conv_transpose_shape, requires=_conv_transpose_requires)


def _pool_shape(x: Value, **window: Any) -> Shape:
    shape = _image_shape(x, 2 + len(window["kernel_shape"]))
    return *shape[:2], *_window_counts(shape[2:], **window)


def _global_pool_shape(x: Value) -> Shape | None:
    return None if x.shape is None else (*x.shape[:2], *[1] * (len(x.shape) - 2))


define("AveragePool LpPool", shape=_pool_shape)
define("MaxPool", Trait.SELECTS, shape=_pool_shape, bounds=values_then_positions)
define("GlobalAveragePool GlobalMaxPool", shape=_global_pool_shape)


def _depth_to_space_shape(x: Value, *, blocksize: int, **_: Any) -> Shape:
    n, c, h, w = _image_shape(x, 4)
    return n, c // blocksize**2, h * blocksize, w * blocksize


def _space_to_depth_shape(x: Value, *, blocksize: int) -> Shape:
    n, c, h, w = _image_shape(x, 4)
    return n, c * blocksize**2, h // blocksize, w // blocksize


define("DepthToSpace", Trait.MOVES_DATA, shape=_depth_to_space_shape)
define("SpaceToDepth", Trait.MOVES_DATA, shape=_space_to_depth_shape)


def _resize_shape(
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    *,
    axes: list[int] | None = None,
    **_: Any,
) -> Shape | None:
    if x.shape is None:
        return None
    along = axes or range(len(x.shape))
    factors = scales.array if scales else None
    resized: Any = sizes and sizes_in(sizes)
    if factors is not None and factors.size:
        resized = [_scaled(x.shape[axis], factors[i]) for i, axis in enumerate(along)]
    dims = list(x.shape)
    for axis, dim in zip(along, resized or unknown_shape(len(along)), strict=True):
        dims[axis] = dim
    return tuple(dims)


def _scaled(dim: Dim, factor: Any) -> Dim:
    if factor == int(factor):
        return dim * int(factor)
    # In float32, which is how runtimes round it.
    return int(factor * dim) if isinstance(dim, int) else derived(_scaled, dim, factor)


define("Resize", shape=_resize_shape)
