"""Stateful draws from the gamma and Poisson distributions, by rejection in a Loop."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from tfconv.handlers.elementwise.special_functions import lgamma
from tfconv.handlers.random.stateful import Source
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import cast, full, vector

_WIDE = DType.FLOAT64
_MOST_ROUNDS = 64  # Each accepts over two thirds of the samples that are left.
_LOW_RATE = 10
_LOW_COUNTS = np.arange(48.0)  # At a low rate, any further one has a chance below 1e-17.


@handler("RandomGamma")
def gamma(b: Builder, shape: Value, alpha: Value, *, node: Node) -> Value:
    """Marsaglia and Tsang's method. A shape below 1 is drawn as one more, and scaled down."""
    source, size = Source(b, node), vector(b, shape, b.Shape(alpha))
    wide = cast(b, alpha, _WIDE)
    is_small = b.Less(wide, 1)
    center = b.Sub(b.Where(is_small, b.Add(wide, 1), wide), 1 / 3)
    spread = b.Sqrt(b.Mul(center, 9))

    def propose(b: Builder) -> tuple[Value, Value]:
        x = source.within(b).normal(size, _WIDE)
        root = b.Add(b.Div(x, spread), 1)
        cube = b.Mul(b.Mul(root, root), root)
        bound = b.Add(b.Mul(b.Mul(x, x), 0.5), b.Mul(center, b.Add(b.Sub(1, cube), b.Log(cube))))
        return b.Mul(center, cube), b.Less(b.Log(source.within(b).uniform(size, _WIDE)), bound)

    samples = _first_accepted(b, size, propose)
    shrink = b.Pow(source.uniform(size, _WIDE), b.Div(1, wide))
    samples = b.Where(is_small, b.Mul(samples, shrink), samples)
    return cast(b, b.Where(b.Greater(wide, 0), samples, math.nan), alpha.dtype)


@handler("RandomPoissonV2")
def poisson(b: Builder, shape: Value, rate: Value, *, dtype: DType, node: Node) -> Value:
    """Low rates invert the distribution function. The rest take Hörmann's transformed rejection."""
    source, size = Source(b, node), vector(b, shape, b.Shape(rate))
    rate = cast(b, rate, _WIDE)
    high = b.Max(rate, _LOW_RATE)
    width = b.Add(b.Mul(b.Sqrt(high), 2.53), 0.931)
    tails = b.Sub(b.Mul(width, 0.02483), 0.059)
    height = b.Add(b.Div(1.1328, b.Sub(width, 3.4)), 1.1239)

    def propose(b: Builder) -> tuple[Value, Value]:
        offset = b.Sub(source.within(b).uniform(size, _WIDE), 0.5)
        margin = b.Sub(0.5, b.Abs(offset))
        stretch = b.Add(b.Div(b.Mul(tails, 2), margin), width)
        count = b.Floor(b.Add(b.Mul(stretch, offset), b.Add(high, 0.43)))
        hat = b.Div(height, b.Add(b.Div(tails, b.Mul(margin, margin)), width))
        level = b.Log(b.Mul(source.within(b).uniform(size, _WIDE), hat))
        chance = b.Sub(b.Sub(b.Mul(count, b.Log(high)), high), lgamma(b, b.Add(count, 1)))
        return count, b.And(b.Greater(count, -1), b.Less(level, chance))

    low = b.Unsqueeze(b.Max(rate, 1e-300), [-1])
    factorials = [math.lgamma(count + 1) for count in _LOW_COUNTS]
    chances = b.Exp(b.Sub(b.Sub(b.Mul(b.Log(low), _LOW_COUNTS), low), factorials))
    passed = b.Less(b.CumSum(chances, -1), b.Unsqueeze(source.uniform(size, _WIDE), [-1]))
    few = b.ReduceSum(cast(b, passed, _WIDE), [-1], keepdims=0)
    return cast(b, b.Where(b.Less(rate, _LOW_RATE), few, _first_accepted(b, size, propose)), dtype)


def _first_accepted(
    b: Builder, size: Value, propose: Callable[[Builder], tuple[Value, Value]]
) -> Value:
    """`propose` gives candidates, and whether each is accepted."""

    def draw(b: Builder, _: Value, samples: Value, is_done: Value) -> Step:
        candidates, is_accepted = propose(b)
        samples, is_done = b.Where(is_done, samples, candidates), b.Or(is_done, is_accepted)
        left = b.ReduceSum(cast(b, b.Not(is_done), DType.FLOAT32), keepdims=0)
        return Step([samples, is_done], proceed=b.Greater(left, 0))

    start = [full(b, size, 0, _WIDE), full(b, size, False, DType.BOOL)]
    return b.refine(
        loop(b, draw, start, count=_MOST_ROUNDS, condition=b.const(True))[0], start[0].shape
    )
