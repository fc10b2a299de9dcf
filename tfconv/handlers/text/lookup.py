"""Lookup tables, through LabelEncoder of the `ai.onnx.ml` domain."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tfconv.handlers.common.operands import Composite
from tfconv.handlers.registry import absorbed, handler
from tfconv.ir import Array, Builder, DType, Tensor, Value
from tfconv.ir.idioms import full, int64, rank_of, zeros

_ATTRIBUTE_TYPES = {DType.STRING: "string", DType.INT64: "int64", DType.FLOAT32: "float"}

absorbed(
    "MutableHashTableV2",
    "MutableHashTableOfTensorsV2",
    "MutableDenseHashTableV2",
    into="a table that is filled when the model loads, and then only read",
)
absorbed("LookupTableExportV2", into="the keys and values of a fixed table that is not dense")


@dataclass(frozen=True)
class Table(Composite):
    """Distinct keys, and a row of `values` for each."""

    description: ClassVar[str] = "a lookup table"
    keys: Tensor
    values: Tensor


@handler("HashTableV2")
def hash_table(b: Builder, *, keys: Tensor, values: Tensor) -> Table:
    return Table(keys, values)


@handler("LookupTableSizeV2")
def table_size(b: Builder, table: Table) -> Value:
    return b.const(table.keys.size)


@handler("LookupTableFindV2")
def find(b: Builder, table: Table, wanted: Value, default: Value) -> Value:
    keys, values = table.keys.load(), b.const(table.values)
    if values.rank == 1 and values.dtype in _ATTRIBUTE_TYPES and default.scalar is not None:
        return _encode(b, wanted, keys, table.values.load(), default.scalar)
    rows = _encode(b, wanted, keys, np.arange(len(keys)), len(keys))
    blank = zeros(b, [1, *table.values.shape[1:]], values.dtype)
    found = b.Gather(b.Concat(values, blank, axis=0), rows)
    is_known = b.Less(rows, len(keys))
    if rank_of(values) > 1:
        is_known = b.Unsqueeze(is_known, list(range(1 - rank_of(values), 0)))
    return b.Where(is_known, found, default)


def _encode(b: Builder, wanted: Value, keys: Array, values: Array, default: Any) -> Value:
    dtype = DType.of(values.dtype)
    if wanted.array is not None:
        entries = dict(zip(keys.tolist(), values.tolist(), strict=True))
        found = [entries.get(key, default) for key in wanted.array.ravel().tolist()]
        return b.const(np.array(found, values.dtype).reshape(wanted.array.shape))
    if len(keys) == 0:
        return full(b, b.Shape(wanted), default, dtype)
    wanted = int64(b, wanted) if wanted.dtype.is_integer else wanted
    key_type, value_type = _ATTRIBUTE_TYPES[wanted.dtype], _ATTRIBUTE_TYPES[dtype]
    attributes = {
        f"keys_{key_type}s": keys,
        f"values_{value_type}s": values,
        f"default_{value_type}": default,
    }
    return b.LabelEncoder(wanted, **attributes)
