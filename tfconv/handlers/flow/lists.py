"""The TensorList ops. The rewriters restate TensorFlow 1's TensorArray ops as these."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.common.indices import clamped, is_loop_counter
from tfconv.handlers.flow.ragged_rows import Packed, PackedRows
from tfconv.handlers.flow.sizes import surely_equal
from tfconv.handlers.flow.tensor_list import Blank, Dense, Ragged, TensorList, static_sizes
from tfconv.handlers.registry import absorbed, handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast, dim, dims, full, int64, reshape, shape_of, vector
from tfconv.ir.ops.operands import known_size

absorbed(
    *(
        f"TensorArray{verb}V3"
        for verb in ("", "Concat", "Gather", "Read", "Scatter", "Size", "Split", "Write")
    ),
    into="the TensorList op that does the same",
)
absorbed(
    *"""BatchDatasetV2 CacheDataset CacheDatasetV2 ConcatenateDataset DatasetToSingleElement
    FilterDataset FlatMapDataset MapDataset OptionsDataset PaddedBatchDatasetV2
    ParallelBatchDataset ParallelMapDatasetV2 PrefetchDataset RangeDataset ReduceDataset
    RepeatDataset RewriteDataset ScanDataset ShardDataset SkipDataset TakeDataset
    TakeWhileDataset TensorDataset TensorSliceDataset UnbatchDataset WindowDataset
    ZipDataset""".split(),
    into="part of a pipeline from tensors to `reduce` or `get_single_element`, which becomes Loop",
)
absorbed("TensorListElementShape", into="a constant, if the list was made with a constant shape")


@handler("EmptyTensorList")
def empty(b: Builder, element_shape: Value, most: Value, *, element_dtype: DType) -> Blank:
    return reserve(b, element_shape, b.const(0), element_dtype=element_dtype)


@handler("TensorListReserve")
def reserve(b: Builder, element_shape: Value, count: Value, *, element_dtype: DType) -> Blank:
    if element_dtype.is_complex or element_dtype is DType.RESOURCE:
        raise Unsupported(f"makes a list of {element_dtype} values")
    return Blank(element_dtype, int64(b, count), int64(b, element_shape))


@handler("TensorListFromTensor")
def from_tensor(b: Builder, rows: Value | PackedRows, element_shape: Value) -> Dense | PackedRows:
    return rows if isinstance(rows, PackedRows) else Dense(rows)


@handler("TensorListLength")
def length(b: Builder, items: TensorList | PackedRows) -> Value:
    return cast(b, items.length(b), DType.INT32)


@handler("TensorListResize")
def resize(b: Builder, items: TensorList, size: Value) -> TensorList:
    return items.resized(b, int64(b, size))


@handler("TensorListStack")
def stack(b: Builder, items: TensorList | PackedRows, element_shape: Value) -> Value | PackedRows:
    return items if isinstance(items, PackedRows) else items.stacked(b, element_shape)


@handler("TensorListGetItem")
def get_item(
    b: Builder,
    items: TensorList | PackedRows,
    index: Value,
    element_shape: Value,
    *,
    xla_compiled: bool = False,
) -> Value | Packed:
    if isinstance(items, PackedRows):
        return items.item(b, index)
    if xla_compiled and not is_loop_counter(index):
        index = clamped(b, index, items.length(b))
    if index.producer and index.op == "Cast" and index.producer.inputs[0].dtype is DType.INT64:
        index = index.producer.inputs[0]  # Most often the number of a loop's iteration.
    return items.item(b, index, element_shape)


@handler("TensorListSetItem")
def set_item(
    b: Builder,
    items: TensorList | PackedRows,
    index: Value,
    item: Value | Packed,
    *,
    resize_if_index_out_of_bounds: bool = False,
    uniform: bool = False,
    xla_compiled: bool = False,
) -> TensorList | PackedRows:
    if isinstance(items, PackedRows) or isinstance(item, Packed):
        return _with_packed(b, items, index, item)
    if xla_compiled and not resize_if_index_out_of_bounds:
        index = clamped(b, index, items.length(b))
    rows = b.Unsqueeze(item, [0])
    items = _able_to_hold(b, items, rows, uniform)
    return items.overwritten(b, int64(b, index), rows, grows=resize_if_index_out_of_bounds)


@handler("TensorListPushBack")
def push_back(
    b: Builder, items: TensorList | PackedRows, item: Value | Packed, *, uniform: bool = False
) -> TensorList | PackedRows:
    end = items.length(b)
    return set_item(b, items, end, item, resize_if_index_out_of_bounds=True, uniform=uniform)


@handler("TensorListPopBack")
def pop_back(b: Builder, items: TensorList, element_shape: Value) -> tuple[TensorList, Value]:
    last = b.Sub(items.length(b), 1)
    return items.resized(b, last), items.item(b, last, element_shape)


@handler("TensorListGather", limits="all elements of the list must have one shape")
def gather(
    b: Builder,
    items: TensorList,
    indices: Value,
    element_shape: Value,
    *,
    xla_compiled: bool = False,
) -> Value:
    rows = items.stacked(b, element_shape)
    count = _count_from_zero(b, indices)
    if count and surely_equal(count, items.length(b)):
        return rows
    return b.Gather(rows, clamped(b, indices, items.length(b)) if xla_compiled else indices)


@handler("TensorListScatter", "TensorListScatterV2")
def scatter(
    b: Builder, rows: Value, indices: Value, element_shape: Value, count: Value | None = None
) -> TensorList:
    count = b.Max(int64(b, count), 0) if count else b.const(0)
    return scatter_into(b, Blank(rows.dtype, count, int64(b, element_shape)), rows, indices)


@handler("TensorListScatterIntoExistingList", limits="all elements must have one shape")
def scatter_into(b: Builder, items: TensorList, rows: Value, indices: Value) -> TensorList:
    """The list grows to reach the highest index."""
    if count := _count_from_zero(b, indices):
        if surely_equal(count, items.length(b)):
            return Dense(rows)
        return items.overwritten(b, b.const(0), rows, grows=True)
    indices = int64(b, indices)
    needed = b.ReduceMax(vector(b, items.length(b), b.Add(indices, 1)), keepdims=0)
    old = items.resized(b, needed).stacked(b, dims(b, rows, 1))
    return Dense(b.ScatterND(old, b.Unsqueeze(indices, [1]), rows))


@handler("TensorListSplit")
def split(b: Builder, x: Value, element_shape: Value, lengths: Value) -> TensorList:
    rest, count = dims(b, x, 1), dim(b, lengths, 0)
    if lengths.array is not None and len(np.unique(lengths.array)) == 1:
        return Dense(reshape(b, x, count, int(lengths.array[0]), rest))
    columns = [b.Unsqueeze(lengths, [1]), b.Tile(b.Unsqueeze(rest, [0]), vector(b, count, 1))]
    shapes = b.Concat(*columns[: len(shape_of(x))], axis=1)
    return Ragged(b.Reshape(x, [-1]), shapes, (-1, *static_sizes(x)[1:]))


@handler("TensorListConcat")
def concat(
    b: Builder, items: TensorList, *, element_shape: Sequence[int] | None = None
) -> tuple[Value, Value]:
    hint = b.const(-1 if element_shape is None else element_shape, DType.INT64)
    return concat_v2(b, items, hint, b.const([], DType.INT64))


@handler("TensorListConcatV2", limits="leading_dims must be empty")
def concat_v2(
    b: Builder, items: TensorList, element_shape: Value, leading_dims: Value
) -> tuple[Value, Value]:
    """The elements joined along their first axis, and the size of each on that axis."""
    if leading_dims.shape != (0,):
        raise Unsupported("is given leading_dims, as only a gradient is")
    leading = known_size(b.Gather(element_shape, 0)) if element_shape.rank == 1 else None
    has_one_length = leading not in (None, -1)
    if isinstance(items, Ragged) and not has_one_length:
        lengths = b.Gather(items.shapes, 0, axis=1)
        rest = b.Slice(items.largest_shape(b, element_shape), [1], [len(items.sizes)])
        return reshape(b, items.values, b.ReduceSum(lengths), rest), lengths
    rows = items.stacked(b, element_shape)
    count, each = dim(b, rows, 0), dim(b, rows, 1)
    lengths = b.Add(full(b, vector(b, count), 0, DType.INT64), each)
    return reshape(b, rows, b.Mul(count, each), dims(b, rows, 2)), lengths


def _with_packed(
    b: Builder, items: TensorList | PackedRows, index: Value, item: Value | Packed
) -> PackedRows:
    if type(item) is Packed and isinstance(items, Blank):
        items = PackedRows.of(b, item).emptied(b, items.count)
    if type(item) is not Packed or not isinstance(items, PackedRows):
        raise Unsupported("keeps variants in a list that are not single ragged tensors")
    return items.with_item(b, index, item)


def _able_to_hold(b: Builder, items: TensorList, rows: Value, uniform: bool) -> TensorList:
    if isinstance(items, Dense) and not uniform and shape_of(items.rows)[1:] != shape_of(rows)[1:]:
        return items.as_ragged(b, items.sizes)
    return items


def _count_from_zero(b: Builder, indices: Value) -> Value | None:
    """How many `indices` there are, if they are 0, 1, 2 and so on."""
    if indices.array is not None:
        counts_up = np.array_equal(indices.array, np.arange(indices.array.size))
        return b.const(indices.array.size) if counts_up else None
    if indices.producer and indices.op == "Range":
        start, limit, delta = indices.producer.inputs
        return int64(b, limit) if start.scalar == 0 and delta.scalar == 1 else None
    return None
