"""MediaPipe's transposed convolution, and its pooling and unpooling with indices."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.images.windows import Layout
from tfconv.handlers.registry import handler
from tfconv.handlers.tflite.layers import transpose_conv
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import END, cast, dim, rank_of, reshape, shape_of, slice_axis, stack, vector

_LARGEST_WINDOW = 1024
_INDEX_MARGIN = 0.1  # MediaPipe adds it, so that a GPU truncates the float to the right index.


@handler("tflite.Custom:Convolution2DTransposeBias")
def transposed_convolution_with_bias(
    b: Builder,
    x: Value,
    filters: Value,
    bias: Value,
    *,
    padding: str,
    stride_h: int,
    stride_w: int,
    declared_size: Sequence[int],
    node: Node,
) -> Value:
    """Several output sizes fit one input. The file's is taken, unless the input was resized."""
    _check(padding, x, filters)
    sizes = []
    for axis, stride in enumerate((stride_h, stride_w), 1):
        declared = declared_size[axis - 1] if len(declared_size) == 2 else 0
        if padding == "VALID":
            sizes.append(b.Add(b.Mul(b.Sub(dim(b, x, axis), 1), stride), dim(b, filters, axis)))
        elif shape_of(x)[axis] == math.ceil(declared / stride):
            sizes.append(b.const(declared, DType.INT64))
        else:
            sizes.append(b.Mul(dim(b, x, axis), stride))
    shape = vector(b, dim(b, x, 0), *sizes, dim(b, filters, 0))
    return transpose_conv(b, shape, filters, x, bias, node=node)


@handler("tflite.Custom:MaxPoolingWithArgmax2D", limits="windows of up to 1024 elements")
def max_pooling_with_argmax(
    b: Builder,
    x: Value,
    *,
    padding: str,
    stride_h: int,
    stride_w: int,
    filter_height: int,
    filter_width: int,
) -> list[Value]:
    """An index is the place of the first maximum within its window, as a float."""
    kernel, strides = (filter_height, filter_width), (stride_h, stride_w)
    _check(padding, x, kernel=kernel)
    window = Layout("NHWC", 4).window(kernel, [1, *strides, 1], padding)
    places = [window.padded(b, x, x.dtype.lowest, first_axis=1)]
    for axis, (size, stride) in enumerate(zip(kernel, strides, strict=True), 1):
        places = [
            slice_axis(b, each, axis, offset, offset + 1 - size or END, stride)
            for each in places
            for offset in range(size)
        ]
    windows = stack(b, places)
    indices = cast(b, b.ArgMax(windows, axis=0, keepdims=0), x.dtype)
    return [b.ReduceMax(windows, [0], keepdims=0), b.Add(indices, _INDEX_MARGIN)]


@handler("tflite.Custom:MaxUnpooling2D", limits="strides equal to the window; indices within it")
def max_unpooling(
    b: Builder,
    x: Value,
    indices: Value,
    *,
    padding: str,
    stride_h: int,
    stride_w: int,
    filter_height: int,
    filter_width: int,
) -> Value:
    """Each element goes to its index within a window of zeros."""
    kernel = filter_height, filter_width
    _check(padding, x, indices, kernel=kernel)
    if kernel != (stride_h, stride_w):
        raise Unsupported("has strides that differ from its window")
    places = np.arange(math.prod(kernel), dtype=np.int32).reshape(filter_height, 1, filter_width, 1)
    is_chosen = b.Equal(b.Unsqueeze(cast(b, indices, DType.INT32), [2, 4]), b.const(places))
    spread = b.Where(is_chosen, b.Unsqueeze(x, [2, 4]), 0)
    rows, columns = (b.Mul(dim(b, x, axis), size) for axis, size in enumerate(kernel, 1))
    return reshape(b, spread, dim(b, x, 0), rows, columns, dim(b, x, 3))


def _check(padding: str, *operands: Value, kernel: Sequence[int] = ()) -> None:
    """TensorFlow Addons has a MaxUnpooling2D too, whose indices are integers into the image."""
    if any(rank_of(x) != 4 or not x.dtype.is_float for x in operands):
        raise Unsupported("is supported only in MediaPipe's form, on floats of rank 4")
    if padding not in ("SAME", "VALID"):
        raise Unsupported("has no valid padding")
    if not 0 < math.prod(kernel) <= _LARGEST_WINDOW:
        raise Unsupported(f"needs a window of 1 to {_LARGEST_WINDOW} elements")
