"""Finds the first source node whose value in ONNX is not the source's."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from tfconv.ir import Node, Value
from tfconv.verify.compare.distance import Tolerance, difference
from tfconv.verify.localize.variants import Laboratory, Opaque
from tfconv.verify.outcome import CannotVerify, Divergence
from tfconv.verify.runtimes.source import Feed
from tfconv.verify.traits import Trait, cut_points, find_traits

_WATCHED_AT_ONCE = 64
_MOST_MAGNIFIERS = 8
_MOST_HIDDEN_NAMED = 3


class IllConditioned(CannotVerify):
    """The outputs differ only because right nodes magnify rounding errors."""


class _Fault(NamedTuple):
    value: Value
    node: Node
    difference: str


def first_divergence(lab: Laboratory, feed: Feed, wrong: Value, tolerance: Tolerance) -> Divergence:
    """Raises `Opaque` if the search leads nowhere, and `IllConditioned` if it clears the model."""
    search = _Search(lab, feed, wrong, tolerance)
    magnifiers: list[Node] = []
    sure_cuts = list(search.cuts)
    while fault := search.first_fault():
        may_excuse = tolerance.is_default and len(magnifiers) < _MOST_MAGNIFIERS
        if not (may_excuse and search.cut_before(fault)):
            return search.describe(fault)
        magnifiers.append(fault.node)
    # Watching a value can undo a faulty fusion, so the fault must show with the same ones watched.
    if magnifiers and search.faults([*search.cuts, wrong], sure_cuts).get(wrong):
        op, name = magnifiers[0].origin
        raise IllConditioned(f"node {name!r} ({op}) magnifies rounding errors beyond the tolerance")
    raise Opaque("no node differs when its value is watched, which points at the optimizer")


class _Search:
    """What follows one of `cuts` gets the source's value, so noise does not get past it."""

    def __init__(self, lab: Laboratory, feed: Feed, wrong: Value, tolerance: Tolerance) -> None:
        self._lab, self._feed, self._tolerance = lab, feed, tolerance
        graph, ancestors = lab.model.graph, _ancestors([wrong])
        values = [value for node in graph.nodes() for value in node.outputs if value in ancestors]
        self._ends = lab.source.ends_of(values)
        self._traits = find_traits(graph)
        self._shapes = {x: feed[x.name].shape for x in graph.inputs if x.name in feed}
        self.cuts = [value for value in cut_points(graph, self._traits) if value in self._ends]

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
        ends = {value: self._ends[value] for value in [*watched, *cuts]}
        expected, actual, traits = self._lab.trial(self._feed, ends, cuts)
        self._shapes.update((value, array.shape) for value, array in expected.items())
        noise = self._lab.source.quantization_noise(self._feed, ends, expected, actual)
        faults = dict.fromkeys(watched, "")
        for x in watched:
            if Trait.RANDOM not in traits[x]:
                allowed = self._tolerance.allowed(expected[x], traits[x]).clip(noise.get(x, 0))
                faults[x] = difference(actual[x], expected[x], allowed)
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
