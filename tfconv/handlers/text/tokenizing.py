"""Split strings into tokens, replace characters, and make n-grams."""

from __future__ import annotations

import string
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from tfconv.errors import Unsupported
from tfconv.handlers.common.positions import (
    argsort,
    as_column,
    length,
    lengths_of,
    packed_left,
    positions,
    rows_and_places,
    splits_of,
    true_positions,
)
from tfconv.handlers.registry import handler
from tfconv.handlers.text.regexes import matches_of
from tfconv.handlers.text.strings import join_by_row, require_text, string_join
from tfconv.ir import Builder, DType, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import cast, dim, flatten, full, int64, iota, reshape, slice_axis, vector

_REPLACEMENTS = (
    "every match of a literal, or of a set of characters such as [a-c,], \\s+ or [^a-z]+"
)
_COMMON_SEPARATORS = "\t\n/;:?!()\"-'., "  # From the rarest in prose to the commonest.


class _Tokens(NamedTuple):
    """Pieces of strings, in order, and for each the string that it came from."""

    texts: Value
    rows: Value

    def split(self, b: Builder, separators: Iterable[str], most_cuts: int | None = None) -> _Tokens:
        texts, rows = self
        for separator in separators:
            pieces, counts = b.multi(
                "StringSplit", 2, texts, delimiter=separator, maxsplit=most_cuts
            )
            # In ONNX an empty string has no pieces; here it has one.
            blank = full(b, vector(b, length(b, texts), 1), "", DType.STRING)
            pieces = b.Concat(pieces, blank, axis=1)
            cells = b.NonZero(b.Less(iota(b, dim(b, pieces, 1)), as_column(b, b.Max(counts, 1))))
            texts = b.GatherND(pieces, b.Transpose(cells, perm=[1, 0]))
            rows = b.Gather(rows, b.Gather(cells, 0))
        return _Tokens(texts, rows)

    def where(self, b: Builder, mask: Value) -> _Tokens:
        kept = true_positions(b, mask)
        return _Tokens(b.Gather(self.texts, kept), b.Gather(self.rows, kept))

    def without_empty(self, b: Builder) -> _Tokens:
        return self.where(b, b.Not(b.Equal(self.texts, "")))

    def joined(self, b: Builder, count: Value) -> Value:
        """The `count` strings that the pieces make up. Each round joins neighbouring columns."""
        indices, shape = packed_left(b, self.rows, [count])
        width = b.Max(b.Gather(shape, 1), 1)
        table = b.ScatterND(full(b, vector(b, count, width), "", DType.STRING), indices, self.texts)
        blank = full(b, vector(b, count, 1), "", DType.STRING)

        def join_pairs(b: Builder, _: Value, table: Value) -> Step:
            padded = b.Concat(table, blank, axis=1)
            left, right = slice_axis(b, padded, 1, 0, -1, 2), slice_axis(b, padded, 1, 1, step=2)
            table = b.StringConcat(left, right)
            return Step([table], proceed=b.Greater(dim(b, table, 1), 1))

        (table,) = loop(b, join_pairs, [table], condition=b.Greater(width, 1))
        return flatten(b, table)

    def as_sparse(self, b: Builder, count: Value) -> list[Value]:
        indices, shape = packed_left(b, self.rows, [count])
        return [indices, self.texts, shape]


def _whole(b: Builder, x: Value) -> _Tokens:
    texts = flatten(b, x)
    return _Tokens(texts, positions(b, texts))


def _words(b: Builder, x: Value, separators: Iterable[str]) -> _Tokens:
    """The pieces between separators that are not empty. No separator may hold another.

    A split copies every piece, so the separators that make many pieces go last. No piece holds the
    first separator once that is split at, and so it can mark the end of each string.
    """
    marker, *others = sorted(separators, key=_COMMON_SEPARATORS.find)

    def split_at(texts: Value, separator: str) -> Value:
        return b.multi("StringSplit", 2, texts, delimiter=separator)[0]

    def without_empty(pieces: Value) -> Value:
        pieces = flatten(b, pieces)
        return b.Compress(pieces, b.Not(b.Equal(pieces, "")), axis=0)

    texts = flatten(b, x)
    markers = full(b, vector(b, length(b, texts), 1), marker, DType.STRING)
    texts = without_empty(b.Concat(split_at(texts, marker), markers, axis=1))
    for separator in others:
        texts = without_empty(split_at(texts, separator))
    is_marker = b.Equal(texts, marker)
    return _Tokens(texts, b.CumSum(int64(b, is_marker), 0)).where(b, b.Not(is_marker))


@handler("StringSplitV2", limits="a constant separator; no maxsplit when splitting at whitespace")
def split(b: Builder, x: Value, separator: Value, *, maxsplit: int) -> list[Value]:
    if text := require_text(separator, "the separator"):
        tokens = _whole(b, x).split(b, [text], maxsplit if maxsplit >= 0 else None)
    elif maxsplit >= 0:
        raise Unsupported("has a maxsplit and no separator, where ONNX splits only at spaces")
    else:
        tokens = _words(b, x, string.whitespace)
    return tokens.as_sparse(b, length(b, x))


@handler("StringSplit", limits="constant ASCII delimiters")
def split_at_any(b: Builder, x: Value, delimiters: Value, *, skip_empty: bool) -> list[Value]:
    characters = require_text(delimiters, "the delimiters")
    if not characters or not characters.isascii():
        raise Unsupported("splits strings into bytes, which ONNX cannot reach")
    if skip_empty:
        tokens = _words(b, x, dict.fromkeys(characters))
    else:
        tokens = _whole(b, x).without_empty(b).split(b, dict.fromkeys(characters))
    return tokens.as_sparse(b, length(b, x))


@handler("StaticRegexReplace", limits=_REPLACEMENTS)
def replace(b: Builder, x: Value, *, pattern: str, rewrite: str, replace_global: bool) -> Value:
    """ONNX cannot replace, but it can split at each match and join the pieces again."""
    found = matches_of(pattern)
    must_count = found and found.is_negated and rewrite and not found.in_runs
    if not found or must_count or not replace_global or "\\" in rewrite:
        raise Unsupported(f"replaces {pattern!r}, and ONNX can replace only {_REPLACEMENTS}")
    if found.is_negated:
        return _replace_all_but(b, x, found.texts, rewrite)
    if not rewrite:
        return reshape(b, _words(b, x, found.texts).joined(b, b.Size(x)), b.Shape(x))
    tokens = _whole(b, x).split(b, found.texts)
    if found.in_runs:
        fenced, order = vector(b, -1, tokens.rows, -1), positions(b, tokens.rows)
        is_inner = b.Equal(b.Gather(fenced, order), tokens.rows)
        is_inner = b.And(is_inner, b.Equal(b.Gather(fenced, b.Add(order, 2)), tokens.rows))
        tokens = tokens.where(b, b.Not(b.And(is_inner, b.Equal(tokens.texts, ""))))
    return reshape(b, join_by_row(b, *tokens, vector(b, b.Size(x)), rewrite), b.Shape(x))


def _replace_all_but(b: Builder, x: Value, kept: list[str], rewrite: str) -> Value:
    """Split at each character to keep, and note after which pieces it stood."""
    texts, rows = _whole(b, x)
    endings = full(b, b.Shape(rows), "", DType.STRING)
    for character in kept:
        texts, owners = _Tokens(texts, positions(b, texts)).split(b, [character])
        is_cut = b.Equal(owners, slice_axis(b, vector(b, owners, -1), 0, 1))
        endings, rows = (
            b.Where(is_cut, character, b.Gather(endings, owners)),
            b.Gather(rows, owners),
        )
    pieces = b.Where(b.Equal(texts, ""), endings, b.StringConcat(rewrite, endings))
    return reshape(b, join_by_row(b, pieces, rows, vector(b, b.Size(x)), ""), b.Shape(x))


@handler("RegexReplace", limits=_REPLACEMENTS)
def replace_by_inputs(
    b: Builder, x: Value, pattern: Value, rewrite: Value, *, replace_global: bool
) -> Value:
    return replace(
        b,
        x,
        pattern=require_text(pattern, "the pattern"),
        rewrite=require_text(rewrite, "the replacement"),
        replace_global=replace_global,
    )


@handler("StringNGrams", limits="preserve_short_sequences=False")
def ngrams(
    b: Builder,
    tokens: Value,
    splits: Value,
    *,
    separator: str,
    ngram_widths: list[int],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
) -> list[Value]:
    """Each row gets all its n-grams of one width, then those of the next."""
    if preserve_short_sequences:
        raise Unsupported("has preserve_short_sequences set, which is not supported")
    starts, total = int64(b, splits), length(b, tokens)
    lengths, with_pads = lengths_of(b, starts), b.Concat(tokens, [left_pad, right_pad], axis=0)
    texts, rows, counts = [], [], []
    for width in ngram_widths:
        padding = pad_width if 0 <= pad_width < width else width - 1
        # If there are no tokens at all, TensorFlow makes no n-grams of the padding either.
        count = b.Max(b.Add(lengths, 2 * padding - width + 1), 0)
        counts.append(b.Mul(count, b.Min(total, 1)))
        row, first = rows_and_places(b, splits_of(b, counts[-1]))
        words = []
        for place in [b.Add(first, i - padding) for i in range(width)]:
            source = b.Add(b.Gather(starts, row), place)
            if padding:
                source = b.Where(b.Less(place, b.Gather(lengths, row)), source, b.Add(total, 1))
                source = b.Where(b.Less(place, 0), total, source)
            words.append(b.Gather(with_pads, source))
        texts.append(string_join(b, words, separator=separator))
        rows.append(row)
    in_order = b.Gather(b.Concat(*texts, axis=0), argsort(b, vector(b, *rows)))
    return [in_order, cast(b, splits_of(b, reduce(b.Add, counts)), splits.dtype)]
