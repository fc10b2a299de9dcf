"""The gradients of resizing, mirrored padding and 3-D pooling."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product

from tfconv.handlers.common.positions import as_column
from tfconv.handlers.images.resampling import scale_and_translate
from tfconv.handlers.images.resizing import (
    bicubic_by_gathers,
    bilinear_by_gathers,
    nearest_by_gathers,
)
from tfconv.handlers.images.windows import Layout
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import (
    cast,
    dim,
    flip,
    int64,
    iota,
    move_axis,
    pad_axis,
    rank_of,
    reshape,
    slice_axis,
    vector,
)

_RESIZES = {"ResizeBilinearGrad": bilinear_by_gathers, "ResizeBicubicGrad": bicubic_by_gathers}
_TIE = 1e-5  # TensorFlow's 3-D kernel takes all that is this near to a window's maximum for it.


@handler("ResizeBilinearGrad", "ResizeBicubicGrad")
def resize_grad(
    b: Builder,
    gradient: Value,
    x: Value,
    *,
    align_corners: bool,
    half_pixel_centers: bool,
    node: Node,
) -> Value:
    def resize(image: Value, size: Value, _: int) -> Value:
        return _RESIZES[node.op](
            b, image, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers
        )

    return cast(b, _sent_back(b, gradient, [dim(b, x, 1), dim(b, x, 2)], resize), x.dtype)


@handler("ResizeNearestNeighborGrad")
def nearest_grad(
    b: Builder, gradient: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool
) -> Value:
    def resize(image: Value, size: Value, _: int) -> Value:
        return nearest_by_gathers(
            b, image, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers
        )

    return _sent_back(b, gradient, [b.Gather(size, index) for index in range(2)], resize)


@handler("ScaleAndTranslateGrad")
def scale_and_translate_grad(
    b: Builder,
    gradient: Value,
    x: Value,
    scale: Value,
    translation: Value,
    *,
    kernel_type: str,
    antialias: bool,
) -> Value:
    def resize(image: Value, size: Value, index: int) -> Value:
        own_scale = b.Concat(b.Gather(scale, [index]), [1], axis=0)
        own_shift = b.Concat(b.Gather(translation, [index]), [0], axis=0)
        return scale_and_translate(
            b, image, size, own_scale, own_shift, kernel_type=kernel_type, antialias=antialias
        )

    return _sent_back(b, gradient, [dim(b, x, 1), dim(b, x, 2)], resize)


def _sent_back(
    b: Builder,
    gradient: Value,
    sizes: Sequence[Value],
    resize: Callable[[Value, Value, int], Value],
) -> Value:
    """Resizing is linear along each axis, so resizing an identity matrix shows its weights."""
    for index, old in enumerate(sizes):
        new, pixels = dim(b, gradient, 1 + index), iota(b, old)
        identity = cast(b, b.Equal(as_column(b, pixels), pixels), DType.FLOAT32)
        weights = resize(b.Unsqueeze(identity, [0, 2]), vector(b, new, 1), index)
        gradient = _mixed(b, gradient, 1 + index, reshape(b, weights, new, old))
    return gradient


def _mixed(b: Builder, x: Value, axis: int, weights: Value) -> Value:
    return move_axis(b, b.MatMul(move_axis(b, x, axis, -1), cast(b, weights, x.dtype)), -1, axis)


@handler("MirrorPadGrad", linear=True)
def mirror_pad_grad(b: Builder, gradient: Value, paddings: Value, *, mode: str) -> Value:
    """Each margin is folded back onto the elements that it mirrors."""
    edge = int(mode == "REFLECT")
    for axis in range(rank_of(gradient)):
        before, after = (b.Gather(b.Gather(int64(b, paddings), axis), end) for end in range(2))
        stop = b.Sub(dim(b, gradient, axis), after)
        parts = [slice_axis(b, gradient, axis, before, stop)]
        spare = b.Sub(b.Sub(stop, before), edge)
        if before.scalar != 0:
            head = flip(b, slice_axis(b, gradient, axis, 0, before), axis)
            parts.append(pad_axis(b, head, axis, edge, b.Sub(spare, before)))
        if after.scalar != 0:
            tail = flip(b, slice_axis(b, gradient, axis, stop), axis)
            parts.append(pad_axis(b, tail, axis, b.Sub(spare, after), edge))
        gradient = reduce(b.Add, parts)
    return gradient


@handler("AvgPool3DGrad")
def average_pool_grad(
    b: Builder,
    shape: Value,
    gradient: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    data_format: str,
) -> Value:
    """Each window's gradient is divided among its elements, excluding the padding."""
    for axis in Layout(data_format, 5).spatial_axes:
        count, reach, stride = dim(b, gradient, axis), ksize[axis], strides[axis]
        places = _padded_places(b, b.Gather(int64(b, shape), axis), count, reach, stride, padding)
        within = b.Sub(places, as_column(b, b.Mul(iota(b, count), stride)))
        covers = cast(b, b.And(b.Greater(within, -1), b.Less(within, reach)), gradient.dtype)
        gradient = _mixed(b, gradient, axis, b.Div(covers, b.ReduceSum(covers, [1])))
    return gradient


@handler("MaxPool3DGrad")
def max_pool_grad(
    b: Builder,
    x: Value,
    y: Value,
    gradient: Value,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    data_format: str,
) -> Value:
    """Each element takes the gradient of every window in which it is a maximum."""
    choices = []
    for axis in Layout(data_format, 5).spatial_axes:
        count, reach, stride = dim(b, y, axis), ksize[axis], strides[axis]
        places = _padded_places(b, dim(b, x, axis), count, reach, stride, padding)
        windows = []
        for back in range(-(-reach // stride)):
            window = b.Sub(b.Div(places, stride), back)
            covers = b.And(b.Greater(window, -1), b.Less(window, count))
            covers = b.And(covers, b.Less(b.Sub(places, b.Mul(window, stride)), reach))
            windows.append((axis, b.Where(covers, window, count)))
        choices.append(windows)
        y, gradient = (pad_axis(b, each, axis, 0, 1) for each in (y, gradient))  # For no window.
    shares = []
    for windows in map(list, product(*choices)):
        peak, share = y, gradient
        for axis, window in windows:
            peak, share = (b.Gather(each, window, axis=axis) for each in (peak, share))
        shares.append(b.Where(b.Less(b.Abs(b.Sub(x, peak)), _TIE), share, 0))
    return reduce(b.Add, shares)


def _padded_places(
    b: Builder, size: Value, count: Value, reach: int, stride: int, padding: str
) -> Value:
    """The index of each element of an axis once it is padded for `count` windows."""
    if padding == "VALID":
        return iota(b, size)
    missing = b.Sub(b.Add(b.Mul(b.Sub(count, 1), stride), reach), size)
    return b.Add(iota(b, size), b.Div(b.Max(missing, 0), 2))
