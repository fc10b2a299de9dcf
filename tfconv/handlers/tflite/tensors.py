"""TFLite's own lookup ops."""

from __future__ import annotations

from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast, vector, zeros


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
