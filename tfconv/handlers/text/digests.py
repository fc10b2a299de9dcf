"""TensorFlow's hash functions on texts of up to 20 bytes, in wrapping int64 arithmetic."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast, int64

_MOST_DIGITS = 19
_POWERS = [10**place for place in range(_MOST_DIGITS)]
_SIP_START = [b"somepseu", b"dorandom", b"lygenera", b"tedbytes"]


def signed(word: int) -> int:
    return (word + 2**63) % 2**64 - 2**63


_K0, _K1, _K2 = map(signed, (0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F))
_CHAINING = signed(0xC6A4A7935BD1E995)


class Text:
    """A row of bytes for each text, which starts with its last byte, and a column of lengths."""

    def __init__(self, b: Builder, backwards: Value, length: Value) -> None:
        self._b, self._backwards, self.length = b, backwards, length
        self.multiplier = b.Add(b.Mul(length, 2), _K2)

    @staticmethod
    def of_digits(b: Builder, numbers: Value) -> Text:
        """A vector of int64, printed in decimal."""
        numbers = b.Unsqueeze(numbers, [1])
        leading = b.Div(numbers, _POWERS)
        digits = b.Abs(b.Sub(leading, b.Mul(b.Div(leading, 10), 10)))
        is_shown = cast(b, b.Not(b.Equal(leading, 0)), DType.FLOAT32)
        count = int64(b, b.Max(b.ReduceSum(is_shown, [1]), 1))
        padded = b.Pad(b.Add(digits, ord("0")), [0, 0, 0, 1])
        backwards = b.Where(b.Less(list(range(_MOST_DIGITS + 1)), count), padded, ord("-"))
        return Text(b, backwards, b.Add(count, int64(b, b.Less(numbers, 0))))

    @staticmethod
    def of_low_bytes(b: Builder, numbers: Value) -> Text:
        """The first four bytes in memory of each of a vector of int64."""
        low = b.Mod(b.Unsqueeze(numbers, [1]), 2**32)
        backwards = b.Mod(b.Div(low, [2**24, 2**16, 2**8, 1]), 256)
        return Text(b, backwards, b.Expand(b.const(4), b.Shape(low)))

    def word(self, start: int | Value, size: int, *, may_overrun: bool = False) -> Value:
        """So many bytes as a little-endian number. A negative `start` counts from the end.

        With `may_overrun`, the bytes past the end are zeros.
        """
        b = self._b
        is_from_the_end = isinstance(start, int) and start < 0
        first = b.Sub(b.Mul(self.length, int(not is_from_the_end)), start)
        places = b.Sub(first, list(range(1, size + 1)))
        clamped = b.Min(b.Max(places, 0), b.Sub(self.length, 1))
        characters = b.GatherElements(self._backwards, clamped, axis=1)
        if may_overrun:
            characters = b.Where(b.Less(places, 0), 0, characters)
        return b.MatMul(characters, [[256**place] for place in range(size)])


def fingerprint(b: Builder, text: Text) -> Value:
    """FarmHash has a formula for each range of lengths. All are computed, and one is chosen."""
    hashed = _from_17_bytes(b, text)
    for bound, formula in ((17, _from_8_bytes), (8, _from_4_bytes), (4, _from_1_byte)):
        hashed = b.Where(b.Less(text.length, bound), formula(b, text), hashed)
    return b.Squeeze(hashed, [1])


def keyed_hash(b: Builder, text: Text, key: Sequence[int]) -> Value:
    """SipHash-2-4. The last block of eight bytes ends in the length."""
    state = [
        b.const(signed(int.from_bytes(start, "big") ^ key[index % 2]))
        for index, start in enumerate(_SIP_START)
    ]
    last = b.Div(text.length, 8)
    for index in range(3):
        ending = b.Where(b.Equal(last, index), b.Mul(text.length, 2**56), 0)
        block = b.Add(text.word(8 * index, 8, may_overrun=True), ending)
        mixed = _sip_rounds(b, [*state[:3], b.BitwiseXor(state[3], block)], 2)
        mixed[0] = b.BitwiseXor(mixed[0], block)
        pairs = zip(state, mixed, strict=True)
        state = [b.Where(b.Less(last, index), old, new) if index else new for old, new in pairs]
    state[2] = b.BitwiseXor(state[2], 0xFF)
    v0, v1, v2, v3 = _sip_rounds(b, state, 4)
    return b.Squeeze(b.BitwiseXor(b.BitwiseXor(v0, v1), b.BitwiseXor(v2, v3)), [1])


def chained(b: Builder, first: Value, second: Value) -> Value:
    """One fingerprint of two, as TensorFlow's FingerprintCat64 makes it."""
    spread = b.Mul(_mixed(b, b.Mul(second, _CHAINING)), _CHAINING)
    both = b.Mul(b.BitwiseXor(b.BitwiseXor(first, _CHAINING), spread), _CHAINING)
    return _mixed(b, b.Mul(_mixed(b, both), _CHAINING))


def bucket(b: Builder, hashed: Value, count: int | Value) -> Value:
    divisor = cast(b, int64(b, count), DType.UINT64)
    return int64(b, b.Mod(cast(b, hashed, DType.UINT64), divisor))


def _sip_rounds(b: Builder, state: list[Value], count: int) -> list[Value]:
    def stirred(x: Value, y: Value, places: int) -> tuple[Value, Value]:
        total = b.Add(x, y)
        return total, b.BitwiseXor(_rotated(b, y, 64 - places), total)

    v0, v1, v2, v3 = state
    for _ in range(count):
        (v0, v1), (v2, v3) = stirred(v0, v1, 13), stirred(v2, v3, 16)
        (v2, v1), (v0, v3) = stirred(v2, v1, 17), stirred(_rotated(b, v0, 32), v3, 21)
        v2 = _rotated(b, v2, 32)
    return [v0, v1, v2, v3]


def _from_1_byte(b: Builder, text: Text) -> Value:
    front = b.Add(text.word(0, 1), b.Mul(text.word(b.Div(text.length, 2), 1), 256))
    back = b.Add(text.length, b.Mul(text.word(-1, 1), 4))
    return b.Mul(_mixed(b, b.BitwiseXor(b.Mul(front, _K2), b.Mul(back, _K0))), _K2)


def _from_4_bytes(b: Builder, text: Text) -> Value:
    return _merged(b, b.Add(text.length, b.Mul(text.word(0, 4), 8)), text.word(-4, 4), text)


def _from_8_bytes(b: Builder, text: Text) -> Value:
    front, back = b.Add(text.word(0, 8), _K2), text.word(-8, 8)
    first = b.Add(b.Mul(_rotated(b, back, 37), text.multiplier), front)
    return _merged(b, first, b.Mul(b.Add(_rotated(b, front, 25), back), text.multiplier), text)


def _from_17_bytes(b: Builder, text: Text) -> Value:
    front, middle = b.Mul(text.word(0, 8), _K1), text.word(8, 8)
    back, inner = b.Mul(text.word(-8, 8), text.multiplier), b.Mul(text.word(-16, 8), _K2)
    first = b.Add(b.Add(_rotated(b, b.Add(front, middle), 43), _rotated(b, back, 30)), inner)
    return _merged(b, first, b.Add(b.Add(front, _rotated(b, b.Add(middle, _K2), 18)), back), text)


def _merged(b: Builder, first: Value, second: Value, text: Text) -> Value:
    for _ in range(2):
        first = _mixed(b, b.Mul(b.BitwiseXor(first, second), text.multiplier))
    return b.Mul(first, text.multiplier)


def _mixed(b: Builder, word: Value) -> Value:
    return b.BitwiseXor(word, _shifted_down(b, word, 47))


def _rotated(b: Builder, word: Value, places: int) -> Value:
    return b.Add(_shifted_down(b, word, places), b.Mul(word, 2 ** (64 - places)))


def _shifted_down(b: Builder, word: Value, places: int) -> Value:
    return int64(b, b.BitShift(cast(b, word, DType.UINT64), places, direction="RIGHT"))
