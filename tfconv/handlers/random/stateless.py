"""Stateless random ops. They give the numbers that TensorFlow's CPU kernels give for the seed.

Each op has a form that takes a seed, and a V2 form that takes a key, a counter and an algorithm.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.random.philox import (
    WORDS_PER_BLOCK,
    Stream,
    deinterleave,
    divide_up,
    join_words,
)
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import (
    cast,
    dim,
    flatten,
    iota,
    rank_of,
    require_int,
    reshape,
    slice_axis,
    stack,
    vector,
)
from tfconv.target import profile_of

_PHILOX, _AUTO_SELECT = 1, 3
_FRACTION_BITS = {DType.BFLOAT16: 7, DType.FLOAT16: 10, DType.FLOAT32: 23, DType.FLOAT64: 52}
_LEAST_UNIFORM = 1e-7
"""TensorFlow raises a smaller draw to this before it takes the logarithm."""
_RESERVED_WORDS = 256
"""Each truncated normal number has this much of the stream set aside for its redraws."""
_CANDIDATES = 20
"""Normal draws for each group of truncated ones. Too few are accepted once in 10**19 groups."""
_LIMITS = "Philox only, and not under jit_compile"


def _stream(b: Builder, node: Node, state: Sequence[Value]) -> Stream:
    """The stream for `state`, which is either a seed or a key, a counter and an algorithm."""
    if node.attrs.get("xla_compiled"):
        raise Unsupported(
            "is compiled by XLA, which draws other numbers from a seed than TensorFlow's kernels",
            remedy="export the model without jit_compile",
        )
    profile = profile_of(b)
    if {DType.INT64, DType.UINT64} & profile.narrows.keys() and not state[0].is_constant:
        raise Unsupported(f"needs 64-bit integers, which {profile.name} narrows")
    if len(state) == 1:
        return Stream.from_seed(b, state[0])
    key, counter, algorithm = state
    if require_int(algorithm, "the algorithm") not in (_PHILOX, _AUTO_SELECT):
        raise Unsupported("uses an algorithm other than Philox", remedy='use alg="philox"')
    return Stream(key, counter)


@handler("StatelessRandomGetAlg")
def default_algorithm(b: Builder) -> Value:
    return b.const(_PHILOX, DType.INT32)


@handler("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg", limits=_LIMITS)
def key_and_counter(b: Builder, seed: Value, *, node: Node) -> list[Value]:
    return [*_stream(b, node, [seed]), default_algorithm(b)][: len(node.outputs)]


@handler("StatelessRandomUniform", "StatelessRandomUniformV2", limits=_LIMITS)
def uniform(b: Builder, shape: Value, *state: Value, dtype: DType, node: Node) -> Value:
    words = _stream(b, node, state).words(b, b.Mul(_count(b, shape), _words_for(dtype)))
    return reshape(b, _to_unit_interval(b, words, dtype), shape)


@handler("StatelessRandomUniformFullInt", "StatelessRandomUniformFullIntV2", limits=_LIMITS)
def full_int(b: Builder, shape: Value, *state: Value, dtype: DType, node: Node) -> Value:
    return cast(b, _random_bits(b, _stream(b, node, state), shape, dtype), dtype)


@handler("StatelessRandomUniformInt", "StatelessRandomUniformIntV2", limits=_LIMITS)
def uniform_int(
    b: Builder, shape: Value, state: list[Value], low: Value, high: Value, *, node: Node
) -> Value:
    """The span is unsigned, since it may not fit the signed type."""
    bits = _random_bits(b, _stream(b, node, state), shape, low.dtype)
    start, stop = cast(b, low, bits.dtype), cast(b, high, bits.dtype)
    return cast(b, b.Add(b.Mod(bits, b.Sub(stop, start)), start), low.dtype)


@handler("StatelessRandomNormal", "StatelessRandomNormalV2", limits=_LIMITS)
def normal(b: Builder, shape: Value, *state: Value, dtype: DType, node: Node) -> Value:
    count = _count(b, shape)
    words = _stream(b, node, state).words(b, b.Mul(divide_up(b, count, 2), 2 * _words_for(dtype)))
    return reshape(
        b, cast(b, slice_axis(b, _box_muller(b, words, dtype), 0, 0, count), dtype), shape
    )


@handler("StatelessTruncatedNormal", "StatelessTruncatedNormalV2", limits=_LIMITS)
def truncated_normal(b: Builder, shape: Value, *state: Value, dtype: DType, node: Node) -> Value:
    """Each group of results is the first draws within two deviations, from its own offset."""
    count, group_size = _count(b, shape), WORDS_PER_BLOCK // _words_for(dtype)
    groups = divide_up(b, count, group_size)
    starts = b.Mul(iota(b, groups), group_size * _RESERVED_WORDS // WORDS_PER_BLOCK)
    offsets = b.Add(b.Unsqueeze(starts, [1]), np.arange(_CANDIDATES // group_size))
    words = _stream(b, node, state).blocks(b, flatten(b, offsets))
    draws = reshape(b, _box_muller(b, words, dtype), groups, _CANDIDATES)
    accepted = b.CumSum(cast(b, b.Less(b.Abs(draws), 2), DType.FLOAT32), 1)
    positions = _count_at_most(b, accepted, b.const([range(group_size)], DType.FLOAT32))
    chosen = flatten(b, b.GatherElements(draws, positions, axis=1))
    return reshape(b, cast(b, slice_axis(b, chosen, 0, 0, count), dtype), shape)


@handler("StatelessMultinomial", limits=_LIMITS)
def multinomial(
    b: Builder, logits: Value, count: Value, seed: Value, *, output_dtype: DType, node: Node
) -> Value:
    """Invert each row's cumulative distribution. A logit that is not finite is never drawn."""
    rows = dim(b, logits, 0)
    if rows.scalar != 1:
        b.note("draws as TensorFlow does on one thread; on several, a large batch's draws vary")
    logits = cast(b, logits, DType.FLOAT64)
    logits = b.Where(b.Less(b.Abs(logits), math.inf), logits, -math.inf)
    largest = b.Max(b.ReduceMax(logits, [1]), DType.FLOAT64.lowest)
    totals = b.CumSum(b.Exp(b.Sub(logits, largest)), 1)
    draws = uniform(b, vector(b, rows, count), seed, dtype=DType.FLOAT64, node=node)
    targets = b.Mul(draws, slice_axis(b, totals, 1, -1))
    return cast(b, _count_at_most(b, totals, targets), output_dtype)


@handler("StatelessShuffle", limits=_LIMITS, linear=True)
def shuffle(b: Builder, x: Value, *state: Value, node: Node) -> Value:
    """The Fisher-Yates shuffle: each position in turn is swapped with one at or after it."""
    if rank_of(x) == 0:
        return x
    size = dim(b, x, 0)
    order = iota(b, size)
    words = cast(b, _stream(b, node, state).words(b, size), DType.INT64)
    swaps = stack(b, [order, b.Add(order, b.Mod(words, b.Sub(size, order)))], 1)
    if swaps.array is not None:
        known = np.arange(len(swaps.array))
        for pair in swaps.array:
            known[pair] = known[pair[::-1]]
        return b.Gather(x, known)

    def swap(inner: Builder, step: Value, current: Value) -> Step:
        pair = inner.Gather(swaps, step)
        swapped = inner.Gather(current, inner.Gather(pair, [1, 0]))
        return Step([inner.ScatterElements(current, pair, swapped)])

    return b.Gather(x, loop(b, swap, [order], count=size)[0])


def _count(b: Builder, shape: Value) -> Value:
    return b.ReduceProd(vector(b, 1, shape), keepdims=0)


def _words_for(dtype: DType) -> int:
    return 2 if dtype.bits == 64 else 1


def _random_bits(b: Builder, stream: Stream, shape: Value, dtype: DType) -> Value:
    """Unsigned integers as wide as `dtype`."""
    draw = stream.long_words if dtype.bits == 64 else stream.words
    return reshape(b, draw(b, _count(b, shape)), shape)


def _to_unit_interval(b: Builder, words: Value, dtype: DType) -> Value:
    """Floats in [0, 1), whose fractions are the low bits of a word, or of two for float64."""
    if dtype is DType.FLOAT64:
        high, low = deinterleave(b, words)
        words = join_words(b, low, high)
    steps = 2 ** _FRACTION_BITS[dtype]
    fractions = cast(b, b.BitwiseAnd(words, steps - 1), _working_type(dtype))
    return cast(b, b.Mul(fractions, 1 / steps), dtype)


def _box_muller(b: Builder, words: Value, dtype: DType) -> Value:
    """Two normal numbers from each two uniform ones, in float32 or float64."""
    first, second = deinterleave(b, _to_unit_interval(b, words, _working_type(dtype)))
    radius = b.Sqrt(b.Mul(b.Log(b.Max(first, _LEAST_UNIFORM)), -2))
    angle = b.Mul(second, 2 * math.pi)
    return flatten(b, stack(b, [b.Mul(b.Sin(angle), radius), b.Mul(b.Cos(angle), radius)], 1))


def _working_type(dtype: DType) -> DType:
    return DType.FLOAT32 if dtype.bits == 16 else dtype


def _count_at_most(b: Builder, rows: Value, limits: Value) -> Value:
    """For each row and each of its limits, how many of the row's elements do not exceed it."""
    is_within = b.LessOrEqual(b.Unsqueeze(rows, [1]), b.Unsqueeze(limits, [2]))
    return b.ReduceSum(cast(b, is_within, DType.INT64), [2], keepdims=0)
