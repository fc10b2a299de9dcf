"""Read, write and keep the diagonals of matrices. Diagonal `d` lies `d` above the main one."""

from __future__ import annotations

from typing import NamedTuple

from tfconv.handlers.common.positions import as_column
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Value
from tfconv.ir.idioms import (
    dim,
    dims,
    flatten,
    int64,
    iota,
    rank_of,
    reshape,
    static_dim,
)

_LIMITS = "the two ends of a range that is fed must differ"


class _Band(NamedTuple):
    """The diagonals from `high` down to `low`, packed as the rows of a matrix."""

    low: Value
    high: Value
    align: str
    """The side to which short diagonals keep: that of the upper ones, then of the lower ones."""

    @property
    def is_single(self) -> bool:
        return self.low is self.high

    def longest(self, b: Builder, rows: Value, cols: Value) -> Value:
        return b.Min(b.Add(rows, b.Min(self.high, 0)), b.Sub(cols, b.Max(self.low, 0)))

    def padding_before(self, b: Builder, d: Value, rows: Value, cols: Value) -> Value:
        if self.is_single or self.align == "LEFT_LEFT":
            return b.const(0)
        missing = b.Sub(self.longest(b, rows, cols), _length(b, d, rows, cols))
        upper, lower = (missing if side == "RIGHT" else 0 for side in self.align.split("_"))
        return b.Where(b.Greater(d, 0), upper, lower)


def _band(b: Builder, k: Value | None, align: str, *, is_single: bool | None = None) -> _Band:
    """`is_single` is what the operands' ranks tell, if they do."""
    k = flatten(b, int64(b, k or 0))
    count = static_dim(k, 0, "the number of diagonals")
    low, high = b.Gather(k, 0), b.Gather(k, 0 if is_single else count - 1)
    if low is not high and not k.is_constant and is_single is None:
        # Equal ends would change the result's rank. An index out of range stops the model instead.
        b.note("stops the model if the two ends of its range of diagonals are equal")
        high = b.Gather(k, b.Add(int64(b, b.Equal(low, high)), 1))
    return _Band(low, high, align)


def _length(b: Builder, d: Value, rows: Value, cols: Value) -> Value:
    return _Band(d, d, "").longest(b, rows, cols)


def _last_two_as_one(b: Builder, x: Value) -> Value:
    return reshape(b, x, dims(b, x, 0, -2), b.Mul(dim(b, x, -2), dim(b, x, -1)))


@handler("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3", limits=_LIMITS, linear=True)
def matrix_diag_part(
    b: Builder,
    x: Value,
    k: Value | None = None,
    padding: Value | None = None,
    *,
    align: str = "LEFT_LEFT",
) -> Value:
    band, rows, cols = _band(b, k, align), dim(b, x, -2), dim(b, x, -1)
    d, along = band.high, iota(b, band.longest(b, rows, cols))
    if not band.is_single:
        d = as_column(b, b.Range(band.high, b.Sub(band.low, 1), -1))
        along = b.Sub(along, band.padding_before(b, d, rows, cols))
    cells = b.Add(b.Mul(b.Sub(along, b.Min(d, 0)), cols), b.Add(along, b.Max(d, 0)))
    if band.is_single:
        return b.Gather(_last_two_as_one(b, x), cells, axis=-1)
    exists = b.And(b.Greater(along, -1), b.Less(along, _length(b, d, rows, cols)))
    picked = b.Gather(_last_two_as_one(b, x), b.Where(exists, cells, 0), axis=-1)
    return b.Where(exists, picked, padding)


@handler("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3", linear=True)
def matrix_set_diag(
    b: Builder, x: Value, diagonals: Value, k: Value | None = None, *, align: str = "LEFT_LEFT"
) -> Value:
    is_single = None if None in (x.rank, diagonals.rank) else x.rank != diagonals.rank
    return _with_band(
        b, x, diagonals, _band(b, k, align, is_single=is_single), dim(b, x, -2), dim(b, x, -1)
    )


@handler("MatrixDiag", linear=True)
def main_diagonal_matrix(b: Builder, x: Value) -> Value:
    order = iota(b, dim(b, x, -1))
    return b.Where(b.Equal(order, as_column(b, order)), b.Unsqueeze(x, [-1]), 0)


@handler("MatrixDiagV2", "MatrixDiagV3", limits=_LIMITS, linear=True)
def matrix_diag(
    b: Builder,
    diagonals: Value,
    k: Value,
    rows: Value,
    cols: Value,
    padding: Value,
    *,
    align: str = "LEFT_LEFT",
) -> Value:
    """A size of -1 is the least that fits; if both are, the matrix is square."""
    band = _band(b, k, align, is_single=diagonals.rank == 1 or None)
    longest = dim(b, diagonals, -1)
    rows, cols = int64(b, rows), int64(b, cols)
    least_rows, least_cols = b.Sub(longest, b.Min(band.high, 0)), b.Add(longest, b.Max(band.low, 0))
    is_square, side = b.And(b.Less(rows, 0), b.Less(cols, 0)), b.Max(least_rows, least_cols)
    rows, cols = (
        b.Where(is_square, side, b.Where(b.Less(asked, 0), least, asked))
        for asked, least in ((rows, least_rows), (cols, least_cols))
    )
    return _with_band(b, padding, diagonals, band, rows, cols)


def _with_band(
    b: Builder, background: Value, diagonals: Value, band: _Band, rows: Value, cols: Value
) -> Value:
    row, col = as_column(b, iota(b, rows)), iota(b, cols)
    d, cells = b.Sub(col, row), b.Min(row, col)
    if not band.is_single:
        start = b.Mul(b.Sub(band.high, d), dim(b, diagonals, -1))
        cells = b.Add(cells, b.Add(start, band.padding_before(b, d, rows, cols)))
        diagonals = _last_two_as_one(b, diagonals)
    inside = b.Not(b.Or(b.Less(d, band.low), b.Greater(d, band.high)))
    return b.Where(inside, b.Gather(diagonals, b.Where(inside, cells, 0), axis=-1), background)


@handler("MatrixBandPart", linear=True)
def matrix_band_part(b: Builder, x: Value, below: Value, above: Value) -> Value:
    """A negative count keeps the whole triangle."""
    for count, size, upper in ((below, dim(b, x, -2), True), (above, dim(b, x, -1), False)):
        count = int64(b, count)
        if not count.is_constant or count.scalar >= 0:
            reach = b.Where(b.Less(count, 0), size, count)
            x = b.Trilu(x, b.Neg(reach) if upper else reach, upper=upper)
    return x


@handler("Diag", linear=True)
def diag(b: Builder, x: Value) -> Value:
    return reshape(b, main_diagonal_matrix(b, flatten(b, x)), b.Shape(x), b.Shape(x))


@handler("DiagPart", linear=True)
def diag_part(b: Builder, x: Value) -> Value:
    shape = dims(b, x, 0, rank_of(x) // 2)
    size = b.ReduceProd(shape, keepdims=0)
    return reshape(b, b.Gather(flatten(b, x), b.Mul(iota(b, size), b.Add(size, 1))), shape)
