"""Each takes as operands and serialized messages what its StableHLO twin has as attributes."""

from __future__ import annotations

from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from tfconv.errors import Unsupported
from tfconv.handlers.common.operands import Call
from tfconv.handlers.matrices.einsum import einsum
from tfconv.handlers.registry import absorbed, handler
from tfconv.handlers.stablehlo import indexing, products, reductions, slicing, sorting, windows
from tfconv.handlers.stablehlo.bodies import Body
from tfconv.handlers.stablehlo.elementwise import reduce_precision
from tfconv.handlers.stablehlo.operands import scalars
from tfconv.ir import Builder, Node, Value
from tfconv.ir.idioms import require_int, require_ints
from tfconv.ir.regions import Region
from tfconv.readers.tensorflow.graphs.wire import read_varint

# The fields of XLA's messages in the order of their numbers, under StableHLO's names.
_DOT = """lhs_contracting_dimensions rhs_contracting_dimensions lhs_batching_dimensions
    rhs_batching_dimensions"""
_CONVOLUTION = """_ _ kernel_input_feature_dimension kernel_output_feature_dimension _
    kernel_spatial_dimensions input_batch_dimension input_feature_dimension output_batch_dimension
    output_feature_dimension input_spatial_dimensions output_spatial_dimensions"""
_GATHER = """offset_dims collapsed_slice_dims start_index_map index_vector_dim
    operand_batching_dims start_indices_batching_dims"""
_SCATTER = """update_window_dims inserted_window_dims scattered_dims_to_operand_dims
    index_vector_dim input_batching_dims scatter_indices_batching_dims"""

absorbed("XlaCallModule", into="the StableHLO ops of its module")
handler("XlaPad", linear=True)(slicing.dynamic_pad)
handler("XlaReducePrecision")(reduce_precision)
handler("XlaEinsum")(einsum)
handler("XlaSort", limits="every NaN counts as positive")(sorting.ascending)


def _dimension_numbers(node: Node, fields: str) -> dict[str, Any]:
    try:
        message = Empty.FromString(node.attrs["dimension_numbers"].encode(errors="surrogateescape"))
    except DecodeError as error:
        raise Unsupported("has damaged dimension numbers") from error
    names = dict(enumerate(fields.split(), 1))
    lists: dict[str, list[int]] = {name: [] for name in names.values()}
    found: Any = UnknownFieldSet(message)
    for field in found:
        numbers, at = lists[names[field.field_number]], 0
        if isinstance(field.data, int):
            numbers.append(field.data)
        while isinstance(field.data, bytes) and at < len(field.data):
            number, at = read_varint(field.data, at)
            numbers.append(number)
    single = ("_dim", "_dimension")
    return {name: [0, *each][-1] if name.endswith(single) else each for name, each in lists.items()}


@handler("XlaSharding", "XlaOptimizationBarrier", linear=True)
def annotation(b: Builder, xs: list[Value]) -> list[Value]:
    return xs


@handler("XlaDot", "XlaDotV2")
def dot(b: Builder, x: Value, y: Value, *, node: Node) -> Value:
    return products.dot(b, x, y, _dimension_numbers(node, _DOT), node.output.dtype)


@handler("XlaConv", "XlaConvV2", limits="constant strides, dilations and groups")
def convolution(
    b: Builder,
    x: Value,
    w: Value,
    strides: Value,
    padding: Value,
    lhs_dilation: Value,
    rhs_dilation: Value,
    groups: Value,
    *,
    batch_group_count: int = 1,
    node: Node,
) -> Value:
    attrs = _dimension_numbers(node, _CONVOLUTION) | {
        "window_strides": require_ints(strides, "the strides"),
        "padding": padding,
        "lhs_dilation": require_ints(lhs_dilation, "the dilations"),
        "rhs_dilation": require_ints(rhs_dilation, "the dilations"),
        "feature_group_count": require_int(groups, "the number of groups"),
        "batch_group_count": batch_group_count,
    }
    return products.convolve(b, x, w, attrs, node.output.dtype)


@handler("XlaGather", linear=True)
def gather(b: Builder, x: Value, indices: Value, sizes: Value, *, node: Node) -> Value:
    numbers = _dimension_numbers(node, _GATHER)
    return indexing.gather_windows(b, x, indices, scalars(b, sizes), numbers)


@handler("XlaScatter")
def scatter(
    b: Builder,
    x: Value,
    indices: Value,
    updates: Value,
    *,
    update_computation: Region,
    call: Call,
    node: Node,
) -> list[Value]:
    body, numbers = Body(update_computation, call), _dimension_numbers(node, _SCATTER)
    return indexing.scatter_windows(b, body, [x], indices, [updates], numbers)


@handler("XlaReduce", "XlaVariadicReduce", "XlaVariadicReduceV2")
def reduce(
    b: Builder,
    xs: list[Value],
    initial: list[Value],
    *,
    dimensions_to_reduce: list[int],
    reducer: Region,
    call: Call,
) -> list[Value]:
    return reductions.reduce_with(b, Body(reducer, call), xs, initial, dimensions_to_reduce)


@handler("XlaReduceWindow")
def reduce_window(b: Builder, *operands: Value, computation: Region, call: Call) -> list[Value]:
    return windows.dynamic_reduce_window(b, *operands, body=computation, call=call)


@handler("XlaSelectAndScatter", limits="a sum, product, maximum or minimum of the sources")
def select_and_scatter(
    b: Builder, *operands: Value, select: Region, scatter: Region, call: Call
) -> Value:
    x, sizes, strides, padding, source, initial = operands
    axes = windows.window_axes(b, (sizes, strides, (), ()), padding)
    bodies = Body(select, call), Body(scatter, call)
    return windows.scatter_to_selected(b, *bodies, x, source, initial, axes)


@handler("XlaVariadicSort", limits="a constant axis, and quadratic time and memory")
def sort(
    b: Builder, xs: list[Value], axis: Value, *, comparator: Region, call: Call
) -> list[Value]:
    return sorting.sort(b, xs, dimension=require_int(axis, "the axis"), body=comparator, call=call)
