"""Draws an input's elements."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from tfconv.ir import Array, DType
from tfconv.verify.inputs.domains import Domain

# Successive samples take these in turn, so that some suit whatever scale the model was trained on.
_FLOAT_RANGES = ((-2, 2), (0, 1), (0, 255), (-0.1, 0.1), (-8, 8), (0, 0.1))
_PHRASES = (b"the quick brown fox", b"Hello, World!", b"a", b"b c", b"42", b"")
_UNKNOWN_KEY = b"zzzz"
_SPARSE_SIDE = 6

MOST_CAUTION = 3


class Style(NamedTuple):
    number: int
    """Which sample this is."""
    smallest_size: int = 4
    """A bound for lengths, and for indices into what has no known size."""
    caution: int = 0
    """From 1 up, ever plainer integers, for a model that rejects the others."""
    divided_length: int = 0
    """For row splits, how many values there are."""
    is_aimed: bool = False

    @property
    def is_late(self) -> bool:
        """Whether it comes after the first two samples, and may hold rarer values."""
        return self.number >= 2 or self.is_aimed


def draw(
    rng: Generator, dtype: DType, shape: tuple[int, ...], domain: Domain, style: Style
) -> Array:
    if dtype is DType.BOOL:
        drawn = _booleans(rng, shape, style)
    elif dtype is DType.STRING:
        drawn = _strings(rng, shape, domain)
    elif dtype.is_integer or domain.roles & {"index", "mask"} or domain.keys:
        drawn = _integers(rng, dtype, shape, domain, style)
    else:
        drawn = _floats(rng, dtype, shape, domain, style)
    array = np.asarray(drawn).astype(dtype.numpy)
    return np.sort(array) if "sorted" in domain.roles and shape else array


def _floats(
    rng: Generator, dtype: DType, shape: tuple[int, ...], domain: Domain, style: Style
) -> Array:
    low, high = _FLOAT_RANGES[style.number % len(_FLOAT_RANGES)]
    if dtype is DType.FLOAT16:
        high = min(high, 8)  # TensorFlow's sums would overflow where onnxruntime's do not.
    if "positive definite" in domain.roles and len(shape) > 1 and shape[-1] == shape[-2]:
        root = rng.uniform(-1, 1, shape)
        return root @ root.swapaxes(-1, -2) + shape[-1] * np.eye(shape[-1])
    if "above one" in domain.roles:
        low, high = 1.1, 4
    elif "unit" in domain.roles:
        low, high = 0.02, 0.98
    elif "pixels" in domain.roles and len(shape) > 2:
        low, high = 0, 255
    elif not shape:  # Scalars are mostly rates, thresholds and factors.
        low, high = 0.3, 0.9
    elif "positive" in domain.roles and style.number != 2:  # The use may be guarded: try once.
        low = high / 20
    drawn = np.asarray(low + (high - low) * _texture(rng, shape))
    tested = [float(role) for role in ("nan", "infinity") if role in domain.roles]
    return _sprinkled(rng, drawn, tested if style.is_late else [])


def _texture(rng: Generator, shape: tuple[int, ...]) -> Array:
    """Numbers in [0, 1). Pure noise averages out, and then all large inputs give one result."""
    noise = rng.random(shape)
    if max(shape, default=0) < 32 or not noise.size:
        return noise
    waves = np.zeros(shape)
    for axis, size in enumerate(shape):
        steps = np.arange(size).reshape([-1] + [1] * (len(shape) - axis - 1))
        waves += np.sin(steps * rng.uniform(0.02, 1) ** 2 + rng.uniform(0, 2 * np.pi))
    return 0.4 * noise + 0.6 * (waves - waves.min()) / np.ptp(waves)


def _integers(
    rng: Generator, dtype: DType, shape: tuple[int, ...], domain: Domain, style: Style
) -> Array:
    roles = domain.roles
    if domain.only is not None:
        return np.full(shape, domain.only)
    if keys := [key for key in domain.keys if dtype.lowest <= key <= dtype.highest]:
        return _keys(rng, shape, keys, min(max(keys) + 1, dtype.highest))
    if domain.divides and len(shape) == 1 and shape[0] > 1:
        inner = np.sort(rng.integers(0, style.divided_length + 1, shape[0] - 2))
        return np.array([0, *inner, style.divided_length])
    if "dense shape" in roles:
        return np.full(shape, _SPARSE_SIDE)
    if "coordinates" in roles and len(shape) == 2 and 0 < shape[1] < 8:
        room = _SPARSE_SIDE ** shape[1]
        places = np.sort(rng.choice(room, shape[0], replace=shape[0] > room))
        return np.stack(np.unravel_index(places, [_SPARSE_SIDE] * shape[1]), axis=1)
    if "range of diagonals" in roles and shape == (2,):
        return np.sort(rng.choice(np.arange(-1, 3), 2, replace=False))
    if "permutation" in roles and len(shape) == 1:
        return rng.permutation(shape[0])
    if "mask" in roles and "index" not in roles:
        return _mask(rng, shape)
    if style.caution and not (domain.count and style.caution == 1):
        return (
            rng.integers(0, 2, shape) if style.caution == 1 else np.full(shape, 3 - style.caution)
        )
    low, high = _integer_range(dtype, len(shape), domain, style)
    if len(shape) > 1 and high - low > 100 and "index" not in roles:
        return np.floor(low + (high + 1 - low) * _texture(rng, shape))
    drawn = rng.integers(low, high + 1, shape)
    if "divisor" in roles:
        return np.where(drawn == 0, 1, drawn)
    lowest, highest = (low, high) if "index" in roles else (dtype.lowest, dtype.highest)
    return _sprinkled(rng, drawn, [x for x in domain.landmarks if lowest <= x <= highest])


def _integer_range(dtype: DType, rank: int, domain: Domain, style: Style) -> tuple[int, int]:
    roles = domain.roles
    if "index" in roles:
        low, high = 0, (domain.count or style.smallest_size) - 1
    elif "sorted" in roles:
        low, high = 0, 5
    elif "size" in roles:
        low, high = 3, 12
    elif dtype.is_integer and dtype.bits <= 16:
        low, high = int(dtype.lowest), int(dtype.highest)
        if style.number % 2 and dtype.bits == 16:
            low, high = low // 128, high // 128
    elif "real" in roles and rank > 2:
        low, high = 0, 255
    elif roles & {"signed", "divisor"} and rank and "positive" not in roles:
        low, high = -9, 9
    else:  # Lengths and counts.
        low, high = 1, style.smallest_size
    return int(max(low, dtype.lowest)), int(min(max(high, low), dtype.highest))


def _booleans(rng: Generator, shape: tuple[int, ...], style: Style) -> Array:
    if math.prod(shape) == 1 and len(shape) < 2:
        return np.full(shape, rng.integers(2) if style.is_late else style.number % 2)
    return rng.random(shape) < 0.2 if style.number >= 2 else _mask(rng, shape)


def _mask(rng: Generator, shape: tuple[int, ...]) -> Array:
    """A random mask with a true element in each row. Attention over nothing is rounding noise."""
    mask = np.asarray(rng.random(shape) < 0.7)
    if shape:
        mask[..., :1] = True
    return mask


def _strings(rng: Generator, shape: tuple[int, ...], domain: Domain) -> Array:
    if "numeral" in domain.roles:
        return _choice(rng, shape, [b"%d" % number for number in range(-20, 100)])
    known = _keys(rng, shape, domain.keys, _UNKNOWN_KEY) if domain.keys else None
    return _sprinkled(
        rng, _choice(rng, shape, _PHRASES) if known is None else known, domain.landmarks
    )


def _keys(rng: Generator, shape: tuple[int, ...], keys: list[Any], stranger: object) -> Array:
    return _sprinkled(rng, _choice(rng, shape, keys), [stranger])


def _sprinkled(rng: Generator, array: Array, rarities: list[Any]) -> Array:
    if not rarities:
        return array
    return np.where(rng.random(array.shape) < 0.15, _choice(rng, array.shape, rarities), array)


def _choice(rng: Generator, shape: tuple[int, ...], items: object) -> Array:
    pool = np.array(items, object)
    return np.asarray(pool[rng.integers(0, len(pool), shape)], object)
