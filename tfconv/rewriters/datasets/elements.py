"""A dataset as a count and a way to compute any one element, and the loops over it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tfconv.errors import Unsupported
from tfconv.ir import DType, Graph, Value
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.rewriters.editing import copy_into, redirect
from tfconv.rewriters.stage import SourceBuilder


class Spec(NamedTuple):
    """One component of the elements. `shape` is as a list takes it, with -1 for what is open."""

    dtype: DType
    shape: Value


class Dataset(NamedTuple):
    """Counts and indices are int64 scalars."""

    size: Value | None
    """None if it is endless."""
    element: Callable[[SourceBuilder, Value], list[Value]]
    specs: Sequence[Spec]

    @property
    def length(self) -> Value:
        if self.size is None:
            raise Unsupported("goes through an endless dataset", remedy="`take` from it first")
        return self.size


def number(value: int) -> Value:
    return Value.of(value, DType.INT64)


def as_number(b: SourceBuilder, x: Value) -> Value:
    return b.Cast(x, SrcT=x.dtype, DstT=DType.INT64, Truncate=False, gives=DType.INT64)


def called(b: SourceBuilder, function: Graph, arguments: Sequence[Value]) -> list[Value]:
    """The results of a copy of `function`."""
    if any(op_kinds.writes_state(node.op) for node in function.walk()):
        raise Unsupported("has a function that changes a variable or a table")
    if [x.dtype for x in arguments] != [x.dtype for x in function.inputs]:
        raise Unsupported("has a function that does not fit its arguments")
    given = dict(zip(function.inputs, arguments, strict=True))
    values, copies = copy_into(b.graph, function.nodes(), given)
    b.made += copies.values()
    return [values.get(value, value) for value in function.outputs]


def repeated(
    b: SourceBuilder,
    count: Value,
    initial: Sequence[Value],
    step: Callable[[SourceBuilder, Value, list[Value]], Sequence[Value]],
) -> list[Value]:
    """A While that carries `initial` through `step`, which may use values from outside."""
    body, cond = Graph(), Graph()
    inner = SourceBuilder(body, b.name)
    index = body.add_input(DType.INT64, ())
    carried = [body.add_input(x.dtype, None) for x in initial]
    results = [inner.AddV2(index, number(1)), *step(inner, index, carried)]
    body.outputs = results
    outside = {x: body.add_input(x.dtype, None) for x in dict.fromkeys([count, *body.captures()])}
    for node in [*body.nodes(), body.sink]:
        redirect(node, outside)
    body.outputs = [*body.outputs, *outside.values()]
    seen = [cond.add_input(x.dtype, x.shape) for x in body.inputs]
    test = SourceBuilder(cond, b.name).Less(seen[0], seen[len(results)], gives=DType.BOOL)
    cond.outputs = [test]
    dtypes = [x.dtype for x in body.inputs]
    outputs = b.multi(
        "While", dtypes, number(0), *initial, *outside, cond=cond, body=body, T=dtypes
    )
    return outputs[1 : len(results)]


def new_lists(b: SourceBuilder, specs: Sequence[Spec]) -> list[Value]:
    return [
        b.EmptyTensorList(shape, number(-1), element_dtype=dtype, gives=DType.VARIANT)
        for dtype, shape in specs
    ]


def pushed(b: SourceBuilder, lists: Sequence[Value], element: Sequence[Value]) -> list[Value]:
    if len(lists) != len(element):
        raise Unsupported("has elements that differ from those it declares")
    return list(map(b.TensorListPushBack, lists, element))


def appended(b: SourceBuilder, lists: Sequence[Value], data: Dataset) -> list[Value]:
    """A list for each component, with all of `data` added."""
    return repeated(b, data.length, lists, lambda b, i, old: pushed(b, old, data.element(b, i)))


def of_lists(b: SourceBuilder, lists: Sequence[Value], specs: Sequence[Spec]) -> Dataset:
    def element(b: SourceBuilder, index: Value) -> list[Value]:
        pairs = zip(lists, specs, strict=True)
        return [b.TensorListGetItem(x, index, shape, gives=dtype) for x, (dtype, shape) in pairs]

    return Dataset(as_number(b, b.TensorListLength(lists[0], gives=DType.INT32)), element, specs)


def of_rows(b: SourceBuilder, tensors: Sequence[Value], specs: Sequence[Spec]) -> Dataset:
    pairs = zip(tensors, specs, strict=True)
    lists = [b.TensorListFromTensor(x, spec.shape, gives=DType.VARIANT) for x, spec in pairs]
    return of_lists(b, lists, specs)


def stored(b: SourceBuilder, data: Dataset) -> Dataset:
    """The same elements, each computed once however often it is read."""
    lists = appended(b, new_lists(b, data.specs), data)
    return of_lists(b, lists, data.specs)._replace(size=data.size)


def stacked(b: SourceBuilder, data: Dataset) -> list[Value]:
    pairs = zip(appended(b, new_lists(b, data.specs), data), data.specs, strict=True)
    return [b.TensorListStack(x, shape, gives=dtype) for x, (dtype, shape) in pairs]


def part(data: Dataset, start: Value, count: Value | None, stride: Value | None = None) -> Dataset:
    def element(b: SourceBuilder, index: Value) -> list[Value]:
        return data.element(b, b.AddV2(start, b.Mul(index, stride) if stride else index))

    return Dataset(count, element, data.specs)


def mapped(
    data: Dataset,
    function: Callable[[SourceBuilder, list[Value]], list[Value]],
    specs: Sequence[Spec],
) -> Dataset:
    return Dataset(data.size, lambda b, index: function(b, data.element(b, index)), specs)
