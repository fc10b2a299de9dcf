"""Proposes inputs that are aimed at what the graph tests, the most promising first."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain, combinations, islice, zip_longest
from typing import NamedTuple, TypeAlias

import numpy as np

from tfconv.ir import Array, DType, Graph, Node, Value
from tfconv.verify.inputs.domains import Domain, sets_sizes
from tfconv.verify.inputs.sizes import Plan, Planner, Shapes
from tfconv.verify.inputs.thresholds import Point, find_points, find_sizes, largest_threshold
from tfconv.verify.source_ops import APPROXIMATED, BOUNDS, COMPARISONS, families, family
from tfconv.verify.traits import is_discontinuous

Edit: TypeAlias = Callable[[Array], Array]

_SATURATING = (
    APPROXIMATED
    | COMPARISONS
    | set(BOUNDS)
    | families("Maximum Minimum ClipByValue Softmax Rsqrt FusedBatchNorm FusedBatchNormV3 LRN")
)
_FIXED_BY_ROLE = {"sorted", "size", "coordinates", "dense shape", "permutation", "mask"}
_RANGED_BY_ROLE = {"unit", "above one", "positive definite", "index"}

# Ordinary floats are within 2 of zero, and each scale multiplies them.
_LARGE, _SMALL, _LARGEST = 32, 1 / 256, 1e6
_LARGEST_IN_HALF_PRECISION = 4
_EXPLORED_SCALES = (1, 4, 1 / 16, 32, 1 / 1024, 1024, 0)
_EXPLORED_SIZES = (1, 2, 3, 4, 8, 17, 32, 65, 130, 520, 2100)
_MOST_ELEMENTS = 2**18
_MOST_POINTS = 60
_MOST_SUBSETS = 14
_LONGER = 3


class Aim(NamedTuple):
    purpose: str
    shapes: Shapes
    edits: Mapping[str, Edit] = {}
    """What to do to an ordinary draw, by the input's name."""
    also_accepted: Shapes | None = None
    """Sizes that the source must take too, or else it takes these only by accident."""
    is_general: bool = False
    """Whether it suits most graphs, and is not aimed at something that this one tests."""
    is_saturating: bool = False


class Aims:
    """`domains` holds the inputs that are not `quantized`."""

    def __init__(
        self,
        graph: Graph,
        domains: Mapping[Value, Domain],
        quantized: Sequence[Value],
        planner: Planner,
    ) -> None:
        self._graph, self._quantized, self._planner = graph, quantized, planner
        self._free = {x: domain for x, domain in domains.items() if _is_free(x, domain)}
        self._floats = [
            x
            for x, domain in self._free.items()
            if x.dtype.is_float and not domain.roles & _RANGED_BY_ROLE
        ]
        self._counts = [x for x in self._free if x.dtype.is_integer and x.shape in ((), (1,))]
        self._points = {x: _points_for(x, domain) for x, domain in self._free.items()}

    @property
    def thresholds(self) -> dict[str, list[float]]:
        return {x.name: [p.value for p in points] for x, points in self._points.items()}

    def direct(self, plan: Plan) -> Iterator[Aim]:
        """The targeted inputs, alternating among their kinds, since only a few may be run."""
        shapes = self._planner.shapes(plan)
        kinds = [
            *(self._on_thresholds(x, shapes) for x in self._free),
            self._of_other_scales(shapes),
            self._of_few_levels(shapes),
            self._of_size_one(plan),
            self._of_unequal_lengths(plan),
            self._of_tested_sizes(plan),
        ]
        return filter(None, chain.from_iterable(zip_longest(*kinds)))

    def exploring(self, plan: Plan) -> Iterator[Aim]:
        """Endless random mixtures of sizes and values, to search for branches that have not run."""
        rng = np.random.default_rng(0)
        sizes = [*self._sizes, *_EXPLORED_SIZES]
        while True:
            varied = {axis: int(rng.choice(sizes)) for axis in plan if rng.random() < 0.5}
            shapes = self._planner.shapes(plan | varied)
            edits: dict[str, Edit] = {}
            for x, points in self._points.items():
                numbers = [p.value for p in points] + (
                    [n for n in sizes if n <= _EXPLORED_SIZES[-1]] * (x in self._counts)
                )
                if numbers and (x not in self._floats or rng.random() < 0.3):
                    edits[x.name] = partial(np.full_like, fill_value=_held(rng.choice(numbers), x))
                elif x in self._floats:
                    scale = min(float(rng.choice(_EXPLORED_SCALES)), self._largest_scale)
                    edits[x.name] = partial(_scaled, scale, int(rng.integers(-1, 2)))
            yield Aim(
                "a branch that had not run",
                shapes if _fits(shapes) else self._planner.shapes(plan),
                edits,
            )

    @cached_property
    def _nodes(self) -> list[Node]:
        return self._graph.walk()

    @cached_property
    def _sizes(self) -> list[int]:
        return find_sizes(self._graph) if self._planner.axes or self._counts else []

    @cached_property
    def _largest_scale(self) -> float:
        """The largest scale for inputs. In float16, only TensorFlow's sums would overflow."""
        is_half = any(y.dtype is DType.FLOAT16 for node in self._nodes for y in node.outputs)
        return _LARGEST_IN_HALF_PRECISION if is_half else _LARGEST

    def _on_thresholds(self, x: Value, shapes: Shapes) -> Iterator[Aim]:
        purpose, size = f"the thresholds of {x.name!r}", math.prod(shapes[x.name])
        spread = list(dict.fromkeys(p.value for p in self._points[x] if not p.is_for_all))
        # One value that the source rejects would cost the sample, so the negative ones go apart.
        is_cautious = x.dtype.is_integer and size > 1
        groups = [[v for v in spread if v >= 0], [v for v in spread if v < 0]]
        for group in groups if is_cautious else [spread]:
            for start in range(0, len(group) * (size > 0), max(size, 1)):
                yield Aim(purpose, shapes, {x.name: partial(_planted, group[start : start + size])})
        for value in dict.fromkeys(p.value for p in self._points[x] if p.is_for_all):
            yield Aim(purpose, shapes, {x.name: partial(np.full_like, fill_value=value)})

    def _of_other_scales(self, shapes: Shapes) -> Iterator[Aim]:
        ops = {family(node) for node in self._nodes}
        has_steps = any(map(is_discontinuous, self._nodes))
        # Scores that saturate or vanish are tied, and which of tied boxes is kept is left open.
        if not self._floats or "Detection" in ops or not (has_steps or ops & _SATURATING):
            return

        def aim(purpose: str, edit: Edit, is_saturating: bool = False) -> Aim:
            edits = {x.name: edit for x in self._floats}
            return Aim(purpose, shapes, edits, is_general=True, is_saturating=is_saturating)

        large = min(_LARGE, self._largest_scale)
        yield aim("large values", partial(_scaled, large, 0), is_saturating=True)
        beyond = min(2 * largest_threshold(self._graph), self._largest_scale)
        if beyond > large:
            yield aim(
                "values beyond the largest threshold",
                partial(_scaled, beyond, 0),
                is_saturating=True,
            )
        yield aim("small values", partial(_scaled, _SMALL, 0))
        if has_steps:
            yield aim("halves and ties", lambda x: np.rint(2 * x) / 2)
            yield aim("zeros", np.zeros_like)
            yield aim("positive values", partial(_scaled, min(8, large), 1))
            yield aim("negative values", partial(_scaled, min(8, large), -1))

    def _of_few_levels(self, shapes: Shapes) -> Iterator[Aim]:
        """Quantized inputs in a narrow range, as real data is and a uniform draw is not."""
        for place in (0, 0.5, 1) if self._quantized else ():
            edits = {x.name: partial(_narrowed, place) for x in self._quantized}
            yield Aim("a narrow range of levels", shapes, edits, is_general=True)

    def _of_size_one(self, plan: Plan) -> Iterator[Aim]:
        axes = [axis for axis in plan if plan[axis] != 1]
        for chosen in [axes, *([axis] for axis in axes)] if len(axes) > 1 else [axes] * len(axes):
            shapes = self._planner.shapes(plan | dict.fromkeys(chosen, 1))
            yield Aim("a size of 1", shapes, is_general=True)

    def _of_unequal_lengths(self, plan: Plan) -> Iterator[Aim]:
        """Inputs of unequal sizes, tried both ways, since a loop ignores a longer mask."""
        planner, seen = self._planner, [self._planner.shapes(plan)]
        # The relations find dims that go together, and trying without them finds a false relation.
        for relate in (planner.related, dict):
            for axis in reversed(plan):
                names = planner.inputs_open_at(axis)
                short, long = (
                    planner.unrelated(plan | {axis: plan[axis] + n}) for n in (0, _LONGER)
                )
                subsets = (c for count in range(1, len(names)) for c in combinations(names, count))
                for subset in islice(subsets, _MOST_SUBSETS):
                    one = relate(short | {name: long[name] for name in subset})
                    other = relate(long | {name: short[name] for name in subset})
                    if one not in seen and len({one[name][axis] for name in names}) > 1:
                        seen.append(one)
                        yield Aim("unequal sizes", one, {}, other)

    def _of_tested_sizes(self, plan: Plan) -> Iterator[Aim]:
        for size in self._sizes:
            purpose = f"a size of {size}, which the graph tests for"
            for axis in reversed(plan):
                if size != plan[axis] and _fits(
                    shapes := self._planner.shapes(plan | {axis: size})
                ):
                    yield Aim(purpose, shapes)
            if self._counts and size < _EXPLORED_SIZES[-1]:
                fills = {x: partial(np.full_like, fill_value=_held(size, x)) for x in self._counts}
                yield Aim(purpose, self._planner.shapes(plan), {x.name: fills[x] for x in fills})


def _is_free(value: Value, domain: Domain) -> bool:
    """Whether its elements can be changed one by one, and still make sense to the model."""
    is_number = value.dtype.is_float or value.dtype.is_integer
    is_bound = domain.roles & _FIXED_BY_ROLE or domain.divides or domain.only is not None
    if value.dtype.is_float and _is_parameter(value) and sets_sizes(value):
        return False
    return is_number and not is_bound and not domain.keys


def _is_parameter(value: Value) -> bool:
    return value.static_shape is not None and len(value.static_shape) < 2


def _points_for(value: Value, domain: Domain) -> list[Point]:
    points = find_points([value])
    if value.dtype.is_integer or "index" in domain.roles:
        sides = (
            p._replace(value=side(p.value)) for p in points for side in (math.floor, math.ceil)
        )
        points = [p for p in sides if p.value or "divisor" not in domain.roles]
    if points and sets_sizes(value):
        points = [p for p in points if abs(p.value) <= _EXPLORED_SIZES[-1]]
    held = (p for p in points if value.dtype.lowest <= p.value <= value.dtype.highest)
    return list(dict.fromkeys(held))[:_MOST_POINTS]


def _held(number: float, value: Value) -> float:
    return min(number, value.dtype.highest)


def _fits(shapes: Shapes) -> bool:
    return sum(map(math.prod, shapes.values())) <= _MOST_ELEMENTS


def _planted(values: Sequence[float], array: Array) -> Array:
    """`array` with each of `values` written at least once, over up to half of its elements."""
    count = max(len(values), min(array.size // 2, 16 * len(values)))
    planted = array.flatten()
    planted[np.random.default_rng(0).permutation(array.size)[:count]] = np.resize(values, count)
    return planted.reshape(array.shape)


def _narrowed(place: float, levels: Array) -> Array:
    """Squeeze quantized inputs into a narrow range, at `place` between lowest and highest."""
    bounds = np.iinfo(levels.dtype)
    center = bounds.min + place * (bounds.max - bounds.min)
    return np.rint(center + (levels - center) / 8)


def _scaled(scale: float, sign: int, array: Array) -> Array:
    """`array` times `scale`, with the signs set to `sign` unless that is 0."""
    return scale * (sign * np.abs(array) if sign else array)
