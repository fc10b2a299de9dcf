"""Carries the batch from a graph's inputs to its outputs."""

from __future__ import annotations

from collections.abc import Mapping

from tfconv.batching.rebuild import KEEP_THE_BATCH, Rebuilder
from tfconv.batching.rows import Batch, Held, LostRowsError, is_same_order, known_shape
from tfconv.errors import Problem, UnsupportedModelError
from tfconv.ir import Builder, Context, Graph, Node, Origin, Symbol, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.graph import operands
from tfconv.ir.idioms import dim
from tfconv.ir.ops.operands import with_dim


def is_per_row(state: Value, rows: int) -> bool:
    """Whether each row gets its own copy of a state input, along the first axis."""
    return bool(state.shape and rows in (1, state.shape[0]))


def make_batch_dynamic(
    fixed: Graph,
    axes: Mapping[Value, int],
    rows: int,
    size: Symbol,
    states: Mapping[int, Value],
    context: Context,
) -> Graph:
    """The graph for `size` rows, where each input in `axes` has `rows` on that axis.

    Each output has the rows' results joined along one axis. `states` has, by its index, each
    output that is fed back to an input, and so must be laid out like that.
    """
    graph, held = Graph(), {}
    for x in fixed.inputs:
        shape = with_dim(known_shape(x), axes[x], size) if x in axes else x.shape
        held[x] = Held(graph.add_input(x.dtype, shape, x.name), x.shape, axes.get(x))
    first = next(iter(axes))
    b = Builder(context, graph, Origin("input", first.name))
    rebuilder = Rebuilder(Batch(rows, dim(b, held[first].value, axes[first])), held)
    rest: list[Node] = []
    for node in fixed.nodes():
        try:
            if not all(x.is_constant or x in held for x in operands(node)):
                raise LostRowsError
            rebuilder.add(b, node)
        except LostRowsError:
            rest.append(node)
    if rest:
        _run_for_each_row(Builder(context, graph, rest[0].origin), rebuilder, rest, fixed.outputs)
    graph.outputs = [
        _like(b, rebuilder.batch, rebuilder[y], held[states[index]])
        if index in states
        else _on_batch_axis(b, rebuilder.batch, rebuilder[y])
        for index, y in enumerate(fixed.outputs)
    ]
    graph.prune()
    return graph


def _run_for_each_row(
    b: Builder, rebuilder: Rebuilder, nodes: list[Node], outputs: list[Value]
) -> None:
    """Put `nodes` in a Loop. That gives the source's results only where it takes a single row."""
    batch, held = rebuilder.batch, rebuilder.held
    if batch.fixed != 1:
        raise _refusal(b.origin, f"does not treat the {batch.fixed} rows of the batch each alike")
    results = [y for y in dict.fromkeys(outputs) if not y.is_constant and y not in held]
    common = {size for x in held.values() for size in x.shape or ()}
    for y in results:
        if not y.shape or not all(isinstance(size, int) or size in common for size in y.shape):
            raise _refusal(b.origin, "leads to an output whose rows cannot be joined")
    read = {x: held[x] for node in nodes for x in operands(node) if x in held}
    stacks = {
        old: batch.placed(b, x, -1 - len(known_shape(x)))
        for old, x in read.items()
        if x.axis is not None
    }

    def for_row(inner: Builder, index: Value) -> Step:
        row = {x: Held(inner.Gather(stack, index), x.shape) for x, stack in stacks.items()}
        copier = Rebuilder(None, read | row)
        for node in nodes:
            copier.add(inner, node)
        return Step([], [copier[y].value for y in results])

    for y, stack in zip(results, loop(b, for_row, [], count=batch.size), strict=True):
        joined = batch.placed(b, Held(stack, (1, *known_shape(y)), 0), 1)
        held[y] = Held(b.Squeeze(joined, [0]), y.shape, 0)
    b.note("takes one row at a time, so it and what follows it run in a loop over the batch")


def _like(b: Builder, batch: Batch, following: Held, state: Held) -> Value:
    if following.axis == state.axis:
        return following.value
    if state.axis is None or batch.fixed != 1:
        raise _refusal(Origin("input", state.value.name), "is state that the rows would share")
    return batch.placed(b, following, state.axis)


def _on_batch_axis(b: Builder, batch: Batch, y: Held) -> Value:
    """Rows that were moved off an axis of size 1 go back to it."""
    if y.axis is None or batch.fixed != 1 or known_shape(y)[y.axis] == 1:
        return y.value
    shape = known_shape(y)
    single = [axis for axis, size in enumerate(shape) if size == 1]
    single.sort(key=lambda axis: not is_same_order(shape, axis, y.axis or 0))
    return batch.placed(b, y, single[0] if single and single[0] < len(shape) - 1 else 0)


def _refusal(origin: Origin, cause: str) -> UnsupportedModelError:
    return UnsupportedModelError([Problem(*origin, cause, remedy=KEEP_THE_BATCH)])
