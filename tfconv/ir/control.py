"""Build If and Loop nodes from Python functions that build their bodies."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tfconv.ir import dims
from tfconv.ir.builder import Builder
from tfconv.ir.dims import Shape
from tfconv.ir.dtypes import DType
from tfconv.ir.graph import Value
from tfconv.ir.idioms import Size, int64, rank_of, require_int, reshape
from tfconv.ir.ops.operands import known_size

Branch = Callable[[Builder], Sequence[Value]]
_Axis = tuple[int, int | None]
"""The index of a carried value, and one of its axes or None for its rank."""


def branch(b: Builder, condition: Value, if_true: Branch, if_false: Branch) -> list[Value]:
    """The results of one function or the other. A constant condition leaves no If."""
    if condition.scalar is not None:
        return list((if_true if condition.scalar else if_false)(b))
    then, otherwise = b.nested(), b.nested()
    then.graph.outputs = if_true(then)
    otherwise.graph.outputs = if_false(otherwise)
    pairs = zip(then.graph.outputs, otherwise.graph.outputs, strict=True)
    outputs = [Value(x.dtype, common_shape(x.shape, y.shape)) for x, y in pairs]
    b.verbatim(
        "If", [condition], {"then_branch": then.graph, "else_branch": otherwise.graph}, outputs
    )
    return outputs


class Step(NamedTuple):
    """What one iteration of a loop gives."""

    carried: Sequence[Value]
    rows: Sequence[Value] = ()
    """Each is stacked over all iterations."""
    proceed: Value | None = None
    """Whether to take another iteration. Only a loop that was given a `condition` asks."""


def loop(
    b: Builder,
    body: Callable[..., Step],
    initial: Sequence[Value],
    *,
    count: Size | None = None,
    condition: Value | None = None,
) -> list[Value]:
    """The final carried values, then the stacked rows.

    `body(inner, iteration, *carried)` builds the body with `inner`; `iteration` counts from 0 in
    int64. It is called again while a carried value turns out to change its shape.
    """
    # An enclosing loop may build this one again. Starting from what was found to vary the last
    # time keeps the number of builds from doubling with each level of nesting.
    siblings = b.context.loops
    key = (b.origin, *[(value.dtype, value.rank) for value in initial])
    varying, b.context.loops = ({} if siblings is None else siblings).setdefault(key, (set(), {}))
    try:
        while True:
            inner = b.nested()
            iteration = inner.graph.add_input(DType.INT64, ())
            going = inner.graph.add_input(DType.BOOL, ())
            for index, value in enumerate(initial):
                inner.graph.add_input(
                    value.dtype, _widened(value.shape, index, varying), b.origin.name
                )
                b.shapes.add(inner.graph.inputs[-1])
            carried = inner.graph.inputs[2:]
            step = body(inner, iteration, *carried)
            inner.graph.outputs = [step.proceed or going, *step.carried, *step.rows]
            if (changes := set(_changes(initial, step.carried))) <= varying:
                break
            varying |= changes
    finally:
        b.context.loops = siblings

    limit = None if count is None else int64(b, count)
    iterations = known_size(limit) if limit and condition is None else None
    if iterations is None or not dims.is_size(iterations):
        iterations = dims.unknown()
    outputs = []
    for index, (first, value) in enumerate(zip(initial, carried, strict=True)):
        # Not the body's own view of it: what the body requires does not hold after no iterations.
        shape = _widened(first.shape, index, varying)
        outputs.append(Value(first.dtype, _outside(b, value.shape) if shape is None else shape))
    for row in step.rows:
        shape = _outside(b, row.shape)
        outputs.append(Value(row.dtype, None if shape is None else (iterations, *shape)))
    b.verbatim(
        "Loop", [limit, condition or b.const(True), *initial], {"body": inner.graph}, outputs
    )
    return outputs


def common_shape(a: Shape | None, b: Shape | None) -> Shape | None:
    """What is known of a value that has one shape or the other."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else dims.unknown() for x, y in zip(a, b, strict=True))


def _changes(before: Sequence[Value], after: Sequence[Value]) -> Iterator[_Axis]:
    for index, (x, y) in enumerate(zip(before, after, strict=True)):
        if x.shape is None:
            continue
        if y.shape is None or x.rank != y.rank:
            yield index, None
        else:
            yield from ((index, axis) for axis, dim in enumerate(x.shape) if dim != y.shape[axis])


def _widened(shape: Shape | None, index: int, varying: set[_Axis]) -> Shape | None:
    if shape is None or (index, None) in varying:
        return None
    return tuple(
        dims.unknown() if (index, axis) in varying else dim for axis, dim in enumerate(shape)
    )


def _outside(b: Builder, shape: Shape | None) -> Shape | None:
    """`shape` without the sizes that arise in the body, which may differ between iterations."""

    def is_inner(dim: dims.Dim) -> bool:
        return any(v.depth is None or v.depth > b.graph.depth for v in dims.variables_in([dim]))

    return shape and tuple(dims.unknown() if is_inner(dim) else dim for dim in shape)


def along_axis(
    b: Builder, x: Value, axis: Value, build: Callable[[Builder, int], Sequence[Value]]
) -> list[Value]:
    """Call `build` for an axis of `x`. A run-time axis gives nested Ifs, one branch per axis."""
    if axis.is_constant:
        return list(build(b, require_int(axis, "the axis")))
    rank = rank_of(x)
    chosen = b.Mod(reshape(b, int64(b, axis), []), rank, fmod=0)

    def up_to(outer: Builder, last: int) -> Sequence[Value]:
        if last == 0:
            return build(outer, 0)
        is_last = outer.Equal(chosen, last)
        return branch(outer, is_last, lambda b: build(b, last), lambda b: up_to(b, last - 1))

    return list(up_to(b, rank - 1))
