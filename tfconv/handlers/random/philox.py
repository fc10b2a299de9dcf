"""Philox 4x32-10, TensorFlow's counter-based random number generator, in integer ops.

The algorithm is from Salmon et al., "Parallel Random Numbers: As Easy as 1, 2, 3" (2011). A key
and a 128-bit counter give one block of four 32-bit words.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import Size, cast, flatten, int64, iota, reshape, slice_axis, stack

WORDS_PER_BLOCK = 4

_ROUNDS = 10
_MULTIPLIERS = np.array([[0xD2511F53], [0xCD9E8D57]], np.uint64)
_KEY_INCREMENTS = np.array([[0x9E3779B9], [0xBB67AE85]], np.uint32)
_SCRAMBLING_KEY = 0x02461E29_3EC8F720


class Stream(NamedTuple):
    """A uint64 key of shape [1], and a uint64 counter of shape [2] with its low half first."""

    key: Value
    counter: Value

    @staticmethod
    def from_seed(b: Builder, seed: Value) -> Stream:
        """Scramble a seed of two integers into a key and a counter, as TensorFlow does."""
        counter = cast(b, reshape(b, seed, [2]), DType.UINT64)
        mixed = Stream(b.const([_SCRAMBLING_KEY], DType.UINT64), counter).long_words(b, 2)
        return Stream(slice_axis(b, mixed, 0, 0, 1), b.Mul(mixed, [0, 1]))

    def words(self, b: Builder, count: Size) -> Value:
        """The first `count` words, as a uint32 vector."""
        blocks = self.blocks(b, iota(b, divide_up(b, count, WORDS_PER_BLOCK)))
        return slice_axis(b, blocks, 0, 0, count)

    def long_words(self, b: Builder, count: Size) -> Value:
        """`count` uint64 numbers, each of two words with the low one first."""
        low, high = deinterleave(b, self.words(b, b.Mul(int64(b, count), 2)))
        return join_words(b, low, high)

    def blocks(self, b: Builder, offsets: Value) -> Value:
        """The words of the blocks at `offsets` from the counter, as one uint32 vector."""
        counters = self._advanced(b, cast(b, offsets, DType.UINT64))
        # Words 0 and 2 of each block are the rows of `even`, and words 1 and 3 those of `odd`.
        even, odd = _split_words(b, counters)
        key = b.Concat(*_split_words(b, reshape(b, self.key, [1, 1])), axis=0)
        for index in range(_ROUNDS):
            products = b.Mul(cast(b, even, DType.UINT64), _MULTIPLIERS)
            low, high = _split_words(b, b.Gather(products, [1, 0]))
            round_key = b.Add(key, _KEY_INCREMENTS * np.uint32(index))
            even, odd = b.BitwiseXor(b.BitwiseXor(high, odd), round_key), low
        return flatten(b, b.Transpose(stack(b, [even, odd], 2), perm=[1, 0, 2]))

    def _advanced(self, b: Builder, offsets: Value) -> Value:
        """The counter plus each offset, as a row of low halves and a row of high halves."""
        low = b.Add(b.Gather(self.counter, 0), offsets)
        carry = cast(b, b.Less(low, offsets), DType.UINT64)
        return stack(b, [low, b.Add(b.Gather(self.counter, 1), carry)])


def divide_up(b: Builder, count: Size, divisor: int) -> Value:
    return b.Div(b.Add(int64(b, count), divisor - 1), divisor)


def deinterleave(b: Builder, x: Value) -> tuple[Value, Value]:
    """The elements of a vector at even positions, and those at odd positions."""
    pairs = reshape(b, x, b.Div(b.Size(x), 2), 2)
    return b.Gather(pairs, 0, axis=1), b.Gather(pairs, 1, axis=1)


def join_words(b: Builder, low: Value, high: Value) -> Value:
    return b.Add(b.Mul(cast(b, high, DType.UINT64), 2**32), cast(b, low, DType.UINT64))


def _split_words(b: Builder, x: Value) -> tuple[Value, Value]:
    return cast(b, x, DType.UINT32), cast(b, b.BitShift(x, 32, direction="RIGHT"), DType.UINT32)
