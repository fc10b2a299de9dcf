"""What the source graph says about how closely two right runtimes will agree on each value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from enum import Flag, auto
from functools import reduce
from operator import or_

from tfconv.ir import DType, Graph, Node, Value
from tfconv.verify import source_ops
from tfconv.verify.source_ops import family, is_ambiguous, is_draw, is_narrowing_cast


class Trait(Flag):
    NONE = 0
    VARIES = auto()
    """It depends on the inputs' values, and not just on their shapes."""
    NOISY = auto()
    """It has rounding errors, from arithmetic in float64 or in the types below."""
    FLOAT32 = auto()
    FLOAT16 = auto()
    BFLOAT16 = auto()
    STEPPED = auto()
    """It follows a discontinuous op on exact values, where both runtimes must take one side."""
    JUMPY = auto()
    """It follows a discontinuous op on a noisy value, so a rounding error can change it grossly."""
    AMBIGUOUS = auto()
    """It follows an op with more than one right result, such as an unsorted TopK."""
    INNER_CAST = auto()
    """It follows a narrowing cast in a loop or a branch, where no cut can show its operand."""
    RANDOM = auto()


UNSTABLE = Trait.JUMPY | Trait.AMBIGUOUS | Trait.RANDOM
"""With any of these, two right runtimes can be far apart."""

_ROUNDED_IN = {
    DType.FLOAT32: Trait.FLOAT32,
    DType.COMPLEX64: Trait.FLOAT32,
    DType.FLOAT16: Trait.FLOAT16,
    DType.BFLOAT16: Trait.BFLOAT16,
}


def is_discontinuous(node: Node) -> bool:
    """Whether the least change in a float operand can make its result jump."""
    op = family(node)
    if op in source_ops.SHAPE_QUERIES or op == "Quantize" or node.subgraphs():
        return False
    decides = any(y.users and not y.dtype.is_handle and not _is_inexact(y) for y in node.outputs)
    decides |= op == "Cast" and node.output.dtype is DType.FLOAT8E4M3FN  # Its steps are coarse.
    return (decides or op in source_ops.STEPPED) and any(map(_is_inexact, node.inputs))


def find_traits(graph: Graph, common: Trait = Trait.NONE) -> dict[Value, Trait]:
    """The traits of the graph's own values, constant outputs included. All have `common`."""
    traits = _Analysis().run(graph, [Trait.VARIES] * len(graph.inputs))
    return {value: trait | common for value, trait in traits.items()} if common else traits


def cut_points(graph: Graph, traits: Mapping[Value, Trait]) -> list[Value]:
    """Where two correct runtimes may differ: at random, ambiguous and discontinuous ops."""
    points = []
    for node in graph.nodes():
        operands = [x for x in node.inputs if x in traits]
        if is_draw(node) or is_ambiguous(node):
            points += [x for x in operands if Trait.VARIES in traits[x]]
            points += [y for y in node.outputs if y.users]
        elif is_discontinuous(node):
            points += [x for x in operands if _is_inexact(x) and Trait.NOISY in traits[x]]
    return list(dict.fromkeys(points))


def union(traits: Iterable[Trait]) -> Trait:
    return reduce(or_, traits, Trait.NONE)


class _Analysis:
    def __init__(self) -> None:
        # Without it, the work would double with each level of nested loops.
        self._known: dict[tuple[Graph, tuple[Trait, ...]], list[Trait]] = {}

    def run(self, graph: Graph, arguments: Sequence[Trait]) -> dict[Value, Trait]:
        traits = dict.fromkeys(graph.outputs, Trait.NONE)
        traits.update(zip(graph.inputs, arguments, strict=False))
        for node in graph.nodes():
            operands = [traits.get(x, Trait.NONE) for x in node.inputs]
            if family(node) == "While":
                found = self._of_loop(node, operands)
            elif family(node) in ("If", "Case"):
                sides = [self._results(branch, operands[1:]) for branch in node.subgraphs()]
                found = [operands[0] | union(each) for each in zip(*sides, strict=False)]
            else:
                found = [_of_results(node, union(operands))] * len(node.outputs)
            traits.update(dict.fromkeys(node.outputs, Trait.NONE))
            traits.update(zip(node.outputs, found, strict=False))
        return traits

    def _results(self, graph: Graph, arguments: Sequence[Trait]) -> list[Trait]:
        key = graph, tuple(arguments)
        if key not in self._known:
            traits = self.run(graph, arguments)
            self._known[key] = [traits[value] for value in graph.outputs]
        return self._known[key]

    def _of_loop(self, loop: Node, variables: list[Trait]) -> list[Trait]:
        while True:
            results = self._results(loop.attrs["body"], variables)
            merged = [old | new for old, new in zip(variables, results, strict=False)]
            if merged == variables:
                trips = union(self._results(loop.attrs["cond"], variables))
                return [trait | trips for trait in variables]
            variables = merged


def _of_results(node: Node, operands: Trait) -> Trait:
    if family(node) in source_ops.SHAPE_QUERIES:
        return operands & UNSTABLE
    if is_draw(node):
        return operands | Trait.RANDOM | Trait.VARIES
    kinds = [_ROUNDED_IN.get(y.dtype, Trait.NONE) for y in node.outputs if _is_inexact(y)]
    if is_ambiguous(node):
        operands |= Trait.AMBIGUOUS
    if is_narrowing_cast(node) and node.graph.owner:
        operands |= Trait.INNER_CAST
    if is_discontinuous(node):
        return operands | union(kinds) | (Trait.JUMPY if Trait.NOISY in operands else Trait.STEPPED)
    if not kinds or (family(node) in source_ops.EXACT and Trait.NOISY not in operands):
        return operands
    # What is computed from constants and sizes is the same on every call, so it must be right.
    return operands | union(kinds) | (Trait.NOISY if Trait.VARIES in operands else Trait.NONE)


def _is_inexact(value: Value | None) -> bool:
    return value is not None and (value.dtype.is_float or value.dtype.is_complex)
