"""Determinants, inverses, factors and solutions, each as a Loop over the matrices' columns."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tfconv.handlers.common.axes import transposed
from tfconv.handlers.common.positions import as_column
from tfconv.handlers.matrices.spectra import pseudo_inverse
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import cast, dim, dims, full, iota, slice_axis, static_dim, vector

_REAL = "real matrices"


@handler("MatrixDeterminant", limits=_REAL)
def determinant_by_elimination(b: Builder, x: Value) -> Value:
    return cast(b, b.ReduceProd(_eliminate(b, x)[1], [-1], keepdims=0), x.dtype)


@handler("MatrixDeterminant", since=11, needs="Det", limits=_REAL)
def determinant_by_det(b: Builder, x: Value) -> Value:
    """onnxruntime's Det has no float64 kernel."""
    return determinant_by_elimination(b, x) if x.dtype is DType.FLOAT64 else b.Det(x)


@handler("LogMatrixDeterminant", limits=_REAL)
def log_determinant(b: Builder, x: Value) -> list[Value]:
    pivots = _eliminate(b, x)[1]
    sign = b.ReduceProd(b.Sign(pivots), [-1], keepdims=0)
    magnitude = b.ReduceSum(b.Log(b.Abs(pivots)), [-1], keepdims=0)
    return [cast(b, sign, x.dtype), cast(b, magnitude, x.dtype)]


@handler("MatrixInverse", limits=_REAL)
def matrix_inverse(b: Builder, x: Value, *, adjoint: bool) -> Value:
    return solve(b, x, b.Expand(_identity(b, x), b.Shape(x)), adjoint=adjoint)


@handler("MatrixSolve", limits=_REAL)
def solve(b: Builder, x: Value, rhs: Value, *, adjoint: bool = False) -> Value:
    reduced, _ = _eliminate(b, b.Concat(transposed(b, x, adjoint), rhs, axis=-1))
    return cast(b, slice_axis(b, reduced, -1, dim(b, x, -1)), x.dtype)


@handler("MatrixSolveLs", limits="real matrices, of a fixed size if fast=True")
def least_squares(b: Builder, x: Value, rhs: Value, penalty: Value, *, fast: bool) -> Value:
    """By the normal equations, in float64 because they square the condition number."""
    dtype = x.dtype
    x, rhs = cast(b, x, DType.FLOAT64), cast(b, rhs, DType.FLOAT64)
    if not fast:  # TensorFlow then ignores the penalty, and finds the shortest solution.
        side = cast(b, b.Min(dim(b, x, -2), dim(b, x, -1)), x.dtype)
        cutoff = b.Mul(side, np.finfo(dtype.numpy).eps)
        return cast(b, b.MatMul(pseudo_inverse(b, x, cutoff), rhs), dtype)
    adjoint = transposed(b, x)

    def regularized(gram: Value) -> Value:
        return b.Add(gram, b.Mul(_identity(b, gram), penalty))

    if static_dim(x, -2, "the matrix's size") >= static_dim(x, -1, "the matrix's size"):
        return cast(b, solve(b, regularized(b.MatMul(adjoint, x)), b.MatMul(adjoint, rhs)), dtype)
    return cast(b, b.MatMul(adjoint, solve(b, regularized(b.MatMul(x, adjoint)), rhs)), dtype)


@handler("MatrixTriangularSolve", limits=_REAL)
def triangular_solve(b: Builder, x: Value, rhs: Value, *, lower: bool, adjoint: bool) -> Value:
    x, downwards = transposed(b, x, adjoint), lower != adjoint
    size = dim(b, x, -1)
    row = as_column(b, iota(b, size))

    def substitute(b: Builder, iteration: Value, y: Value) -> Step:
        k = iteration if downwards else b.Sub(b.Sub(size, 1), iteration)
        factors = column_of(b, x, k)
        solved = b.Div(row_of(b, y, k), row_of(b, factors, k))
        pending = b.Greater(row, k) if downwards else b.Less(row, k)
        y = b.Where(pending, b.Sub(y, b.Mul(factors, solved)), y)
        return Step([b.Where(b.Equal(row, k), solved, y)])

    broadcast = b.Expand(rhs, vector(b, dims(b, x, 0, -2), 1, 1))
    return sweep(b, substitute, [broadcast], size)[0]


@handler("Cholesky", limits=_REAL)
def cholesky(b: Builder, x: Value) -> Value:
    """Reads only the lower triangle. A matrix that is not positive definite gets NaNs."""
    size = dim(b, x, -1)
    col = iota(b, size)

    def factor_column(b: Builder, k: Value, x: Value) -> Step:
        column = column_of(b, x, k)
        column = b.Where(
            b.Less(as_column(b, col), k), 0, b.Div(column, b.Sqrt(row_of(b, column, k)))
        )
        rest = b.Where(b.Greater(col, k), b.Sub(x, b.Mul(column, transposed(b, column))), x)
        return Step([b.Where(b.Equal(col, k), column, rest)])

    return cast(b, sweep(b, factor_column, [_widened(b, x)], size)[0], x.dtype)


@handler("Qr", limits=_REAL)
def qr(b: Builder, x: Value, *, full_matrices: bool) -> list[Value]:
    """By Householder's reflections, chosen as TensorFlow does so that the signs are the same."""
    height, width = dim(b, x, -2), dim(b, x, -1)
    count, row = b.Min(height, width), as_column(b, iota(b, height))

    def reflect(b: Builder, k: Value, both: Value) -> Step:
        column = column_of(b, both, k)
        head, tail = row_of(b, column, k), b.Where(b.Greater(row, k), column, 0)
        rest = b.ReduceSum(b.Mul(tail, tail), [-2])
        length = b.Sqrt(b.Add(b.Mul(head, head), rest))
        diagonal = b.Where(b.Less(head, 0), length, b.Neg(length))
        normal = b.Where(b.Equal(row, k), 1, b.Div(tail, b.Sub(head, diagonal)))
        weight = b.Div(b.Sub(diagonal, head), diagonal)
        change = b.Mul(b.Mul(normal, weight), b.MatMul(transposed(b, normal), both))
        return Step([b.Where(b.Equal(rest, 0), both, b.Sub(both, change))])

    # The reflections that turn x into R turn the identity beside it into Q's transpose.
    wide = _widened(b, x)
    identity = _identity(b, transposed(b, wide))
    identity = b.Expand(identity, vector(b, dims(b, x, 0, -1), height))
    both = sweep(b, reflect, [b.Concat(wide, identity, axis=-1)], count)[0]
    both = cast(b, both if full_matrices else slice_axis(b, both, -2, 0, count), x.dtype)
    return [
        transposed(b, slice_axis(b, both, -1, width)),
        b.Trilu(slice_axis(b, both, -1, 0, width)),
    ]


@handler("Lu", limits=_REAL)
def lu(b: Builder, x: Value, *, output_idx_type: DType) -> list[Value]:
    """Both triangles in one matrix, and the order in which partial pivoting took the rows."""
    size = dim(b, x, -1)
    col = iota(b, size)
    row = as_column(b, col)

    def factor_column(b: Builder, k: Value, x: Value, order: Value) -> Step:
        x, swap, _ = pivoted(b, x, row, k)
        column, below = column_of(b, x, k), b.Greater(row, k)
        factors = b.Div(column, row_of(b, column, k))
        cleared = b.Where(b.Greater(col, k), b.Sub(x, b.Mul(factors, row_of(b, x, k))), x)
        x = b.Where(below, b.Where(b.Equal(col, k), factors, cleared), x)
        return Step([x, b.GatherElements(order, swap, axis=-2)])

    unmoved = b.Expand(row, vector(b, dims(b, x, 0, -1), 1))
    factors, order = sweep(b, factor_column, [_widened(b, x), unmoved], size)
    return [cast(b, factors, x.dtype), cast(b, b.Squeeze(order, [-1]), output_idx_type)]


def pivoted(b: Builder, x: Value, row: Value, k: Value) -> tuple[Value, Value, Value]:
    """`x` with column `k`'s best pivot in row `k`, the rows' new order, and where the pivot was."""
    best = b.ArgMax(b.Where(b.Less(row, k), -1, b.Abs(column_of(b, x, k))), axis=-2)
    swap = b.Where(b.Equal(row, k), best, b.Where(b.Equal(row, best), k, row))
    return b.GatherElements(x, b.Expand(swap, b.Shape(x)), axis=-2), swap, best


def _eliminate(b: Builder, x: Value) -> list[Value]:
    """Gauss-Jordan with partial pivoting: the reduced matrices, and the determinants' factors."""
    size = dim(b, x, -2)
    order = iota(b, size)
    row = as_column(b, order)

    def clear_column(b: Builder, k: Value, x: Value, pivots: Value) -> Step:
        x, _, best = pivoted(b, x, row, k)
        factors = column_of(b, x, k)
        pivot = row_of(b, factors, k)
        # With a zero pivot the determinant is 0, so avoid dividing by it.
        scaled = b.Div(row_of(b, x, k), b.Where(b.Equal(pivot, 0), 1, pivot))
        x = b.Where(b.Equal(row, k), scaled, b.Sub(x, b.Mul(factors, scaled)))
        signed = b.Squeeze(b.Where(b.Equal(best, k), pivot, b.Neg(pivot)), [-1])
        return Step([x, b.Where(b.Equal(order, k), signed, pivots)])

    x = _widened(b, x)
    return sweep(b, clear_column, [x, full(b, dims(b, x, 0, -1), 1, x.dtype)], size)


def sweep(
    b: Builder, iterate: Callable[..., Step], initial: list[Value], size: Value
) -> list[Value]:
    """A Loop over `size` columns that leaves the shapes as they are."""
    results = loop(b, iterate, initial, count=size)
    return [b.refine(y, x.shape) for y, x in zip(results, initial, strict=True)]


def _identity(b: Builder, x: Value) -> Value:
    order = iota(b, dim(b, x, -1))
    return cast(b, b.Equal(order, as_column(b, order)), x.dtype)


def _widened(b: Builder, x: Value) -> Value:
    return x if x.dtype is DType.FLOAT64 else cast(b, x, DType.FLOAT32)


def row_of(b: Builder, x: Value, k: Value) -> Value:
    return b.Gather(x, vector(b, k), axis=-2)


def column_of(b: Builder, x: Value, k: Value) -> Value:
    return b.Gather(x, vector(b, k), axis=-1)
