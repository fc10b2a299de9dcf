"""Hash integers into buckets, and cross columns of features."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

from tfconv.errors import Unsupported
from tfconv.handlers.arrays.accumulation import count_by_row
from tfconv.handlers.common.positions import (
    columns,
    count_to_hold,
    length,
    lengths_of,
    rows_and_places,
    splits_of,
)
from tfconv.handlers.registry import handler
from tfconv.handlers.text.digests import Text, bucket, chained, fingerprint, keyed_hash
from tfconv.handlers.text.strings import joined, require_text
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import (
    END,
    cast,
    dim,
    flatten,
    int64,
    iota,
    product,
    require_int,
    require_ints,
    reshape,
    stack,
    vector,
)
from tfconv.ir.rewrite import P, match

_OF_INTEGERS = "hashes of integers; strings are only joined, from opset 20"
_SEPARATOR = "_X_"


@handler("IntegerToHashBucket")
def hash_integers(b: Builder, x: Value, *, num_buckets: int, key: Sequence[int] = ()) -> Value:
    text = Text.of_digits(b, flatten(b, int64(b, x)))
    hashed = keyed_hash(b, text, key) if key else fingerprint(b, text)
    return reshape(b, bucket(b, hashed, num_buckets), b.Shape(x))


class _Column(NamedTuple):
    """A feature with any number of values for each example."""

    values: Value
    splits: Value


@handler("SparseCross", limits=_OF_INTEGERS)
def sparse_cross(
    b: Builder, *inputs: Value, N: int, hashed_output: bool, num_buckets: int, hash_key: int
) -> list[Value]:
    features = _sparse_then_dense(b, inputs, N)
    if not hashed_output:
        return _as_sparse(b, _joined(b, features, _SEPARATOR))
    return _as_sparse(b, _hashed(b, features, hash_key, num_buckets))


@handler("SparseCrossV2", limits="a constant separator")
def sparse_cross_to_strings(b: Builder, *inputs: Value, N: int) -> list[Value]:
    separator = require_text(inputs[-1], "the separator")
    return _as_sparse(b, _joined(b, _sparse_then_dense(b, inputs[:-1], N), separator))


@handler("SparseCrossHashed", limits="integers, with a constant salt and number of buckets")
def sparse_cross_with_salt(b: Builder, *inputs: Value, N: int) -> list[Value]:
    """TensorFlow hashes four bytes of a sparse integer, and takes a dense one as it is."""
    *tensors, count, is_strong, salt = inputs
    key = require_ints(salt, "the salt") if require_int(is_strong, "strong_hash") else ()
    features = []
    for index, (values, splits) in enumerate(_sparse_then_dense(b, tensors, N)):
        if values.dtype is DType.STRING or index < N:
            text = (
                _digits(b, values) if values.dtype is DType.STRING else Text.of_low_bytes(b, values)
            )
            values = keyed_hash(b, text, key) if key else fingerprint(b, text)
        elif key:
            raise Unsupported("takes a strong hash of dense integers, which TensorFlow cannot run")
        features.append(_Column(values, splits))
    hashed, splits = _crossed(b, features, partial(chained, b))
    buckets = max(require_int(count, "the number of buckets"), 0) or END
    return _as_sparse(b, _Column(bucket(b, hashed, buckets), splits))


@handler("RaggedCross", limits=_OF_INTEGERS)
def ragged_cross(
    b: Builder,
    *inputs: Value,
    input_order: str,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_row_splits_type: DType,
) -> list[Value]:
    """`input_order` has a letter for each feature: ragged, sparse or dense."""
    ragged, sparse = input_order.count("R"), input_order.count("S")
    pairs = zip(inputs[:ragged], inputs[ragged : 2 * ragged], strict=True)
    others = _sparse_then_dense(b, inputs[2 * ragged :], sparse)
    kinds = {
        "R": [_Column(values, int64(b, splits)) for values, splits in pairs],
        "S": others[:sparse],
        "D": others[sparse:],
    }
    features = [kinds[kind].pop(0) for kind in input_order]
    if hashed_output:
        values, splits = _hashed(b, features, hash_key, num_buckets)
    else:
        values, splits = _joined(b, features, _SEPARATOR)
    return [values, cast(b, splits, out_row_splits_type)]


def _sparse_then_dense(b: Builder, inputs: Sequence[Value], count: int) -> list[_Column]:
    """The indices of `count` sparse tensors, their values and shapes, then dense tensors."""
    features = []
    for at in range(count):
        indices, values, shape = inputs[at : 3 * count : count]
        sizes = count_by_row(b, columns(b, indices, 1)[0], b.Gather(shape, 0), is_sorted=True)
        features.append(_Column(values, splits_of(b, sizes)))
    for x in inputs[3 * count :]:
        splits = b.Mul(iota(b, b.Add(length(b, x), 1)), dim(b, x, 1))
        features.append(_Column(x, splits))
    return features


def _hashed(b: Builder, features: list[_Column], key: int, count: int) -> _Column:
    numbers = [
        _Column(fingerprint(b, _digits(b, x)) if x.dtype is DType.STRING else x, splits)
        for x, splits in features
    ]
    hashed, splits = _crossed(b, numbers, partial(chained, b), b.const(key))
    return _Column(bucket(b, hashed, count or END), splits)


def _joined(b: Builder, features: list[_Column], separator: str) -> _Column:
    texts = [_Column(cast(b, x, DType.STRING), splits) for x, splits in features]
    return _crossed(b, texts, partial(joined, b, separator=separator))


def _crossed(
    b: Builder, features: list[_Column], combine: Callable[[Value, Value], Value], *first: Value
) -> _Column:
    """Every choice of one value from each feature, the last feature's changing fastest."""
    sizes = [lengths_of(b, feature.splits) for feature in features]
    splits = splits_of(b, product(b, sizes))
    rows, rest = rows_and_places(b, splits)
    chosen: list[Value] = []
    for (values, starts), size in zip(features[::-1], sizes[::-1], strict=True):
        size = b.Gather(size, rows)
        outer = b.Div(rest, size)
        at = b.Add(b.Gather(starts, rows), b.Sub(rest, b.Mul(outer, size)))
        chosen.insert(0, b.Gather(flatten(b, values), at))
        rest = outer
    return _Column(reduce(combine, [*first, *chosen]), splits)


def _as_sparse(b: Builder, column: _Column) -> list[Value]:
    rows, within = rows_and_places(b, column.splits)
    shape = vector(b, b.Sub(length(b, column.splits), 1), count_to_hold(b, within))
    return [stack(b, [rows, within], axis=1), column.values, shape]


def _digits(b: Builder, texts: Value) -> Text:
    """The bytes of strings are known only if they are integers that the model has just printed."""
    found = match(P.Cast("numbers"), texts)
    if not found or not DType.INT64.holds(found["numbers"].dtype):
        raise Unsupported(
            "has no ONNX form for strings: it hashes their bytes",
            remedy="look the strings up as integers first, or cut the model after it with --inputs",
        )
    return Text.of_digits(b, flatten(b, int64(b, found["numbers"])))
