"""Proposes input shapes with which a source that lacks them can be translated."""

from __future__ import annotations

from collections.abc import Iterator

from tfconv.errors import UnsupportedModelError
from tfconv.handlers.translate import translate
from tfconv.ir import Context, Graph, Value
from tfconv.ir.dims import shape_from
from tfconv.target import Target

Sizes = dict[Value, tuple[int, ...]]
"""For each input. -1 is any size."""

_RANKS = (2, 1, 3, 4, 0, 5)
_MOST_TRIALS = 40
_EXAMPLE_SIZE = 32


def fitting_ranks(graph: Graph) -> Sizes:
    """For the inputs of unknown rank: the ranks that get furthest, and the sizes that follow."""
    unranked = [x for x in graph.inputs if x.shape is None]
    best = dict.fromkeys(unranked, (-1,) * _RANKS[0])
    reached, found = _trial(graph, best)
    changes = [(x, rank) for x in unranked for rank in _RANKS[1:]]
    for x, rank in (changes * 2)[:_MOST_TRIALS]:
        if found:
            break
        other = best | {x: (-1,) * rank}
        further, found = _trial(graph, other)
        if further > reached:
            best, reached = other, further
    return found or best


def fixed_sizes(graph: Graph) -> Iterator[Sizes]:
    """Sizes for the dynamic dims: first for the batch alone, then for all."""
    dynamic = [x for x in graph.inputs if x.shape and x.static_shape is None]
    sizes = {x: _sizes(x) for x in dynamic}
    if any(each[0] < 0 for each in sizes.values()):
        yield {x: (abs(each[0]), *each[1:]) for x, each in sizes.items()}
    required = _trial(graph, sizes)[1] or sizes
    yield {
        x: (abs(each[0]), *(_EXAMPLE_SIZE if n < 0 else n for n in each[1:]))
        for x, each in required.items()
    }


def _trial(graph: Graph, sizes: Sizes) -> tuple[int, Sizes]:
    """How many nodes translate before one fails and, if none does, the sizes that they require."""
    declared = {x: x.shape for x in sizes}
    try:
        for x, each in sizes.items():
            x.shape = shape_from(each)
        inputs = translate(graph, Context(Target()), {}).inputs
    except UnsupportedModelError as refusal:
        failed = {(problem.op, problem.node) for problem in refusal.problems}
        nodes = graph.walk()
        return next((i for i, node in enumerate(nodes) if node.origin in failed), len(nodes)), {}
    finally:
        for x, shape in declared.items():
            x.shape = shape
    found = {x: _sizes(new) for x, new in zip(graph.inputs, inputs, strict=True) if x in sizes}
    return len(graph.walk()) + 1, found


def _sizes(x: Value) -> tuple[int, ...]:
    return tuple(size if isinstance(size, int) else -1 for size in x.shape or ())
