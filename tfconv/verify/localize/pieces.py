"""Compares a conversion in pieces, cut wherever two right runtimes can part ways.

Each piece is given the source's own operands, so no rounding error can grow into a jump.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from tfconv.ir import Array, Node, Value
from tfconv.verify.compare.distance import difference, distribution_difference, is_alike
from tfconv.verify.compare.noise import Noise
from tfconv.verify.compare.spectra import are_eigenvectors, are_singular_vectors
from tfconv.verify.compare.tolerance import Tolerance, precision, rounding_size
from tfconv.verify.localize.variants import Arrays, Variants
from tfconv.verify.runtimes.source import Feed
from tfconv.verify.source_ops import (
    gives_vectors,
    is_ambiguous,
    is_beam_search,
    is_draw,
    is_narrowing_cast,
    is_unordered,
    scores_of,
)
from tfconv.verify.traits import UNSTABLE, Trait, cut_points

_ENOUGH_DRAWS = 1000
_MOST_REPEATS = 40


class Pieces:
    """The pieces on one sample. Raises `VariantError` if they cannot be built."""

    def __init__(
        self,
        variants: Variants,
        feed: Feed,
        traits: Mapping[Value, Trait],
        tolerance: Tolerance,
        noise: Noise,
        more_cuts: Sequence[Value] = (),
    ) -> None:
        self._variants, self._feed, self._traits = variants, feed, traits
        self._tolerance, self._noise = tolerance, noise
        source, graph = variants.source, variants.model.graph
        # Even where a cast's operand never varies, it must be seen to tell if it is out of range.
        cast = [n.inputs[0] for n in graph.nodes() if is_narrowing_cast(n) and n.inputs[0].producer]
        cuts = source.ends_of([*cut_points(graph, traits), *cast, *more_cuts])
        self._cuts = list(cuts)
        self._ends = cuts | source.ends_of(list(source.output_values.values()))
        self.trial = variants.trial(feed, self._ends, self._cuts)
        found = {value: self._fault(value) for value in self._ends}
        self.faults = {value: fault for value, fault in found.items() if fault}
        """How each value differs that does."""
        is_whole = all(found[value] is not None for value in cuts) and not self.faults
        self.settled = {value for value in found if is_whole and found[value] is not None}
        """The values that are right in every piece."""

    @cached_property
    def joined(self) -> Arrays:
        """What the pieces give on one another's results, as they run in a whole model.

        A value is left out if the whole does not do what its pieces do, as after a faulty fusion.
        """
        watched = list(self._ends)
        whole = self._variants.run(self._feed, watched, {})
        apart = self._variants.run(self._feed, watched, {x: whole[x] for x in self._cuts})
        same = [x for x in watched if not difference(apart[x], whole[x], self._allowed(x, whole))]
        return {x: whole[x] for x in same} if set(same) >= set(self._cuts) else {}

    def _allowed(self, value: Value, expected: Arrays) -> Array:
        trait, end = self.trial.traits[value], self._ends[value]
        return self._variants.allowed(value, end, expected[value], trait, self._tolerance)

    def _fault(self, value: Value) -> str | None:
        """How it differs: empty if it does not, and None if it cannot be compared."""
        expected, actual = self.trial.expected[value], self.trial.actual[value]
        node, left = value.producer, self.trial.traits[value]
        if is_draw(node):
            return self._draw_fault(value)
        if node and is_ambiguous(node) and self._has_shared_operands(node):
            left &= ~UNSTABLE
            if gives_vectors(node):
                if self._fits_definition(node, value, left):
                    return ""
            elif is_beam_search(node):
                if self._has_ties(node, left):
                    return ""
            elif is_alike(actual, expected):
                actual, expected = self._without_freedom(node, actual, expected)
        if left & UNSTABLE:
            return None
        allowed, end = self._allowed(value, {value: expected}), self._ends[value]
        fault = difference(actual, expected, allowed)
        if fault and self._tolerance.is_default and not self._traits[value] & UNSTABLE:
            spreads = self._noise.magnified_rounding(end, expected, left)
            if Trait.NOISY in left and any(
                not difference(actual, expected, allowed + spread) for spread in spreads
            ):
                return ""
        if fault and self._tolerance.is_default:
            bounds = self._noise.quantization(end, expected)
            if any(not difference(actual, expected, allowed.clip(bound)) for bound in bounds):
                return ""
        return fault

    def _has_shared_operands(self, node: Node) -> bool:
        """Whether both runtimes gave the node the same, so that only it can make a difference."""
        varying = [x for x in node.inputs if Trait.VARIES in self._traits.get(x, Trait.NONE)]
        return all(x in self._cuts or not x.producer for x in varying)

    def _has_ties(self, node: Node, trait: Trait) -> bool:
        """Whether a rounding error changes the source's own choices."""
        logits = self._given(node.inputs[0])
        has_zeros = any(x.dtype.kind == "f" and not x.all() for x in self._feed.values())
        if has_zeros and logits is not None and (np.diff(np.sort(logits)) == 0).any():
            return True  # Noise is relative, so it would not part these.
        trait &= ~Trait.STEPPED
        choices = [y for y in node.outputs if y in self._ends and y.dtype.is_integer]
        return any(
            spread.any()
            for y in choices
            for spread in self._noise.magnified_rounding(
                self._ends[y], self.trial.expected[y], trait
            )
        )

    def _fits_definition(self, node: Node, value: Value, trait: Trait) -> bool:
        """Each value of a decomposition has the rounding error of the largest."""
        matrices, actual = self._given(node.inputs[0]), self.trial.actual
        if value is node.output:
            expected = self.trial.expected[value]
            largest = np.abs(expected).max(-1, keepdims=True, initial=0)
            return not difference(
                actual[value], expected, np.full_like(expected, rounding_size(trait)) * largest
            )
        shown = [y for y in node.outputs[1:] if y in actual]
        if matrices is None or not all(is_alike(actual[y], self.trial.expected[y]) for y in shown):
            return False
        if len(node.outputs) == 2:
            return are_eigenvectors(matrices, actual[shown[0]], precision(trait))
        u, v = map(actual.get, node.outputs[1:])
        return are_singular_vectors(matrices, u, v, precision(trait))

    def _given(self, x: Value) -> Array | None:
        """An operand that both runtimes were given."""
        if x in self._cuts:
            return self.trial.expected[x]
        return x.array if x.is_constant else self._feed.get(x.name)

    def _without_freedom(self, node: Node, actual: Array, expected: Array) -> tuple[Array, Array]:
        """Two results of an ambiguous op, with what the source leaves open made the same."""
        if is_unordered(node):
            return np.sort(actual), np.sort(expected)
        if scores := scores_of(node):
            ranked = self.trial.expected.get(scores, np.zeros((1, 1)))
            is_tied = ((np.diff(ranked) == 0) & (ranked[:, 1:] != 0)).any() and actual.ndim > 1
            return (np.sort(actual, 1), np.sort(expected, 1)) if is_tied else (actual, expected)
        given, dtype = self._given(node.inputs[0]), node.output.dtype
        if given is None:
            return actual, expected
        saturated = np.trunc(given.astype(np.float64)).clip(dtype.lowest, dtype.highest)
        return actual, np.where(np.isnan(given) | (actual == saturated), actual, expected)

    def _draw_fault(self, value: Value) -> str:
        actual, expected = self.trial.actual[value], self.trial.expected[value]
        if not is_alike(actual, expected):
            return difference(actual, expected, np.zeros(()))
        repeats = min(_ENOUGH_DRAWS // (expected.size + 1), _MOST_REPEATS)
        more = (self._variants.trial(self._feed, self._ends, self._cuts) for _ in range(repeats))
        trials = [self.trial, *more]
        pools = [t.actual[value] for t in trials], [t.expected[value] for t in trials]
        return distribution_difference(*map(_pooled, pools))


def _pooled(draws: list[Array]) -> Array:
    """An op that gives the same numbers in every run has made only one draw."""
    is_fixed = all(np.array_equal(draw, draws[0]) for draw in draws)
    return np.concatenate([draw.ravel() for draw in (draws[:1] if is_fixed else draws)])
