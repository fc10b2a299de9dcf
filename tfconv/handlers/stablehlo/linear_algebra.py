"""Factorizations and solutions: StableHLO's own, and the LAPACK calls that JAX writes for a CPU.

LAPACK's options are character codes, and its `info` result is 0 for a success.
"""

from __future__ import annotations

from tfconv.handlers.common.axes import transposed
from tfconv.handlers.common.positions import as_column
from tfconv.handlers.matrices import linear_algebra, spectra
from tfconv.handlers.matrices.linear_algebra import column_of, pivoted, row_of, sweep
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.control import Step
from tfconv.ir.idioms import cast, dim, dims, full, iota, vector

_REAL = "real matrices"


@handler("stablehlo.cholesky", limits=_REAL)
def cholesky(b: Builder, x: Value, *, lower: bool = False) -> Value:
    return transposed(b, linear_algebra.cholesky(b, transposed(b, x, not lower)), not lower)


@handler("stablehlo.lapack.potrf", limits=_REAL)
def potrf(b: Builder, x: Value, *, uplo: int) -> list[Value]:
    factor = cholesky(b, x, lower=uplo == ord("L"))
    return [factor, _first_failure(b, b.Not(b.Greater(_diagonal(b, factor), 0)))]


@handler("stablehlo.triangular_solve", limits=_REAL)
def triangular_solve(
    b: Builder,
    x: Value,
    rhs: Value,
    *,
    left_side: bool,
    lower: bool,
    unit_diagonal: bool,
    transpose_a: str,
) -> Value:
    if unit_diagonal:
        line = iota(b, dim(b, x, -1))
        x = b.Where(b.Equal(line, as_column(b, line)), 1, x)
    adjoint = (transpose_a != "NO_TRANSPOSE") == left_side
    rhs = transposed(b, rhs, not left_side)
    y = linear_algebra.triangular_solve(b, x, rhs, lower=lower, adjoint=adjoint)
    return transposed(b, y, not left_side)


@handler("stablehlo.lapack.trsm", limits=_REAL)
def trsm(
    b: Builder,
    x: Value,
    rhs: Value,
    alpha: Value | None = None,
    *,
    side: int,
    uplo: int,
    trans_x: int,
    diag: int,
) -> Value:
    return triangular_solve(
        b,
        x,
        b.Mul(rhs, alpha) if alpha else rhs,
        left_side=side == ord("L"),
        lower=uplo == ord("L"),
        unit_diagonal=diag == ord("U"),
        transpose_a="NO_TRANSPOSE" if trans_x == ord("N") else "TRANSPOSE",
    )


@handler("stablehlo.lapack.getrf", limits=_REAL)
def getrf(b: Builder, x: Value) -> list[Value]:
    """Both triangles in one matrix, and for each row the one it was swapped with, from 1."""
    count, row, col = _grid(b, x)

    def factor_column(b: Builder, k: Value, x: Value, swaps: Value) -> Step:
        x, _, best = pivoted(b, x, row, k)
        column = column_of(b, x, k)
        pivot = row_of(b, column, k)
        factors = b.Div(column, b.Where(b.Equal(pivot, 0), 1, pivot))
        cleared = b.Where(b.Greater(col, k), b.Sub(x, b.Mul(factors, row_of(b, x, k))), x)
        x = b.Where(b.Greater(row, k), b.Where(b.Equal(col, k), factors, cleared), x)
        return Step([x, _set(b, swaps, k, b.Add(best, 1))])

    unset = full(b, vector(b, dims(b, x, 0, -2), count), 0, DType.INT64)
    factors, swaps = sweep(b, factor_column, [x, unset], count)
    info = _first_failure(b, b.Equal(_diagonal(b, factors), 0))
    return [factors, cast(b, swaps, DType.INT32), info]


@handler("stablehlo.lapack.geqrf", limits=_REAL)
def geqrf(b: Builder, x: Value) -> list[Value]:
    """R, with the normals of Householder's reflections below it, and their weights."""
    count, row, col = _grid(b, x)

    def reflect(b: Builder, k: Value, x: Value, weights: Value) -> Step:
        column = column_of(b, x, k)
        head, tail = row_of(b, column, k), b.Where(b.Greater(row, k), column, 0)
        rest = b.ReduceSum(b.Mul(tail, tail), [-2])
        length, is_done = b.Sqrt(b.Add(b.Mul(head, head), rest)), b.Equal(rest, 0)
        diagonal = b.Where(b.Less(head, 0), length, b.Neg(length))
        normal = b.Where(b.Equal(row, k), 1, b.Div(tail, b.Sub(head, diagonal)))
        weight = b.Div(b.Sub(diagonal, head), diagonal)
        y = b.Where(b.Less(col, k), x, _reflected(b, x, normal, weight))
        y = b.Where(b.And(b.Equal(col, k), b.Greater(row, k)), normal, y)
        return Step([b.Where(is_done, x, y), _set(b, weights, k, b.Where(is_done, 0, weight))])

    return sweep(b, reflect, [x, full(b, vector(b, dims(b, x, 0, -2), count), 0, x.dtype)], count)


@handler("stablehlo.lapack.orgqr", limits=_REAL)
def orgqr(b: Builder, x: Value, weights: Value) -> Value:
    """The product of the reflections that geqrf stores."""
    (_, row, col), count = _grid(b, x), dim(b, weights, -1)

    def reflect(b: Builder, iteration: Value, q: Value) -> Step:
        k = b.Sub(b.Sub(count, 1), iteration)
        normal = b.Where(b.Greater(row, k), column_of(b, x, k), cast(b, b.Equal(row, k), x.dtype))
        return Step([_reflected(b, q, normal, b.Unsqueeze(column_of(b, weights, k), [-1]))])

    return sweep(b, reflect, [b.Expand(cast(b, b.Equal(row, col), x.dtype), b.Shape(x))], count)[0]


@handler("stablehlo.lapack.syevd", limits=_REAL)
def syevd(b: Builder, x: Value, *, mode: int, uplo: int) -> list[Value]:
    """The eigenvectors, if they are asked for, and the eigenvalues."""
    lower = transposed(b, x, uplo == ord("U"))
    values, *vectors = spectra.eigh(b, lower, compute_v=mode == ord("V"))
    return [*(vectors or [x]), values, _first_failure(b, b.IsNaN(values))]


@handler("stablehlo.lapack.gesdd", limits=_REAL)
def gesdd(b: Builder, x: Value, *, mode: int) -> list[Value]:
    """The matrix, which LAPACK overwrites, then `s`, `u` and the transpose of `v`."""
    s, *vectors = spectra.svd(b, x, compute_uv=mode != ord("N"), full_matrices=mode == ord("A"))
    u, v = vectors or (x, x)  # LAPACK leaves those unset that are not asked for.
    return [x, s, u, transposed(b, v), _first_failure(b, b.IsNaN(s))]


def _reflected(b: Builder, x: Value, normal: Value, weight: Value) -> Value:
    return b.Sub(x, b.Mul(b.Mul(normal, weight), b.MatMul(transposed(b, normal), x)))


def _grid(b: Builder, x: Value) -> tuple[Value, Value, Value]:
    """The length of the diagonal, and each element's row and column."""
    height, width = dim(b, x, -2), dim(b, x, -1)
    return b.Min(height, width), as_column(b, iota(b, height)), iota(b, width)


def _set(b: Builder, vectors: Value, k: Value, matrices: Value) -> Value:
    """`vectors`, with element `k` taken from matrices of one element."""
    is_at = b.Equal(iota(b, dim(b, vectors, -1)), k)
    return b.Where(is_at, b.Squeeze(matrices, [-1]), vectors)


def _diagonal(b: Builder, x: Value) -> Value:
    count, row, col = _grid(b, x)
    sums = b.ReduceSum(b.Where(b.Equal(row, col), x, 0), [-2], keepdims=0)
    return b.Slice(sums, [0], vector(b, count), [-1])


def _first_failure(b: Builder, failed: Value) -> Value:
    """The position, from 1, of the first flag that is set, or else 0."""
    marks = cast(b, failed, DType.FLOAT32)
    first = cast(b, b.Add(b.ArgMax(marks, axis=-1, keepdims=0), 1), DType.INT32)
    return b.Mul(first, cast(b, b.ReduceMax(marks, [-1], keepdims=0), DType.INT32))
