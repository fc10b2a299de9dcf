"""Join, convert and match strings. ONNX has no access to a string's bytes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.arrays.accumulation import accumulate, place, reduce_by_row, rows_like
from tfconv.handlers.common.axes import merged
from tfconv.handlers.common.positions import as_column, length, positions, unravel
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import (
    END,
    axis_of,
    cast,
    dim,
    flatten,
    full,
    int64,
    product,
    rank_of,
    require_constant,
    require_ints,
    reshape,
    slice_axis,
    vector,
)


def require_text(value: Value, what: str) -> str:
    return str(require_constant(value, what).item().decode(errors="surrogateescape"))


def joined(b: Builder, x: Value, y: Value, *, separator: str) -> Value:
    return b.StringConcat(b.StringConcat(x, separator) if separator else x, y)


def join_by_row(
    b: Builder, pieces: Value, rows: Value, shape: Value, separator: str, *, is_sorted: bool = True
) -> Value:
    """Strings of `shape`, each the join of the pieces whose row index names it."""
    combine = partial(joined, separator=separator)
    rows, texts = reduce_by_row(b, combine, rows, pieces, is_sorted=is_sorted)
    return place(b, full(b, shape, "", DType.STRING), rows, texts)


@handler("StringJoin", limits="opset 20 unless the strings are constant")
def string_join(b: Builder, texts: list[Value], *, separator: str) -> Value:
    return reduce(partial(joined, b, separator=separator), texts)


@handler("ReduceJoin", limits="constant axes")
def reduce_join(b: Builder, x: Value, axes: Value, *, keep_dims: bool, separator: str) -> Value:
    """The axis that is listed first is joined first."""
    gone = [axis_of(x, axis) for axis in reversed(require_ints(axes, "the axes"))]
    left = [axis for axis in range(rank_of(x)) if axis not in gone]
    pieces = flatten(b, b.Transpose(x, perm=left + gone))
    count, width = (product(b, [dim(b, x, axis) for axis in group]) for group in (left, gone))
    rows, _ = unravel(b, positions(b, pieces), [count, width])
    texts = join_by_row(b, pieces, rows, vector(b, count), separator)
    kept = range(rank_of(x)) if keep_dims else left
    return reshape(b, texts, *(dim(b, x, axis) if axis in left else 1 for axis in kept))


@handler("UnsortedSegmentJoin")
def segment_join(b: Builder, x: Value, ids: Value, count: Value, *, separator: str) -> Value:
    """Empty strings at the start of a segment get no separator."""
    pieces, rows = merged(b, x, rank_of(ids)), flatten(b, int64(b, ids))
    order, total = as_column(b, positions(b, rows), rank_of(pieces)), length(b, rows)
    filled = b.Where(b.Equal(pieces, ""), total, order)
    first = accumulate(b, "Min", rows_like(b, filled, count, END), rows, filled)
    follows = b.Greater(order, b.Gather(first, rows))
    pieces = b.Where(follows, b.StringConcat(separator, pieces), pieces)
    return join_by_row(b, pieces, rows, b.Shape(first), "", is_sorted=False)


@handler("StringLower", "StringUpper", limits="ASCII letters, as with the default encoding")
def change_case(b: Builder, x: Value, *, encoding: str, node: Node) -> Value:
    action = node.op.removeprefix("String").lower()
    if encoding:
        raise Unsupported(f"has the encoding {encoding!r}, whose case rules ONNX does not follow")
    if x.is_constant:
        return folded(b, x, getattr(bytes, action))
    # StringNormalizer takes only vectors, and no empty one. The C locale is always installed.
    texts = b.Concat(flatten(b, x), [""], axis=0)
    texts = b.StringNormalizer(texts, case_change_action=action.upper(), locale="C")
    return reshape(b, slice_axis(b, texts, 0, 0, -1), b.Shape(x))


@handler("StringToNumber")
def string_to_number(b: Builder, x: Value, *, out_type: DType) -> Value:
    return cast(b, x, out_type)


@handler("StaticRegexFullMatch")
def full_match(b: Builder, x: Value, *, pattern: str) -> Value:
    """TensorFlow and ONNX both take RE2's syntax."""
    return b.RegexFullMatch(x, pattern=pattern)


@handler("RegexFullMatch", limits="a constant pattern")
def full_match_of_input(b: Builder, x: Value, pattern: Value) -> Value:
    return full_match(b, x, pattern=require_text(pattern, "the pattern"))


def folded(b: Builder, x: Value, function: Callable[[Any], bytes]) -> Value:
    array = require_constant(x, "its input")
    results = [function(item) for item in array.ravel().tolist()]
    return b.const(np.array(results, object).reshape(array.shape))
