"""Ops that move blocks of pixels between the spatial axes and the channels or the batch."""

from __future__ import annotations

from tfconv.errors import Unsupported
from tfconv.handlers.images.windows import Layout
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Value
from tfconv.ir.idioms import END, dim, dims, int64, rank_of, reshape, static_dim, vector


@handler("DepthToSpace")
def depth_to_space(b: Builder, x: Value, *, block_size: int, data_format: str = "NHWC") -> Value:
    layout = Layout(data_format, 4)
    x = layout.to_onnx(b, x)
    if x.dtype.is_float:  # Runtimes have kernels for few other dtypes.
        return layout.from_onnx(b, b.DepthToSpace(x, blocksize=block_size))
    batch, channels = dim(b, x, 0), b.Div(dim(b, x, 1), block_size**2)
    blocks = reshape(b, x, batch, block_size, block_size, channels, dims(b, x, 2))
    blocks = b.Transpose(blocks, perm=[0, 3, 4, 1, 5, 2])
    return layout.from_onnx(
        b, reshape(b, blocks, batch, channels, b.Mul(dims(b, x, 2), block_size))
    )


@handler("SpaceToDepth")
def space_to_depth(b: Builder, x: Value, *, block_size: int, data_format: str = "NHWC") -> Value:
    layout = Layout(data_format, 4)
    x = layout.to_onnx(b, x)
    if x.dtype.is_float:
        return layout.from_onnx(b, b.SpaceToDepth(x, blocksize=block_size))
    rows, columns = (b.Div(dim(b, x, axis), block_size) for axis in (2, 3))
    blocks = reshape(b, x, dims(b, x, 0, 2), rows, block_size, columns, block_size)
    blocks = b.Transpose(blocks, perm=[0, 3, 5, 1, 2, 4])
    channels = b.Mul(dim(b, x, 1), block_size**2)
    return layout.from_onnx(b, reshape(b, blocks, dim(b, x, 0), channels, rows, columns))


@handler("SpaceToBatchND")
def space_to_batch(b: Builder, x: Value, block_shape: Value, paddings: Value) -> Value:
    block, count = int64(b, block_shape), static_dim(block_shape, 0, "the block's rank")
    before, after = _columns(b, paddings)
    untouched = [0] * (rank_of(x) - 1 - count)
    x = b.Pad(x, vector(b, 0, before, untouched, 0, after, untouched))
    grid, rest = b.Div(dims(b, x, 1, 1 + count), block), dims(b, x, 1 + count)

    pairs = [b.Gather(sizes, axis) for axis in range(count) for sizes in (grid, block)]
    blocks = reshape(b, x, dim(b, x, 0), *pairs, rest)
    stop = 1 + 2 * count
    order = [*range(2, stop, 2), 0, *range(1, stop, 2), *range(stop, rank_of(blocks))]
    batch = b.Mul(dim(b, x, 0), b.ReduceProd(block))
    return reshape(b, b.Transpose(blocks, perm=order), batch, grid, rest)


@handler("BatchToSpaceND")
def batch_to_space(b: Builder, x: Value, block_shape: Value, crops: Value) -> Value:
    block, count = int64(b, block_shape), static_dim(block_shape, 0, "the block's rank")
    batch = b.Div(dim(b, x, 0), b.ReduceProd(block))
    blocks = reshape(b, x, block, batch, dims(b, x, 1))
    pairs = [axis for index in range(count) for axis in (count + 1 + index, index)]
    blocks = b.Transpose(blocks, perm=[count, *pairs, *range(1 + 2 * count, count + rank_of(x))])
    sizes = b.Mul(dims(b, x, 1, 1 + count), block)
    whole = reshape(b, blocks, batch, sizes, dims(b, x, 1 + count))

    starts, after = _columns(b, crops)
    known = after.array
    ends = b.Sub(sizes, after) if known is None else [-crop or END for crop in known.tolist()]
    return b.Slice(whole, starts, ends, list(range(1, 1 + count)))


@handler("SpaceToBatch")
def space_to_batch_2d(b: Builder, x: Value, paddings: Value, *, block_size: int) -> Value:
    return space_to_batch(b, x, b.const([block_size] * 2), paddings)


@handler("BatchToSpace")
def batch_to_space_2d(b: Builder, x: Value, crops: Value, *, block_size: int) -> Value:
    return batch_to_space(b, x, b.const([block_size] * 2), crops)


def _columns(b: Builder, pairs: Value) -> tuple[Value, Value]:
    if pairs.rank not in (2, None):
        raise Unsupported(f"needs a matrix of paddings or crops, not a tensor of rank {pairs.rank}")
    pairs = int64(b, pairs)
    return b.Gather(pairs, 0, axis=1), b.Gather(pairs, 1, axis=1)
