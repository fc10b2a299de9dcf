"""Products and solutions with matrices that are given by their diagonals."""

from __future__ import annotations

from tfconv.errors import Unsupported
from tfconv.handlers.common.axes import transposed
from tfconv.handlers.matrices.diagonals import matrix_diag
from tfconv.handlers.matrices.linear_algebra import triangular_solve
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import dim, flip, move_axis, pad_axis, slice_axis, static_dim, unstack, zeros


@handler("TridiagonalMatMul")
def tridiagonal_matmul(b: Builder, above: Value, main: Value, below: Value, x: Value) -> Value:
    above, main, below = (transposed(b, diagonal) for diagonal in (above, main, below))
    from_next = b.Mul(slice_axis(b, above, -2, 0, -1), slice_axis(b, x, -2, 1))
    from_previous = b.Mul(slice_axis(b, below, -2, 1), slice_axis(b, x, -2, 0, -1))
    neighbors = b.Add(pad_axis(b, from_next, -2, 0, 1), pad_axis(b, from_previous, -2, 1, 0))
    return b.Add(b.Mul(main, x), neighbors)


@handler("TridiagonalSolve", limits="real matrices, without perturb_singular")
def tridiagonal_solve(
    b: Builder,
    diagonals: Value,
    rhs: Value,
    *,
    partial_pivoting: bool = True,
    perturb_singular: bool = False,
) -> Value:
    """Elimination in linear time. An equation is three coefficients, then its right-hand sides."""
    if perturb_singular:
        raise Unsupported("has perturb_singular set, whose result depends on rounding")
    size = dim(b, rhs, -2)
    above, main, below = (b.Unsqueeze(row, [-1]) for row in unstack(b, diagonals, 3, -2))
    above = pad_axis(b, slice_axis(b, above, -2, 0, -1), -2, 0, 1)  # The last is not in the matrix.
    equations = pad_axis(b, b.Concat(below, main, above, rhs, axis=-1), -2, 0, 1)

    def eliminate(b: Builder, k: Value, pending: Value) -> Step:
        pivot, other = pending, b.Gather(equations, b.Add(k, 1), axis=-2)
        if partial_pivoting:
            swap = b.Greater(b.Abs(_part(b, other, 0)), b.Abs(_part(b, pivot, 0)))
            pivot, other = b.Where(swap, other, pivot), b.Where(swap, pivot, other)
        rest = b.Sub(other, b.Mul(pivot, b.Div(_part(b, other, 0), _part(b, pivot, 0))))
        return Step([_without_first_unknown(b, rest)], [pivot])

    first = _without_first_unknown(b, b.Gather(equations, 0, axis=-2))
    upwards = flip(b, loop(b, eliminate, [first], count=size)[1], 0)

    def substitute(b: Builder, k: Value, near: Value, far: Value) -> Step:
        row = b.Gather(upwards, k)
        known = b.Add(b.Mul(_part(b, row, 1), near), b.Mul(_part(b, row, 2), far))
        solved = b.Div(b.Sub(slice_axis(b, row, -1, 3), known), _part(b, row, 0))
        return Step([solved, near], [solved])

    beyond = zeros(b, b.Shape(b.Gather(rhs, 0, axis=-2)), rhs.dtype)
    solutions = loop(b, substitute, [beyond, beyond], count=size)[2]
    return b.refine(move_axis(b, flip(b, solutions, 0), 0, -2), rhs.shape)


def _part(b: Builder, equation: Value, index: int) -> Value:
    return slice_axis(b, equation, -1, index, index + 1)


def _without_first_unknown(b: Builder, equation: Value) -> Value:
    coefficients = pad_axis(b, slice_axis(b, equation, -1, 1, 3), -1, 0, 1)
    return b.refine(b.Concat(coefficients, slice_axis(b, equation, -1, 3), axis=-1), equation.shape)


@handler("BandedTriangularSolve", limits="real matrices with a fixed number of bands")
def banded_solve(b: Builder, bands: Value, rhs: Value, *, lower: bool, adjoint: bool) -> Value:
    reach, size = static_dim(bands, -2, "the number of bands") - 1, dim(b, bands, -1)
    k = b.const([-reach, 0] if lower else [0, reach])
    diagonals = bands if reach else b.Squeeze(bands, [-2])
    matrix = matrix_diag(b, diagonals, k, size, size, b.const(0, rhs.dtype), align="LEFT_RIGHT")
    return triangular_solve(b, matrix, rhs, lower=lower, adjoint=adjoint)
