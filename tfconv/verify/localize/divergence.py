"""Finds the first source node whose value in ONNX is not the source's."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from tfconv.ir import Node, Value
from tfconv.verify.compare.distance import difference, distance, is_alike, largest_gap
from tfconv.verify.compare.noise import Noise, widened
from tfconv.verify.compare.tolerance import Tolerance, rounding_size
from tfconv.verify.localize.variants import Variants
from tfconv.verify.outcome import Divergence
from tfconv.verify.runtimes.source import Feed
from tfconv.verify.traits import Trait, cut_points, find_traits

_WATCHED_AT_ONCE = 64
_MOST_MAGNIFIERS = 16
_PATIENCE_S = 10
_PERTURBATIONS = 4
_MOST_HIDDEN_NAMED = 3


class Magnification(NamedTuple):
    """No node is wrong on the source's operands, though some may magnify the errors in them."""

    node: Node | None
    """The first that does."""
    cuts: list[Value]
    """With the source's arrays for these, no node differs."""
    gap: float
    """How far off the value is without them. Watching them undoes any faulty fusion.

    Infinite if the search gave up among magnifying nodes. The sample then proves nothing.
    """


class _Fault(NamedTuple):
    value: Value
    node: Node
    difference: str


def find_cause(
    variants: Variants, feed: Feed, wrong: Value, tolerance: Tolerance, noise: Noise
) -> Divergence | Magnification:
    """Why a value differs. Raises `VariantError` if the search cannot be made."""
    search = _Search(variants, feed, wrong, tolerance, noise)
    magnifiers: list[Node] = []
    sure_cuts, deadline = list(search.cuts), time.monotonic() + _PATIENCE_S
    while fault := search.first_fault():
        if not (tolerance.is_default and search.cut_around(fault)):
            return search.describe(fault)
        magnifiers.append(fault.node)
        if len(magnifiers) == _MOST_MAGNIFIERS or time.monotonic() > deadline:
            return Magnification(magnifiers[0], search.cuts, math.inf)
    shows = magnifiers and search.faults([*search.cuts, wrong], sure_cuts)[wrong]
    return Magnification(
        next(iter(magnifiers), None), search.cuts, search.gaps[wrong] if shows else 0
    )


class _Search:
    """What follows one of `cuts` gets the source's value, so noise does not get past it."""

    def __init__(
        self, variants: Variants, feed: Feed, wrong: Value, tolerance: Tolerance, noise: Noise
    ) -> None:
        self._variants, self._feed, self._tolerance, self._noise = variants, feed, tolerance, noise
        graph, ancestors = variants.model.graph, _ancestors([wrong])
        values = [value for node in graph.nodes() for value in node.outputs if value in ancestors]
        self._ends = variants.source.ends_of(values)
        self._traits = find_traits(graph, variants.rounding)
        self._shapes = {x: feed[x.name].shape for x in graph.inputs if x.name in feed}
        self.cuts = [value for value in cut_points(graph, self._traits) if value in self._ends]
        self._cleared: set[Value] = set()
        self.gaps: dict[Value, float] = {}
        """Of each value that has differed, the largest error when it last did."""

    def first_fault(self) -> _Fault | None:
        """Watch evenly spaced values, then those between the last right and the first wrong one."""
        suspects, found = list(self._ends), None
        while suspects:
            chosen = {*suspects[:: len(suspects) // -_WATCHED_AT_ONCE], *self.cuts}
            watched = [value for value in self._ends if value in chosen]
            faults = self.faults(watched, self.cuts)
            first = next((x for x in watched if faults[x] and x not in self._cleared), None)
            if first and first.producer:
                found = _Fault(first, first.producer, faults[first])
                watched = watched[: watched.index(first)]
            if found is None:
                break
            left = _ancestors(found.node.inputs) - _ancestors(watched)
            suspects = [value for value in suspects if value in left and value not in chosen]
        return found

    def cut_around(self, fault: _Fault) -> bool:
        """Cut before and after a node that is right on the source's operands. False if it is not.

        Errors that have piled up here will have done so further on, so cuts are spread there too.
        """
        noisy = [x for x in self._ends if x.dtype.is_float and Trait.NOISY in self._traits[x]]
        operands = [x for x in noisy if x in fault.node.inputs]
        if not operands or not self._is_right_on(fault.value, operands):
            return False
        spread = [] if self._cleared else noisy[:: len(noisy) // -_WATCHED_AT_ONCE]
        self._cleared.add(fault.value)
        own = [fault.value] * (fault.value in noisy)
        self.cuts = list(dict.fromkeys([*self.cuts, *operands, *own, *spread]))
        return True

    def _is_right_on(self, value: Value, operands: list[Value]) -> bool:
        cuts = [x for x in dict.fromkeys([*self.cuts, *operands]) if x is not value]
        ends = {x: self._ends[x] for x in [value, *cuts]}
        expected, actual, traits = self._variants.trial(self._feed, ends, cuts)
        wanted, trait = expected[value], traits[value]
        allowed = self._variants.allowed(value, ends[value], wanted, trait, self._tolerance)
        if not difference(actual[value], wanted, allowed):
            return True
        if (
            not is_alike(actual[value], wanted)
            or Trait.STEPPED in trait
            or not value.dtype.is_float
        ):
            return False
        # Rounding in the operands shows the size of the terms that the node adds up.
        rng, moved = np.random.default_rng(0), np.zeros(wanted.shape)
        for _ in range(_PERTURBATIONS):
            fed = {x: expected[x] for x in cuts}
            for x in operands:
                factors = rng.normal(1, rounding_size(trait), fed[x].shape)
                fed[x] = np.asarray(fed[x] * factors, fed[x].dtype)
            result = self._variants.run(self._feed, list(ends), fed)[value]
            if is_alike(result, wanted):
                moved = np.maximum(moved, distance(result, actual[value]))
        return not difference(actual[value], wanted, allowed + widened(moved))

    def faults(self, watched: list[Value], cuts: list[Value]) -> dict[Value, str]:
        """How each value differs; empty for one that agrees."""
        ends = {value: self._ends[value] for value in [*watched, *cuts] if value in self._ends}
        expected, actual, traits = self._variants.trial(self._feed, ends, cuts)
        self._shapes.update((value, array.shape) for value, array in expected.items())
        faults = dict.fromkeys(watched, "")
        for x in watched:
            if x not in ends or traits[x] & (Trait.RANDOM | Trait.AMBIGUOUS):
                continue
            allowed = self._variants.allowed(x, ends[x], expected[x], traits[x], self._tolerance)
            fault = difference(actual[x], expected[x], allowed)
            # Only the first fault counts, so the runs that could excuse a later one are saved.
            is_first = fault and not any(faults[y] for y in faults if y not in self._cleared)
            bounds = self._noise.quantization(ends[x], expected[x]) if is_first else ()
            if fault and all(difference(actual[x], expected[x], allowed.clip(n)) for n in bounds):
                faults[x], self.gaps[x] = fault, largest_gap(actual[x], expected[x])
        return faults

    def describe(self, fault: _Fault) -> Divergence:
        node = fault.node
        shapes = [self._shapes.get(x, x.static_shape) for x in node.inputs if x]
        known = tuple(shape for shape in shapes if shape is not None)
        unseen = {x.producer.origin for x in _ancestors(node.inputs, self._ends) if x.producer}
        hidden = [f"{name!r} ({op})" for op, name in sorted(unseen) if name != node.name]
        named = tuple(hidden[:_MOST_HIDDEN_NAMED])
        location = node.attrs.get("location", "")
        return Divergence(node.name, node.origin.op, known, fault.difference, named, location)


def _ancestors(values: Iterable[Value], walls: Collection[Value] = ()) -> set[Value]:
    """The values and all that they depend on, short of `walls`."""
    found: set[Value] = set()
    pending = list(values)
    while pending:
        value = pending.pop()
        if value and value not in found and value not in walls:
            found.add(value)
            pending += value.producer.inputs if value.producer else ()
    return found
