"""Finds the first source node whose value in ONNX is not the source's."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from tfconv.ir import Node, Value
from tfconv.verify.compare.distance import difference, largest_gap
from tfconv.verify.compare.noise import Noise
from tfconv.verify.compare.tolerance import Tolerance
from tfconv.verify.localize.variants import VariantError, Variants
from tfconv.verify.outcome import Divergence
from tfconv.verify.runtimes.source import Feed
from tfconv.verify.traits import Trait, cut_points, find_traits

_WATCHED_AT_ONCE = 64
_MOST_MAGNIFIERS = 8
_MOST_HIDDEN_NAMED = 3


class Magnification(NamedTuple):
    """A value differs only because right nodes magnify the rounding errors in their operands."""

    node: Node
    """The first of them."""
    cuts: list[Value]
    """With the source's arrays for these, no node differs."""
    gap: float
    """How far off the value is without them."""


class _Fault(NamedTuple):
    value: Value
    node: Node
    difference: str


def find_cause(
    variants: Variants, feed: Feed, wrong: Value, tolerance: Tolerance, noise: Noise
) -> Divergence | Magnification:
    """Why a value differs. Raises `VariantError` if the search leads nowhere."""
    search = _Search(variants, feed, wrong, tolerance, noise)
    magnifiers: list[Node] = []
    sure_cuts = list(search.cuts)
    while fault := search.first_fault():
        may_excuse = tolerance.is_default and len(magnifiers) < _MOST_MAGNIFIERS
        if not (may_excuse and search.cut_before(fault)):
            return search.describe(fault)
        magnifiers.append(fault.node)
    # Watching a value can undo a faulty fusion, so the fault must show with the same ones watched.
    if magnifiers and search.faults([*search.cuts, wrong], sure_cuts).get(wrong):
        return Magnification(magnifiers[0], search.cuts, search.gaps[wrong])
    raise VariantError("no node differs when its value is watched, which points at the optimizer")


class _Search:
    """What follows one of `cuts` gets the source's value, so noise does not get past it."""

    def __init__(
        self, variants: Variants, feed: Feed, wrong: Value, tolerance: Tolerance, noise: Noise
    ) -> None:
        self._variants, self._feed, self._tolerance, self._noise = variants, feed, tolerance, noise
        graph, ancestors = variants.model.graph, _ancestors([wrong])
        values = [value for node in graph.nodes() for value in node.outputs if value in ancestors]
        self._ends = variants.source.ends_of(values)
        self._traits = find_traits(graph)
        self._shapes = {x: feed[x.name].shape for x in graph.inputs if x.name in feed}
        self.cuts = [value for value in cut_points(graph, self._traits) if value in self._ends]
        self.gaps: dict[Value, float] = {}
        """Of each value that has differed, the largest error when it last did."""

    def first_fault(self) -> _Fault | None:
        """Watch evenly spaced values, then those between the last right and the first wrong one."""
        suspects, found = list(self._ends), None
        while suspects:
            chosen = {*suspects[:: len(suspects) // -_WATCHED_AT_ONCE], *self.cuts}
            watched = [value for value in self._ends if value in chosen]
            faults = self.faults(watched, self.cuts)
            first = next((value for value in watched if faults[value]), None)
            if first and first.producer:
                found = _Fault(first, first.producer, faults[first])
                watched = watched[: watched.index(first)]
            if found is None:
                break
            left = _ancestors(found.node.inputs) - _ancestors(watched)
            suspects = [value for value in suspects if value in left and value not in chosen]
        return found

    def cut_before(self, fault: _Fault) -> bool:
        """Cut at the node's noisy operands, if it is right when it is given the source's."""
        fresh = [x for x in fault.node.inputs if x in self._ends and x not in self.cuts]
        noisy = [x for x in dict.fromkeys(fresh) if Trait.NOISY in self._traits[x]]
        if not noisy or any(self.faults([*noisy, fault.value], self.cuts + noisy).values()):
            return False
        self.cuts += noisy
        return True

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
            is_first = fault and not any(faults.values())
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
        return Divergence(node.name, node.origin.op, known, fault.difference, named)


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
