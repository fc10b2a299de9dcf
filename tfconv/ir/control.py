"""Build If and Loop nodes from Python functions that build their bodies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tfconv.ir import dims
from tfconv.ir.builder import Builder
from tfconv.ir.dims import Shape, Symbol
from tfconv.ir.dtypes import DType
from tfconv.ir.graph import Value
from tfconv.ir.idioms import Size, int64
from tfconv.ir.symbolic import listed

Branch = Callable[[Builder], Sequence[Value]]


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
    mark = dims.now()
    shapes = [value.shape for value in initial]
    while True:
        inner = b.nested()
        iteration = inner.graph.add_input(DType.INT64, ())
        going = inner.graph.add_input(DType.BOOL, ())
        carried = [inner.graph.add_input(v.dtype, s) for v, s in zip(initial, shapes, strict=True)]
        step = body(inner, iteration, *carried)
        inner.graph.outputs = [step.proceed or going, *step.carried, *step.rows]
        widened = [_widened(s, v.shape, mark) for s, v in zip(shapes, step.carried, strict=True)]
        if widened == shapes:
            break
        shapes = widened

    limit = None if count is None else int64(b, count)
    iterations = (listed(limit) or [None])[0] if limit and condition is None else None
    if iterations is None or not dims.is_size(iterations):
        iterations = dims.unknown()
    outputs = [Value(value.dtype, _seen_from_outside(value.shape, mark)) for value in carried]
    for row in step.rows:
        shape = _seen_from_outside(row.shape, mark)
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


def _widened(before: Shape | None, after: Shape | None, mark: int) -> Shape | None:
    common = common_shape(before, after)
    if before is None or common is None:
        return None
    return tuple(x if _varies(x, mark) else y for x, y in zip(before, common, strict=True))


def _seen_from_outside(shape: Shape | None, mark: int) -> Shape | None:
    return shape and tuple(dims.unknown() if _varies(dim, mark) else dim for dim in shape)


def _varies(dim: dims.Dim, mark: int) -> bool:
    """Whether `dim` was born inside the loop, and so may differ from iteration to iteration."""
    return isinstance(dim, Symbol) and dim.age > mark
