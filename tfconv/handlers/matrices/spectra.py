"""Singular values and symmetric eigenvalues, by one-sided Jacobi rotations in float64."""

from __future__ import annotations

from tfconv.handlers.common.axes import transposed
from tfconv.handlers.common.positions import as_column
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import cast, dim, dims, iota, shape_of, slice_axis, vector

_REAL = "real matrices"
_MOST_SWEEPS = 60  # About ten are enough, since the error is squared by each of the last ones.
_ORTHOGONAL = 1e-13  # The cosine below which two rows need no further sweep.
_NEGLIGIBLE = 1e-40  # A row that stands for a rank that is missing shrinks without end.
_OPEN_SIGNS = "may give its vectors other signs than the source, which leaves them open"


@handler("Svd", limits=_REAL)
def svd(b: Builder, x: Value, *, compute_uv: bool, full_matrices: bool) -> list[Value]:
    """`s` in descending order, then `u` and `v`, with `x = u @ diag(s) @ v.T`."""
    height, width = shape_of(x)[-2:]
    # The work grows with the square of the side that is rotated, and a fixed side is likely short.
    is_wide = isinstance(height, int) and (not isinstance(width, int) or height < width)
    rows, scale = _scaled(b, transposed(b, x, not is_wide))
    count = b.Min(dim(b, x, -2), dim(b, x, -1))
    rows, basis = _orthogonalized(b, rows)
    lengths, order = b.multi("TopK", 2, b.Sqrt(_dot(b, rows, rows)), vector(b, dim(b, rows, -2)))
    values = b.Mul(slice_axis(b, lengths, -1, 0, count), b.Squeeze(scale, [-1]))
    if not compute_uv:
        return [cast(b, values, x.dtype)]
    b.note(_OPEN_SIGNS)
    rows = slice_axis(b, _reordered(b, rows, order), -2, 0, count)
    basis = _reordered(b, basis, order)
    left = _orthonormal(b, rows, dim(b, rows, -1) if full_matrices else count)
    right = basis if full_matrices else slice_axis(b, basis, -2, 0, count)
    vectors = [transposed(b, side) for side in ((right, left) if is_wide else (left, right))]
    return [cast(b, result, x.dtype) for result in (values, *vectors)]


@handler("SelfAdjointEigV2", limits=_REAL)
def eigh(b: Builder, x: Value, *, compute_v: bool = True) -> list[Value]:
    """The eigenvalues in ascending order, and the vectors as columns. Reads the lower triangle."""
    size = dim(b, x, -1)
    index = iota(b, size)
    matrix, scale = _scaled(b, b.Where(b.Greater(index, as_column(b, index)), transposed(b, x), x))
    # Shifted to be positive definite, a matrix has its eigenvectors as its singular vectors.
    shift = b.Mul(b.Sqrt(b.ReduceSum(b.Mul(matrix, matrix), [-2, -1])), 2)
    _, basis = _orthogonalized(b, b.Add(matrix, b.Mul(_identity(b, size, size), shift)))
    quotients = _dot(b, b.MatMul(basis, matrix), basis)
    negated, order = b.multi("TopK", 2, b.Neg(quotients), vector(b, size))
    values = cast(b, b.Mul(b.Neg(negated), b.Squeeze(scale, [-1])), x.dtype)
    if not compute_v:
        return [values]
    b.note(_OPEN_SIGNS)
    return [values, cast(b, transposed(b, _reordered(b, basis, order)), x.dtype)]


def pseudo_inverse(b: Builder, x: Value, cutoff: Value) -> Value:
    """A singular value counts as zero up to `cutoff` times the largest."""
    rows, scale = _scaled(b, transposed(b, x))
    rows, basis = _orthogonalized(b, rows)
    squares = b.Unsqueeze(_dot(b, rows, rows), [-1])
    counts = b.Greater(b.Sqrt(squares), b.Mul(b.Sqrt(b.ReduceMax(squares, [-2])), cutoff))
    inverted = b.Div(rows, b.Mul(b.Where(counts, squares, float("inf")), scale))
    return b.MatMul(transposed(b, basis), inverted)


def _scaled(b: Builder, x: Value) -> tuple[Value, Value]:
    """Each matrix divided by its largest magnitude, so that no square overflows, and that."""
    x = cast(b, x, DType.FLOAT64)
    largest = b.ReduceMax(b.Abs(x), [-2, -1])
    scale = b.Where(b.Greater(largest, 0), largest, 1)
    return b.Div(x, scale), scale


def _orthogonalized(b: Builder, rows: Value) -> tuple[Value, Value]:
    """`basis @ rows`, whose rows are orthogonal to each other, and the orthogonal `basis`."""
    count, width = dim(b, rows, -2), dim(b, rows, -1)
    index = iota(b, count)

    def rotate(b: Builder, turn: Value, both: Value, skew: Value) -> Step:
        """Rotate disjoint pairs at once. In `count` turns each row meets every other."""
        partner = b.Sub(turn, index)
        partner = b.Where(b.Less(partner, 0), b.Add(partner, count), partner)
        side = b.Sign(cast(b, b.Sub(partner, index), DType.FLOAT64))  # 0 for a row left alone.
        others = b.Gather(both, partner, axis=-2)
        own, other = (slice_axis(b, x, -1, 0, width) for x in (both, others))
        square, overlap = _dot(b, own, own), b.Mul(_dot(b, own, other), b.Abs(side))
        other_square = b.Gather(square, partner, axis=-1)
        gap, twice = b.Sub(other_square, square), b.Add(overlap, overlap)
        reach = b.Add(b.Abs(gap), b.Sqrt(b.Add(b.Mul(gap, gap), b.Mul(twice, twice))))
        direction = b.Sign(b.Add(b.Mul(b.Sign(gap), 2), side))
        tangent = b.Div(b.Mul(direction, twice), b.Where(b.Greater(reach, 0), reach, 1))
        tangent = b.Unsqueeze(tangent, [-1])
        secant = b.Sqrt(b.Add(b.Mul(tangent, tangent), 1))
        allowed = b.Add(b.Mul(b.Sqrt(b.Mul(square, other_square)), _ORTHOGONAL), _NEGLIGIBLE)
        skewed = b.ReduceSum(cast(b, b.Greater(b.Abs(overlap), allowed), skew.dtype), keepdims=0)
        return Step([b.Div(b.Sub(both, b.Mul(others, tangent)), secant), b.Add(skew, skewed)])

    def sweep(b: Builder, _: Value, both: Value) -> Step:
        rotated, skew = loop(b, rotate, [both, b.const(0.0)], count=count)
        return Step([b.refine(rotated, both.shape)], proceed=b.Greater(skew, 0))

    start = b.Concat(rows, _batched(b, _identity(b, count, count), rows), axis=-1)
    (both,) = loop(b, sweep, [start], count=_MOST_SWEEPS, condition=b.const(True))
    both = b.refine(both, start.shape)
    return slice_axis(b, both, -1, 0, width), slice_axis(b, both, -1, width)


def _orthonormal(b: Builder, rows: Value, wanted: Value) -> Value:
    """The directions of orthogonal `rows`, and further ones for zero rows and up to `wanted`.

    Householder's reflections take each row to an axis, and then take the axes back.
    """
    count, width = dim(b, rows, -2), dim(b, rows, -1)
    index = iota(b, width)

    def reflected(b: Builder, x: Value, normal: Value) -> Value:
        return b.Sub(x, b.Mul(b.MatMul(x, transposed(b, normal)), b.Add(normal, normal)))

    def to_axis(b: Builder, k: Value, x: Value) -> Step:
        row = b.Where(b.Less(index, k), 0, b.Gather(x, vector(b, k), axis=-2))
        axis = cast(b, b.Equal(index, k), x.dtype)
        sign = b.Where(b.Less(b.Gather(row, vector(b, k), axis=-1), 0), b.const(-1, x.dtype), 1)
        normal = _unit(b, b.Add(_unit(b, row), b.Mul(axis, sign)))
        return Step([reflected(b, x, normal)], [normal])

    reduced, normals = loop(b, to_axis, [rows], count=count)

    def from_axis(b: Builder, k: Value, x: Value) -> Step:
        return Step([reflected(b, x, b.Gather(normals, b.Sub(b.Sub(count, 1), k)))])

    axes = _identity(b, wanted, width)
    diagonal = b.ReduceSum(b.Mul(b.refine(reduced, rows.shape), _identity(b, count, width)), [-2])
    start = b.Where(b.Less(diagonal, 0), b.Neg(axes), axes)
    return b.refine(loop(b, from_axis, [start], count=count)[0], start.shape)


def _unit(b: Builder, rows: Value) -> Value:
    """A row too short to have a reliable direction becomes zero."""
    length = b.Sqrt(b.ReduceSum(b.Mul(rows, rows), [-1]))
    return b.Div(rows, b.Where(b.Less(length, _NEGLIGIBLE), float("inf"), length))


def _dot(b: Builder, x: Value, y: Value) -> Value:
    return b.ReduceSum(b.Mul(x, y), [-1], keepdims=0)


def _identity(b: Builder, height: Value, width: Value) -> Value:
    return cast(b, b.Equal(as_column(b, iota(b, height)), iota(b, width)), DType.FLOAT64)


def _batched(b: Builder, matrix: Value, like: Value) -> Value:
    return b.Expand(matrix, vector(b, dims(b, like, 0, -2), b.Shape(matrix)))


def _reordered(b: Builder, rows: Value, order: Value) -> Value:
    return b.GatherElements(rows, b.Expand(b.Unsqueeze(order, [-1]), b.Shape(rows)), axis=-2)
