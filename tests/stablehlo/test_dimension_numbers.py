"""Random dimension numbers for the general ops, against JAX. TFCONV_FUZZ sets how many."""

import os

import numpy as np
import pytest
from jax import lax

from tests.stablehlo.cases import check
from tests.support import Fed

_IN_ONE_MODULE = 8
SEEDS = range(max(int(os.environ.get("TFCONV_FUZZ", 24)) // _IN_ONE_MODULE, 1))


def _numbers(rng, count, low, high):
    return [int(n) for n in rng.integers(low, high + 1, count)]


def _subset(rng, items):
    """Some of them, in any order."""
    return [int(n) for n in rng.permutation(list(items))[: rng.integers(len(items) + 1)]]


def _floats(rng, shape):
    return rng.uniform(-2, 2, shape).astype(np.float32)


def _windows(rng):
    """An operand, indices that may be out of range, a window, and the dimension numbers."""
    shape = _numbers(rng, rng.integers(1, 5), 1, 4)
    axes = range(len(shape))
    batching = sorted(_subset(rng, axes)[:2]) if rng.random() < 0.4 else []
    free = [axis for axis in axes if axis not in batching]
    collapsed, indexed = sorted(_subset(rng, free)), _subset(rng, free)
    sizes = [1 if a in batching + collapsed else int(rng.integers(1, shape[a] + 1)) for a in axes]
    # With empty index vectors, XLA's CPU scatter keeps only the last update of an element.
    batch = _numbers(rng, len(batching) + rng.integers(3 if indexed else 1), 1, 3)
    paired = [int(n) for n in rng.permutation(len(batch))[: len(batching)]]
    for axis, position in zip(batching, paired, strict=True):
        batch[position] = shape[axis]
    window = [sizes[axis] for axis in free if axis not in collapsed]
    rank = len(batch) + len(window)
    offsets = sorted(int(n) for n in rng.permutation(rank)[: len(window)])
    supplies = iter(batch), iter(window)
    moved = [next(supplies[axis in offsets]) for axis in range(rank)]
    indices = rng.integers(-1, 4, [*batch, len(indexed)]).astype(np.int32)
    numbers = map(tuple, (offsets, collapsed, indexed, batching, paired))
    return _floats(rng, shape), indices, sizes, moved, list(numbers)


def gather(rng):
    x, indices, sizes, _, numbers = _windows(rng)
    numbers = lax.GatherDimensionNumbers(*numbers)
    return lambda x, i: lax.gather(x, i, numbers, sizes, mode="promise_in_bounds"), x, indices


def scatter(rng):
    x, indices, _, moved, numbers = _windows(rng)
    numbers, updates = lax.ScatterDimensionNumbers(*numbers), _floats(rng, moved)
    function = [lax.scatter_add, lax.scatter_max, lax.scatter_mul, lax.scatter_sub][rng.integers(4)]
    return lambda x, i: function(x, i, updates, numbers), x, indices


def dot_general(rng):
    batch, inner, rows, columns = (_numbers(rng, rng.integers(3), 1, 3) for _ in range(4))
    shapes, places = [], []
    for own in (rows, columns):
        sizes = batch + inner + own
        order = [int(n) for n in rng.permutation(len(sizes))]
        shapes.append([sizes[n] for n in order])
        places.append([order.index(n) for n in range(len(batch + inner))])
    numbers = [p[len(batch) :] for p in places], [p[: len(batch)] for p in places]
    return lambda x, y: lax.dot_general(x, y, numbers), *(_floats(rng, s) for s in shapes)


def _steps(rng, rank):
    """Strides, padding that may be negative, and the dilations of the base and of the window."""
    is_plain = rng.random(4) < 0.5
    strides, base, window = (_numbers(rng, rank, 1, 1 if p else 3) for p in is_plain[:3])
    padding = [tuple(_numbers(rng, 2, 0 if is_plain[3] else -1, 2)) for _ in range(rank)]
    return strides, padding, base, window


def convolution(rng):
    rank, (batch, inputs, outputs, groups) = int(rng.integers(1, 4)), _numbers(rng, 4, 1, 2)
    feature_groups, batch_groups = (groups, 1) if rng.random() < 0.7 else (1, groups)
    sizes = [
        [batch * batch_groups, inputs * feature_groups, *_numbers(rng, rank, 3, 6)],
        [outputs * groups, inputs, *_numbers(rng, rank, 1, 3)],
    ]
    specs = [tuple(int(n) for n in rng.permutation(rank + 2)) for _ in range(3)]
    shapes = [
        [s[spec.index(a)] for a in range(rank + 2)] for s, spec in zip(sizes, specs, strict=False)
    ]
    settings = *_steps(rng, rank), lax.ConvDimensionNumbers(*specs), feature_groups, batch_groups
    return lambda x, w: lax.conv_general_dilated(x, w, *settings), *(
        _floats(rng, s) for s in shapes
    )


def reduce_window(rng):
    rank = int(rng.integers(1, 5))
    window, steps = _numbers(rng, rank, 1, 3), _steps(rng, rank)
    initial, function = [(0.0, lax.add), (-np.inf, lax.max), (np.inf, lax.min)][rng.integers(3)]
    x = _floats(rng, _numbers(rng, rank, 3, 6))
    return lambda x, y: lax.reduce_window(x * y, initial, function, window, *steps), x, x + 1


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("make", [gather, scatter, dot_general, convolution, reduce_window])
def test_random_dimension_numbers_agree_with_jax(make, seed):
    rng = np.random.default_rng(seed)
    made = [make(rng) for _ in range(_IN_ONE_MODULE)]

    def all_of_them(*args):
        return [each[0](*args[2 * n : 2 * n + 2]) for n, each in enumerate(made)]

    check(all_of_them, *(Fed(x) for each in made for x in each[1:]), opsets=(13, 18))
