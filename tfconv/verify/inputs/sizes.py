"""Proposes sizes for the inputs' dynamic dims, likeliest first.

The dynamic dims at one axis get one size in all inputs, since they must usually agree. Those that
the shape environment relates to others then follow from them.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence

from tfconv.ir import Value
from tfconv.ir.shapes import ShapeEnv

Plan = dict[int, int]
"""A size for each axis that is dynamic in some input."""

Shapes = dict[str, tuple[int, ...]]
"""By the input's name."""

_MOST_ELEMENTS = 2**22
_COSTLY_ELEMENTS = 2000

# For the axes after the first. Networks that halve and double an image need its size to divide.
_SEQUENCES = ((11, 7, 5), (6, 9, 4), (48, 16, 8), (32, 24, 16), (256, 64, 32), (160, 48, 16))
_IMAGES = ((64, 96, 32), (45, 38, 21), (96, 64, 16), (128, 192, 8), (192, 128, 8))
_SQUARES = (4, 3, 16, 32, 28, 64, 96, 128, 224, 256, 299, 512, 1, 2)
_SIGNALS = (1024, 16000, 24000, 48000)


class Planner:
    def __init__(self, inputs: Sequence[Value], environment: ShapeEnv) -> None:
        self._environment = environment
        self._names = [value.name for value in inputs]
        self._shapes = [value.shape or () for value in inputs]
        dims = [(axis, dim) for shape in self._shapes for axis, dim in enumerate(shape)]
        self.axes = sorted({axis for axis, dim in dims if not isinstance(dim, int)})
        self._fixed = {axis: dim for axis, dim in dims if isinstance(dim, int)}
        self._hints = [dim for dim in self._fixed.values() if dim > 1]

    @property
    def has_open_channels(self) -> bool:
        return any(len(shape) > 2 and _dynamic_count(shape[-1:]) for shape in self._shapes)

    def shapes(self, plan: Plan) -> Shapes:
        return self.related(self.unrelated(plan))

    def related(self, wanted: Shapes) -> Shapes:
        """`wanted`, with each size that depends on others worked out from them."""
        sizes = {
            dim: size
            for name, shape in zip(self._names, self._shapes, strict=True)
            for dim, size in zip(shape, wanted[name], strict=True)
        }
        found = self._environment.example_shapes(self._shapes, lambda dim: sizes.get(dim, 1))
        whole = [tuple(n for n in shape if isinstance(n, int) and n > 0) for shape in found]
        return dict(zip(self._names, whole, strict=True)) if whole == found else wanted

    def unrelated(self, plan: Plan) -> Shapes:
        return {
            name: tuple(dim if isinstance(dim, int) else plan[i] for i, dim in enumerate(shape))
            for name, shape in zip(self._names, self._shapes, strict=True)
        }

    def inputs_open_at(self, axis: int) -> list[str]:
        named = zip(self._names, self._shapes, strict=True)
        return [name for name, shape in named if _dynamic_count(shape[axis : axis + 1])]

    def learn(self, complaint: str) -> None:
        """Take the numbers in a runtime's error message as sizes to try."""
        named = [int(digits) for digits in re.findall(r"(?<![\w/.:])\d{1,6}\b", complaint)]
        self._hints += [size for size in dict.fromkeys(named) if size and size not in self._hints]

    def first_plans(self) -> Iterator[Plan]:
        seen: list[Plan] = []
        for plan in self._ladder():
            if plan not in seen and (not seen or self.elements(plan) <= _MOST_ELEMENTS):
                seen.append(plan)
                yield plan

    def plans_unlike(self, first: Plan) -> Iterator[Plan]:
        """Plans that differ from `first`: in every size, and then in fewer."""
        plans = [plan for plan in self.first_plans() if self.elements(plan) <= self._budget(first)]
        whole = [plan for plan in plans if all(plan[axis] != first[axis] for axis in first)]
        doubled = {axis: 2 * size for axis, size in first.items()}
        partial = [first | {axis: doubled[axis] for axis in first if axis}]
        partial += [first | {axis: doubled[axis]} for axis in first]
        seen = [first]
        for plan in [*whole[:6], doubled, *partial, *whole[6:]]:
            if plan not in seen:
                seen.append(plan)
                yield plan

    def _budget(self, plan: Plan) -> int:
        return max(8 * self.elements(plan), 50 * _COSTLY_ELEMENTS)

    def _ladder(self) -> Iterator[Plan]:
        is_image = any(
            len(shape) > 2 and _dynamic_count(shape[-3:-1]) == 2 for shape in self._shapes
        )
        is_image &= any(len(shape) > 3 or _is_channels(shape[-1:]) for shape in self._shapes)
        inner = _IMAGES if is_image else _SEQUENCES
        is_costly = self.elements(self._plan(1, inner[0])) > _COSTLY_ELEMENTS
        batches = (2, 1) if is_costly else (5, 3)
        for number, sizes in enumerate(inner):
            yield self._plan(batches[number % 2], sizes)
        yield self._plan(batches[0], inner[0]) | self._agreeing()
        yield self._plan(1, inner[0])
        yield from (self._plan(size, (size,)) for size in _SQUARES[:2])
        for size in _SIGNALS:
            yield from (self._plan(1, (size, 1)), self._plan(size, (1,)))
        for hint in self._hints[:8]:
            yield from (self._plan(2, inner[0]) | {axis: hint} for axis in self.axes[::-1])
        for size in _SQUARES[2:]:
            yield from (self._plan(batch, (size,)) for batch in (1, size))

    def _agreeing(self) -> Plan:
        """The sizes that other inputs fix at the same axes."""
        return {axis: size for axis, size in self._fixed.items() if axis in self.axes}

    def _plan(self, batch: int, inner: Sequence[int]) -> Plan:
        return {axis: inner[min(axis, len(inner)) - 1] if axis else batch for axis in self.axes}

    def elements(self, plan: Plan) -> int:
        return sum(map(math.prod, self.shapes(plan).values()))


def _dynamic_count(dims: Sequence[object]) -> int:
    return sum(not isinstance(dim, int) for dim in dims)


def _is_channels(dims: Sequence[object]) -> bool:
    return tuple(dims) in ((1,), (3,), (4,))
