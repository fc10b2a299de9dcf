"""Give a vector of open length, such as a size or a begin, the length that its op fixes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tfconv.handlers.common.operands import Operand
from tfconv.ir import Builder, Value

_Length = Callable[[list[Any]], object]
"""Takes the shapes of the op's inputs, and gives an int if they tell the length."""


def _always(length: int) -> _Length:
    return lambda _: length


def _rows_of(*positions: int) -> _Length:
    def first_known(shapes: list[Any]) -> object:
        rows = (shape[0] for at, shape in enumerate(shapes) if shape and at in positions)
        return next((size for size in rows if isinstance(size, int)), None)

    return first_known


def _sparse_rank(shapes: list[Any]) -> object:
    """A sparse tensor's rank: the width of its indices, or 1 if they are a vector."""
    indices = shapes[0]
    return None if indices is None else indices[1] if len(indices) == 2 else 1


def _scattered_rank(shapes: list[Any]) -> object:
    indices, updates = shapes[:2]
    if indices is None or len(indices) < 2 or updates is None:
        return None
    return indices[-1] + len(updates) - (len(indices) - 1)


_VECTORS: dict[str, tuple[Sequence[int], _Length]] = {
    op: (positions, length)
    for ops, positions, length in [
        ("IRFFT RFFT", [1], _always(1)),
        ("IRFFT2D RFFT2D", [1], _always(2)),
        ("IRFFT3D RFFT3D", [1], _always(3)),
        ("FusedResizeAndPadConv2D ResizeArea ResizeBicubic", [1], _always(2)),
        ("ResizeBilinear ResizeNearestNeighbor ScaleAndTranslate", [1], _always(2)),
        ("StridedSlice StridedSliceGrad TensorStridedSliceUpdate", [1, 2, 3], _rows_of(1, 2, 3)),
        ("Slice XlaDynamicSlice", [1, 2], _rows_of(1, 2)),
        ("BatchToSpaceND SpaceToBatchND", [1], _rows_of(2)),
        ("ScatterNd", [2], _scattered_rank),
        ("SparseToDense", [1], _sparse_rank),
        ("SparseBincount", [2], _sparse_rank),
    ]
    for op in ops.split()
}
"""For each op, the positions of such vectors among its inputs, and their length."""


def with_fixed_lengths(
    b: Builder, op: str, inputs: Sequence[Operand | None]
) -> Sequence[Operand | None]:
    if op not in _VECTORS:
        return inputs
    positions, rule = _VECTORS[op]
    if len(inputs) <= max(positions):
        return inputs  # The handler names the missing input.
    length = rule([x.shape if isinstance(x, Value) else None for x in inputs])
    fixed = list(inputs)
    for position in positions if isinstance(length, int) else ():
        x = inputs[position]
        if isinstance(x, Value) and x.rank in (None, 1) and x.static_shape is None:
            fixed[position] = b.Reshape(x, [length])
    return fixed
