"""TFLite's own lookup ops."""

from __future__ import annotations

from tfconv.handlers.arrays.accumulation import accumulate, rows_like
from tfconv.handlers.common.positions import as_column, located, ravel
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast, full, product, rank_of, reshape, vector, zeros

_SUM, _MEAN = 0, 1  # The third combiner divides by the root of the squared weights' sum.


@handler("tflite.EMBEDDING_LOOKUP")
def embedding_lookup(b: Builder, indices: Value, table: Value) -> Value:
    """Of an 8-bit table, only the rows that are asked for are dequantized."""
    node = table.producer
    if node is None or node.op != "DequantizeLinear" or node.attrs.get("axis"):
        return b.Gather(table, indices)
    integers, *parameters = node.inputs
    if "axis" in node.attrs:
        parameters = [b.Gather(each, indices) for each in parameters]
    return b.DequantizeLinear(b.Gather(integers, indices), *parameters, **node.attrs)


@handler("tflite.EMBEDDING_LOOKUP_SPARSE")
def embedding_lookup_sparse(
    b: Builder,
    ids: Value,
    indices: Value,
    shape: Value,
    weights: Value,
    table: Value,
    *,
    combiner: int = _SUM,
) -> Value:
    """The weighted rows of a sparse tensor's ids, combined along its last axis."""
    coordinates, sizes = located(b, indices, shape)
    *outer, _ = sizes
    cells = ravel(b, coordinates[:-1], outer) if outer else b.Mul(coordinates[0], 0)

    def summed(x: Value) -> Value:
        base = rows_like(b, x, product(b, outer), 0)
        return accumulate(b, "Add", base, cells, x, is_sorted=True)

    weights = as_column(b, weights, rank_of(table))
    totals = summed(b.Mul(b.Gather(table, ids), weights))
    if combiner != _SUM:
        scale = summed(weights) if combiner == _MEAN else b.Sqrt(summed(b.Mul(weights, weights)))
        is_filled = b.Greater(summed(full(b, b.Shape(weights), 1, weights.dtype)), 0)
        totals = b.Where(is_filled, b.Div(totals, scale), 0)
    return reshape(b, totals, *outer, b.Shape(table, start=1))


@handler("tflite.HASHTABLE_LOOKUP")
def hashtable_lookup(b: Builder, wanted: Value, keys: Value, values: Value) -> list[Value]:
    """The row of each key, or zeros, and whether the key was found."""
    matches = cast(b, b.Equal(b.Unsqueeze(wanted, [1]), keys), DType.FLOAT32)
    found = b.ReduceMax(matches, [1], keepdims=0)
    spare = zeros(b, vector(b, 1, b.Shape(values, start=1)), values.dtype)
    # The blank row comes first, with a mark that any real match beats.
    marks = b.Pad(matches, [0, 1, 0, 0], 0.5)
    rows = b.Gather(b.Concat(spare, values, axis=0), b.ArgMax(marks, axis=1, keepdims=0))
    return [rows, cast(b, found, DType.UINT8)]
