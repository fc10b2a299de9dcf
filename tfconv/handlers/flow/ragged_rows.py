"""Ragged tensors inside variants, as `tf.map_fn` and `tf.data` pass them through lists."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from tfconv.errors import Unsupported
from tfconv.handlers.common.operands import Composite
from tfconv.handlers.common.positions import length, lengths_of, splits_of
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast, dims, int64, reshape, shape_of, slice_axis, vector, zeros


@dataclass(frozen=True)
class Packed(Composite):
    """A ragged tensor in one variant."""

    description: ClassVar[str] = "a ragged tensor in a variant"
    lengths: tuple[Value, ...]
    """The row lengths of each ragged axis, outermost first."""
    values: Value

    def parts(self) -> list[Value]:
        return [*self.lengths, self.values]

    def rebuilt(self, parts: Sequence[Value]) -> Packed:
        return type(self)(tuple(parts[:-1]), parts[-1])


class PackedRows(Packed):
    """A vector or a list of such variants, as the ragged tensor whose rows they are."""

    description: ClassVar[str] = "the rows of a ragged tensor in variants"

    @staticmethod
    def of(b: Builder, item: Packed) -> PackedRows:
        return PackedRows((vector(b, length(b, item.parts()[0])), *item.lengths), item.values)

    def length(self, b: Builder) -> Value:
        return length(b, self.lengths[0])

    def item(self, b: Builder, index: Value) -> Packed:
        index = int64(b, index)
        row = self._between(b, index, b.Add(index, 1))
        return Packed(row.lengths[1:], row.values)

    def emptied(self, b: Builder, count: Value) -> PackedRows:
        """`count` empty rows of the same kind."""
        inner = [size if isinstance(size, int) else 0 for size in shape_of(self.values)[1:]]
        deeper = [b.const([], DType.INT64) for _ in self.lengths[1:]]
        lengths = [zeros(b, vector(b, count), DType.INT64), *deeper]
        return PackedRows(tuple(lengths), zeros(b, [0, *inner], self.values.dtype))

    def with_item(self, b: Builder, index: Value, item: Packed) -> PackedRows:
        """The index may also be that just past the last row."""
        new, index, count = PackedRows.of(b, item), int64(b, index), self.length(b)
        if len(new.lengths) != len(self.lengths):
            raise Unsupported("keeps ragged tensors of different ranks in one list")
        # Until a row is set, the sizes of the values' other axes may be unknown.
        old = PackedRows(
            self.lengths, reshape(b, self.values, length(b, self.values), dims(b, new.values, 1))
        )
        before, after = (
            old._between(b, b.const(0), index),
            old._between(b, b.Min(b.Add(index, 1), count), count),
        )
        pieces = zip(before.parts(), new.parts(), after.parts(), strict=True)
        *lengths, values = (b.Concat(*each, axis=0) for each in pieces)
        return PackedRows(tuple(lengths), values)

    def _between(self, b: Builder, start: Value, stop: Value) -> PackedRows:
        kept = []
        for lengths in self.lengths:
            kept.append(slice_axis(b, lengths, 0, start, stop))
            start, stop = (b.Gather(splits_of(b, lengths), end) for end in (start, stop))
        return PackedRows(tuple(kept), slice_axis(b, self.values, 0, start, stop))


@handler("RaggedTensorToVariant")
def pack(b: Builder, splits: list[Value], values: Value, *, batched_input: bool) -> Packed:
    if batched_input and not splits:
        raise Unsupported("takes the rows of a tensor that has no ragged axis")
    lengths = tuple(lengths_of(b, int64(b, each)) for each in splits)
    return (PackedRows if batched_input else Packed)(lengths, values)


@handler("RaggedTensorFromVariant", limits="one variant, or a vector of them")
def unpack(b: Builder, packed: Packed, *, output_ragged_rank: int, Tsplits: DType) -> list[Value]:
    if len(packed.lengths) != output_ragged_rank:
        raise Unsupported(f"gets {len(packed.lengths)} ragged axes, not {output_ragged_rank}")
    return [*(cast(b, splits_of(b, each), Tsplits) for each in packed.lengths), packed.values]
