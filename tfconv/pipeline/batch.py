"""Finds the fixed batch that the user asked to have dynamic, and has it carried through."""

from __future__ import annotations

from collections.abc import Mapping

from tfconv.config import InputSpec
from tfconv.ir import Builder, Context, Graph, Origin, Value
from tfconv.ir.dims import unknown
from tfconv.ir.graph import describe_shape
from tfconv.ir.ops.operands import with_dim
from tfconv.readers import SourceModel


def plan_batch(model: SourceModel) -> dict[str, int]:
    """The batch axis of each input that was given -1 or a name there."""
    asked = [(x, model.asked[x.name]) for x in model.graph.inputs if x.name in model.asked]
    axes = {x.name: axis for x, spec in asked if (axis := _batch_axis(x, spec)) is not None}
    rows = fixed_rows(model.graph, axes)
    for x, spec in asked:
        if x.name in axes and _size(x, axes[x.name]) not in (None, rows):
            del axes[x.name]  # Its first axis is something else than the batch.
        if set(_opened_axes(x, spec)) - {axes.get(x.name)}:
            model.notes.append(
                f"The model fixes {x.name!r} to {describe_shape(x.shape)}; "
                "only a batch can be made dynamic."
            )
    return axes


def fixed_rows(graph: Graph, axes: Mapping[str, int]) -> int | None:
    """The size of the batch, if any of these inputs fixes it."""
    sizes = [_size(x, axes[x.name]) for x in graph.inputs if x.name in axes]
    return min(filter(None, sizes), default=None)


def fix_rows(model: SourceModel, axes: Mapping[str, int], rows: int) -> None:
    """Give all these inputs the batch that one of them, or a constant shape, demands."""
    for x in model.graph.inputs:
        if x.name in axes and x.shape:
            x.shape = with_dim(x.shape, axes[x.name], rows)


def carry_batch(
    graph: Graph, model: SourceModel, axes: Mapping[str, int], rows: int, context: Context
) -> Graph:
    """`graph` is the translation of `model`. Each row gets a state of its own."""
    from tfconv.batching import is_per_row, make_batch_dynamic

    inputs = {x.name: x for x in graph.inputs}
    names = (dict(model.asked[name].dim_names).get(axis) for name, axis in axes.items())
    with_rows = {inputs[name]: axis for name, axis in axes.items()}
    following = {}
    for name, (output, _) in model.state.items():
        state = following[model.output_names.index(output)] = inputs[name]
        if is_per_row(state, rows):
            with_rows[state] = 0
            Builder(context, graph, Origin("input", name)).note(
                "is state, so repeat its saved value along the first axis to fit the batch"
            )
    size = unknown(next(filter(None, names), ""))
    return make_batch_dynamic(graph, with_rows, rows, size, following, context)


def _batch_axis(x: Value, spec: InputSpec) -> int | None:
    """The first axis or, for a time-major input, an inner one of size 1."""
    opened = _opened_axes(x, spec)
    inner = [axis for axis in opened if _size(x, axis) == 1 and axis < len(x.shape or ()) - 1]
    if inner and 0 not in opened:
        return inner[0]
    return 0 if spec.shape and spec.shape[0] < 0 else None


def _opened_axes(x: Value, spec: InputSpec) -> list[int]:
    return [axis for axis, size in enumerate(spec.shape or ()) if size < 0 and _size(x, axis)]


def _size(x: Value, axis: int) -> int | None:
    size = x.shape[axis] if x.shape else None
    return size if isinstance(size, int) else None
