"""Look up the rows of a quantized embedding in few nodes, and in its head's codes if it is tied."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfconv.ir import Array, Builder, DType, Node, Value
from tfconv.ir.idioms import cast, reshape
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.rewrite import Constant, P, Rules, Var, match
from tfconv.optimizer.precision.codes import BYTES, is_large_codes
from tfconv.optimizer.precision.sharing import columns_as_rows

_TABLE = Constant("table").having(rank=2).where(is_large_codes)
_LOOKUP = P.Gather(_TABLE, Var("ids").where(lambda ids: ids.shape is not None), axis=0)
_LONGEST_FORMULA = 24


class Stored(NamedTuple):
    """The constant that a product reads. It holds the source's codes plus `offset`."""

    codes: Value
    offset: int


def lookup_rules(stored: Sequence[Stored]) -> Rules:
    rules = Rules()

    def head_of(codes: Array) -> Stored | None:
        fitting = (head for head in stored if head.codes.shape == codes.T.shape)
        return next((head for head in fitting if _holds(head, codes.T)), None)

    @rules.matching(_LOOKUP)
    def tied_lookup(b: Builder, table: Value, ids: Value) -> Value | None:
        head = head_of(np.asarray(table.array)) if stored else None
        return head and _rows(b, head, ids, table.dtype)

    @rules.matching(P.Concat("*fields").where(lambda joined: joined.dtype in BYTES))
    def unpacked_lookup(b: Builder, node: Node, fields: list[Value]) -> Value | None:
        """Replace the bit unpacking of gathered rows with a lookup in a table of 256 entries."""
        unpacking = _unpacking(b, fields) if node.attrs["axis"] + 1 == node.output.rank else None
        found = unpacking and match(_LOOKUP, unpacking[0])
        if not unpacking or not found:
            return None
        packed, entries = unpacking
        table, ids = found["table"], found["ids"]
        if any(head.codes.shape[-1:] == table.shape[:1] for head in stored if head.codes.shape):
            codes = entries[table.array.view(np.uint8)]
            if head := head_of(codes.reshape(len(codes), -1)):
                rows = _rows(b, head, ids, node.output.dtype)
                return reshape(b, rows, b.Shape(ids), codes.shape[1:])
        return b.Gather(b.const(entries), cast(b, cast(b, packed, DType.UINT8), DType.INT32))

    return rules


def _holds(head: Stored, codes: Array) -> bool:
    return np.array_equal(np.asarray(head.codes.array, np.int16) - head.offset, codes)


def _rows(b: Builder, head: Stored, ids: Value, dtype: DType) -> Value:
    rows = columns_as_rows(b, head.codes, ids)
    return cast(b, b.Sub(cast(b, rows, DType.INT32), head.offset) if head.offset else rows, dtype)


def _unpacking(b: Builder, fields: list[Value]) -> tuple[Value, Array] | None:
    """The one Gather from which all `fields` follow, and their values for each byte."""
    tables: dict[Value, Value | None] = {}

    def tabulated(x: Value, depth: int) -> Value | None:
        node = x.producer
        if x in tables or node is None:
            return tables.get(x, x if x.scalar is not None and x.rank == 0 else None)
        tables[x] = None
        if node.op == "Gather" and x.dtype in BYTES:
            tables[x] = b.const(np.arange(256, dtype=np.uint8).view(x.dtype.numpy))
        elif node.op in ops_with(Trait.ELEMENTWISE) and depth and all(node.inputs):
            operands = [tabulated(each, depth - 1) for each in node.inputs]
            tables[x] = b.apply(node.op, *operands, **node.attrs) if all(operands) else None
        return tables[x]

    columns = []
    for field in fields:
        found = match(P.Unsqueeze("x", [(field.rank or 0) - 1]), field)
        column = found and tabulated(found["x"], _LONGEST_FORMULA)
        if not column or column.shape != (256,) or column.array is None:
            return None
        columns.append(column.array)
    sources = [x for x in tables if x.op == "Gather"]
    return (sources[0], np.stack(columns, axis=1)) if len(sources) == 1 else None
