"""Rebuilds the nodes of a fixed-batch graph, one by one, for any number of rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from tfconv.batching.axes import COMBINING, RECURRENT, RULES, Axes, sliced_axes
from tfconv.batching.rows import Batch, Held, LostRowsError, is_same_order, known_shape
from tfconv.errors import Problem, UnsupportedModelError
from tfconv.ir import Builder, Graph, Node, Value
from tfconv.ir.control import Step, common_shape, loop
from tfconv.ir.idioms import END, Size, reshape, vector
from tfconv.ir.ops import Trait, is_pure, ops_with
from tfconv.ir.ops.operands import listed

KEEP_THE_BATCH = "keep the batch fixed, or export the model with a dynamic one"


class _Placement(NamedTuple):
    cost: int
    is_merged: bool
    """Whether the output's axis holds more than the rows."""
    axis: int
    inputs: Axes


class Rebuilder:
    """Without a `batch` it copies. `held` has each value of the old graph, constants aside."""

    def __init__(self, batch: Batch | None, held: dict[Value, Held]) -> None:
        self._batch, self.held = batch, held

    def __getitem__(self, old: Value) -> Held:
        return Held(old, old.shape) if old.is_constant else self.held[old]

    @property
    def batch(self) -> Batch:
        assert self._batch
        return self._batch

    def add(self, outer: Builder, node: Node) -> None:
        b = Builder(outer.context, outer.graph, node.origin)
        operands = [self[x] if x else None for x in node.inputs]
        has_rows = any(x and x.axis is not None for x in operands)
        if node.op == "Loop":
            results = self._loop(b, node)
        elif node.op == "If":
            results = self._branch(b, node)
        elif has_rows and node.op in ("Shape", "Size"):
            results = [Held(self._measure(b, node), node.output.shape)]
        elif has_rows:
            results = self._with_rows(b, node, operands)
        elif self._batch and node.op in ops_with(Trait.RANDOM):
            raise LostRowsError  # Each row needs a draw of its own.
        else:
            copies = _copy(b, node, [x and x.value for x in operands])
            results = [Held(new, y.shape) for new, y in zip(copies, node.outputs, strict=True)]
        for old, (new, shape, axis) in zip(node.outputs, results, strict=True):
            if shape is not None and not new.is_constant:
                sizes = [
                    n if isinstance(n, int) and i != axis else None for i, n in enumerate(shape)
                ]
                b.refine(new, sizes)
            self.held[old] = Held(new, shape, axis)

    def _shared(self, old: Value) -> Value:
        if self[old].axis is not None:
            raise LostRowsError
        return self[old].value

    def _measure(self, b: Builder, node: Node) -> Value:
        """Sizes stay the source's. The nodes that take them scale the one with the rows."""
        x = self[node.inputs[0]]
        sizes = self.batch.fixed_sizes(b, x)
        if node.op == "Size":
            return b.ReduceProd(vector(b, *sizes), keepdims=0)
        return vector(b, *sizes[node.attrs.get("start") : node.attrs.get("end")])

    def _with_rows(self, b: Builder, node: Node, operands: list[Held | None]) -> list[Held]:
        placement = self._placement(node, operands)
        axis = placement.axis
        if node.op in ("Flatten", "Reshape"):
            return [Held(self._reshaped(b, node, placement), node.output.shape, axis)]
        inputs: list[Any] = [
            x and (x.value if wanted is None else self.batch.placed(b, x, wanted))
            for x, wanted in zip(operands, placement.inputs, strict=True)
        ]
        self._widen_sizes(b, node, inputs, axis)
        return [
            Held(new, old.shape, 1 if index and node.op in RECURRENT else axis)
            for index, (new, old) in enumerate(zip(_copy(b, node, inputs), node.outputs))  # noqa: B905
        ]

    def _placement(self, node: Node, operands: list[Held | None]) -> _Placement:
        """The axis for the output's rows that takes the least moving of the inputs'."""
        if node.op not in RULES:
            raise LostRowsError
        shape, fixed = known_shape(node.output), self.batch.fixed
        options, keeps_rows_apart = [], False
        for axis in range(len(shape)):
            if not self.batch.holds(shape, axis) or not (wanted := RULES[node.op](node, axis)):
                continue
            pairs = list(zip_longest(operands, wanted[: len(operands)]))
            with_rows = [(x, to) for x, to in pairs if x and x.axis is not None]
            keeps_rows_apart |= all(_keeps_batch_axis(x, to, fixed) for x, to in with_rows)
            if all(to is not None for _, to in with_rows):
                cost = sum(_cost_of_moving(x, to) for x, to in with_rows if to is not None)
                inputs = [None if _broadcasts(x, to) else to for x, to in pairs]
                options.append(_Placement(cost, shape[axis] != fixed, axis, inputs))
        has_batch_axis = any(x and not _keeps_batch_axis(x, None, fixed) for x in operands)
        if node.op in COMBINING and has_batch_axis and not keeps_rows_apart:
            cause = "combines the rows of the batch, so they are not independent"
            raise UnsupportedModelError([Problem(*node.origin, cause, remedy=KEEP_THE_BATCH)])
        if not options:
            raise LostRowsError
        return min(options, key=lambda option: option[:3])

    def _reshaped(self, b: Builder, node: Node, placement: _Placement) -> Value:
        x, shape, source = self[node.inputs[0]], known_shape(node.output), placement.inputs[0]
        assert x.axis is not None and source is not None
        is_in_order = is_same_order(known_shape(x), x.axis, source)
        data = x.value if is_in_order else self.batch.placed(b, x, source)
        sizes = [self._asked_size(b, node, axis) for axis in range(len(shape))]
        size = sizes[placement.axis]
        if isinstance(size, Value):
            sizes[placement.axis] = b.Where(b.Less(size, 0), size, self.batch.scaled(b, size))
        elif size != -1:
            sizes[placement.axis] = self.batch.scaled(b, size)
        return reshape(b, data, *sizes)

    def _asked_size(self, b: Builder, node: Node, axis: int) -> Size:
        """The size that a Reshape or a Flatten gives an axis in the source, or -1."""
        if isinstance(size := known_shape(node.output)[axis], int):
            return size
        x = self[node.inputs[0]]
        if node.op == "Flatten":
            sizes, split = self.batch.fixed_sizes(b, x), node.attrs.get("axis", 1)
            return b.ReduceProd(
                vector(b, 1, *(sizes[split:] if axis else sizes[:split])), keepdims=0
            )
        asked = (listed(node.inputs[1]) or [None] * (axis + 1))[axis]
        if asked == 0:
            return self.batch.fixed_size(b, x, axis)
        return -1 if asked == -1 else b.Gather(self._shared(node.inputs[1]), axis)

    def _widen_sizes(self, b: Builder, node: Node, inputs: list[Value], axis: int) -> None:
        """Edit the operand in which a Slice, an Expand or a Resize has the fixed batch."""
        if node.op == "Slice" and axis in (along := sliced_axes(node) or []):
            is_rows = b.const([each == axis for each in along])
            inputs[1:3] = b.Where(is_rows, 0, inputs[1]), b.Where(is_rows, END, inputs[2])
        elif node.op == "Expand":
            (count,), rank = known_shape(inputs[1]), len(known_shape(node.output))
            if not isinstance(count, int):
                raise LostRowsError
            is_rows = b.const([each == axis for each in range(rank - count, rank)])
            inputs[1] = b.Where(is_rows, 1, inputs[1])
        elif node.op == "Resize" and len(inputs) > 3:
            along = list(node.attrs.get("axes") or range(len(known_shape(node.output))))
            sizes = [b.Gather(inputs[3], index) for index in range(len(along))]
            if 0 in along:
                sizes[along.index(0)] = b.Gather(b.Shape(inputs[0]), 0)
            inputs[3] = vector(b, *sizes)

    def _results(self, b: Builder, body: Graph) -> list[Held]:
        for node in body.nodes():
            self.add(b, node)
        return [self[y] for y in body.outputs]

    def _on_axis(self, b: Builder, x: Held, axis: int | None) -> Value:
        return x.value if axis is None else self.batch.placed(b, x, axis)

    def _branch(self, b: Builder, node: Node) -> list[Held]:
        condition = self._shared(node.inputs[0])
        sides = {name: b.nested() for name in ("then_branch", "else_branch")}
        results = [self._results(side, node.attrs[name]) for name, side in sides.items()]
        axes = [y.axis if x.axis is None else x.axis for x, y in zip(*results, strict=True)]
        for side, held in zip(sides.values(), results, strict=True):
            side.graph.outputs = [
                self._on_axis(side, *pair) for pair in zip(held, axes, strict=True)
            ]
        graphs = {name: side.graph for name, side in sides.items()}
        pairs = zip(*(graph.outputs for graph in graphs.values()), strict=True)
        outputs = [Value(x.dtype, common_shape(x.shape, y.shape)) for x, y in pairs]
        b.verbatim("If", [condition], graphs, outputs)
        return list(map(Held, outputs, [y.shape for y in node.outputs], axes))

    def _loop(self, b: Builder, node: Node) -> list[Held]:
        """A carried value that gains rows in the body must have them from the start."""
        count, condition = (x and self._shared(x) for x in node.inputs[:2])
        body, initial = node.attrs["body"], [self[x] for x in node.inputs[2:]]
        if condition and condition.scalar and body.outputs[0] is body.inputs[1]:
            condition = None  # type: ignore[assignment]
        carried_axes, stacked_axes = [x.axis for x in initial], list[int | None]()

        def iterate(inner: Builder, *inputs: Value) -> Step:
            axes = [None, None, *carried_axes]
            for old, new, axis in zip(body.inputs, inner.graph.inputs, axes, strict=True):
                self.held[old] = Held(new, old.shape, axis)
            _, *results = self._results(inner, body)
            proceed, stacked = self._shared(body.outputs[0]), results[len(initial) :]
            stacked_axes[:] = [None if y.axis is None else y.axis + 1 for y in stacked]
            pairs = list(zip(results, axes[2:], strict=False))
            carried_axes[:] = [y.axis if axis is None else axis for y, axis in pairs]
            if carried_axes != axes[2:]:
                raise _MoreRowsError
            carried = [self._on_axis(inner, *pair) for pair in pairs]
            return Step(carried, [y.value for y in stacked], proceed)

        while True:
            first = [self._on_axis(b, *pair) for pair in zip(initial, carried_axes, strict=True)]
            try:
                outputs = _fresh_loop(b, iterate, first, count, condition)
            except _MoreRowsError:
                continue
            except LostRowsError:
                guessed = list(map(self._guessed_axis, initial, carried_axes))
                if guessed == carried_axes:
                    raise
                carried_axes[:] = guessed
                continue
            shapes = [y.shape for y in node.outputs]
            return list(map(Held, outputs, shapes, carried_axes + stacked_axes))

    def _guessed_axis(self, first: Held, axis: int | None) -> int | None:
        """Of several rows, a state may be used in a way that needs them before it gains them."""
        rows, shape = self._batch.fixed if self._batch else 1, first.shape or ()
        return shape.index(rows) if axis is None and rows > 1 and rows in shape else axis


class _MoreRowsError(Exception):
    """The loop must be built again."""


def _fresh_loop(
    b: Builder, body: Callable[..., Step], first: list[Value], count: Value, condition: Value | None
) -> list[Value]:
    """What varied when the loop was last built may have been the rows that it lacked."""
    outer, b.context.loops = b.context.loops, None
    try:
        return loop(b, body, first, count=count, condition=condition)
    finally:
        b.context.loops = outer


def _copy(b: Builder, node: Node, inputs: Sequence[Value | None]) -> list[Value]:
    if is_pure(node) or node.op in ops_with(Trait.RANDOM):
        return b.emit(node.op, inputs, node.attrs, len(node.outputs))
    outputs = [Value(y.dtype, y.shape) for y in node.outputs]
    return b.verbatim(node.op, inputs, node.attrs, outputs).outputs


def _broadcasts(x: Held | None, axis: int | None) -> bool:
    """Whether a shared operand can stay as it is. A rule counts a broadcast axis from the end."""
    if x is None or axis is None or axis >= 0 or x.axis is not None:
        return False
    return known_shape(x)[axis:][:1] == (1,) or -axis > len(known_shape(x))


def _cost_of_moving(x: Held, axis: int) -> int:
    """Nothing, a Reshape, or a Transpose too."""
    shape = known_shape(x)
    assert x.axis is not None
    if axis in (x.axis, x.axis - len(shape)):
        return 0
    return 1 if is_same_order(shape, x.axis, axis) else 4


def _is_batch_axis(x: Held, axis: int, fixed: int) -> bool:
    shape = known_shape(x)
    return -axis > len(shape) or shape[axis] == fixed


def _keeps_batch_axis(x: Held, axis: int | None, fixed: int) -> bool:
    """Among neighboring axes of size 1, any may be the batch."""
    if x.axis is None or not _is_batch_axis(x, x.axis, fixed):
        return True
    return axis is not None and _cost_of_moving(x, axis) < 2 and _is_batch_axis(x, axis, fixed)
