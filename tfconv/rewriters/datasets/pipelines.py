"""Replace each op that consumes a dataset by the loops that its pipeline stands for."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tfconv.errors import Unsupported, UnsupportedModelError
from tfconv.ir import DType, Graph, Node, Value
from tfconv.readers.tensorflow.graphs.op_kinds import DATASET_FUNCTIONS
from tfconv.rewriters.datasets.elements import (
    Dataset,
    Spec,
    appended,
    as_number,
    called,
    mapped,
    new_lists,
    number,
    of_lists,
    of_rows,
    part,
    pushed,
    repeated,
    stacked,
    stored,
)
from tfconv.rewriters.editing import pass_on, through_identities
from tfconv.rewriters.stage import SourceBuilder, SourceStage

_Reader = Callable[["_Pipeline", SourceBuilder, Node], Dataset]
_READERS: dict[str, _Reader] = {}
_INDEX = Spec(DType.INT64, Value.of([], DType.INT32))


class _UnknownSourceError(Exception):
    """The pipeline has an op that is not read here. The handlers' stage will name it."""


def run(stage: SourceStage) -> None:
    _rewrite(stage.graph)
    stage.graph.prune()


def _rewrite(graph: Graph) -> None:
    left: set[Node] = set()
    while pending := [n for n in graph.nodes() if n.op in _CONSUMERS and n not in left]:
        for node in pending:
            b, pipeline = SourceBuilder(graph, node.name), _Pipeline(node)
            try:
                results = _CONSUMERS[node.op](pipeline.read(b, node.inputs[0]), b, node)
            except _UnknownSourceError:
                left.add(node)
                continue
            except Unsupported as refusal:
                raise UnsupportedModelError([refusal.at(*node.origin)]) from refusal
            for made in b.made:
                made.after = [*made.after, *pipeline.after]
            pass_on(node, results, node.after)
    for node in graph.nodes():
        if node.op in DATASET_FUNCTIONS:  # Later passes take any body for a loop's or a branch's.
            node.attrs[DATASET_FUNCTIONS[node.op]] = None
        for body in node.subgraphs():
            _rewrite(body)


class _Pipeline:
    def __init__(self, consumer: Node) -> None:
        self.graph = consumer.graph
        self.after = list(consumer.after)
        self.windows: dict[Value, Dataset] = {}  # Datasets that are another one's elements.

    def read(self, b: SourceBuilder, handle: Value) -> Dataset:
        handle = through_identities(handle)
        if handle in self.windows:
            return self.windows[handle]
        node = handle.producer
        if node is None or node.op not in _READERS:
            raise _UnknownSourceError
        if node.graph is self.graph:
            self.after += node.after
        return _READERS[node.op](self, b, node)


def _reads(*ops: str) -> Callable[[_Reader], _Reader]:
    def register(reader: _Reader) -> _Reader:
        _READERS.update(dict.fromkeys(ops, reader))
        return reader

    return register


def _specs(node: Node) -> list[Spec]:
    dtypes = node.attrs.get("output_types") or node.attrs["Toutput_types"]
    if len(dtypes) != len(node.attrs["output_shapes"]):
        raise Unsupported("has elements whose declared dtypes and shapes differ in number")
    shapes = [-1 if sizes is None else sizes for sizes in node.attrs["output_shapes"]]
    return [Spec(t, Value.of(shape, DType.INT32)) for t, shape in zip(dtypes, shapes, strict=True)]


def _function(
    node: Node, first: int = 1
) -> Callable[[SourceBuilder, Sequence[Value]], list[Value]]:
    """The node's function, with the inputs from `first` on that it captures."""
    function = node.attrs[DATASET_FUNCTIONS[node.op]]
    if not isinstance(function, Graph):
        raise _UnknownSourceError
    captured = node.inputs[first : first + len(node.attrs["Targuments"])]
    return lambda b, arguments: called(b, function, [*arguments, *captured])


def _steps(b: SourceBuilder, span: Value, step: Value) -> Value:
    """How many steps start within `span`, which may be the whole range of int64."""
    whole = b.FloorDiv(b.Sub(span, b.Sign(step)), step)
    return b.Maximum(b.AddV2(whole, number(1)), number(0))


def _bounded(b: SourceBuilder, count: Value, size: Value | None) -> Value | None:
    """A negative count means all."""
    if size is None and count.is_constant and count.scalar < 0:
        return None
    if size is None:
        return count
    is_all = b.Less(count, number(0), gives=DType.BOOL)
    return b.SelectV2(is_all, size, b.Minimum(count, size), gives=DType.INT64)


@_reads("TensorSliceDataset")
def _slices(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    return of_rows(b, node.inputs, _specs(node))


@_reads("TensorDataset")
def _single(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    components = list(node.inputs)
    return Dataset(number(1), lambda b, index: components, _specs(node))


@_reads("RangeDataset")
def _range(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    (start, stop, step), specs = node.inputs, _specs(node)

    def element(b: SourceBuilder, index: Value) -> list[Value]:
        dtype, value = specs[0].dtype, b.AddV2(start, b.Mul(index, step))
        return [b.Cast(value, SrcT=DType.INT64, DstT=dtype, Truncate=False, gives=dtype)]

    is_endless = stop.scalar == DType.INT64.highest  # As in `enumerate`.
    return Dataset(None if is_endless else _steps(b, b.Sub(stop, start), step), element, specs)


@_reads("OptionsDataset", "PrefetchDataset", "RewriteDataset")
def _unchanged(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    return p.read(b, node.inputs[0])


@_reads("MapDataset", "ParallelMapDatasetV2")
def _map(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    return mapped(p.read(b, node.inputs[0]), _function(node), _specs(node))


@_reads("ZipDataset")
def _zip(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    parts, size = [p.read(b, handle) for handle in node.inputs], None
    for each in parts:
        size = b.Minimum(size, each.size) if size and each.size else size or each.size
    return Dataset(
        size, lambda b, i: [x for each in parts for x in each.element(b, i)], _specs(node)
    )


@_reads("TakeDataset")
def _take(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    data = p.read(b, node.inputs[0])
    return data._replace(size=_bounded(b, node.inputs[1], data.size))


@_reads("SkipDataset")
def _skip(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    data = p.read(b, node.inputs[0])
    start = data._replace(size=_bounded(b, node.inputs[1], data.size)).length
    return part(data, start, data.size and b.Sub(data.size, start))


@_reads("ShardDataset")
def _shard(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    data, (count, first) = p.read(b, node.inputs[0]), node.inputs[1:]
    return part(data, first, data.size and _steps(b, b.Sub(data.size, first), count), count)


@_reads("CacheDataset", "CacheDatasetV2")
def _cache(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    if node.inputs[1].scalar != b"":
        raise Unsupported("goes through a dataset that is cached in a file")
    return stored(b, p.read(b, node.inputs[0]))


@_reads("RepeatDataset")
def _repeat(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    data, count = p.read(b, node.inputs[0]), node.inputs[1]
    if not count.is_constant:
        raise Unsupported("needs the count of `repeat` to be a constant")
    size = None if count.scalar < 0 else b.Mul(data.length, count)
    return Dataset(size, lambda b, i: data.element(b, b.FloorMod(i, data.length)), data.specs)


@_reads("ConcatenateDataset")
def _concatenate(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    specs = _specs(node)
    lists = new_lists(b, specs)
    for handle in node.inputs:
        lists = appended(b, lists, p.read(b, handle))
    return of_lists(b, lists, specs)


@_reads("FilterDataset", "TakeWhileDataset")
def _filter(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    data = stored(b, p.read(b, node.inputs[0]))
    (passes,) = stacked(b, mapped(data, _function(node), [_INDEX._replace(dtype=DType.BOOL)]))
    if node.op == "TakeWhileDataset":
        failures = as_number(b, b.LogicalNot(passes))
        so_far = b.Cumsum(failures, number(0), exclusive=False, reverse=False)
        passes = b.Less(so_far, number(1), gives=DType.BOOL)
    kept = b.Reshape(b.Where(passes, gives=DType.INT64), Value.of([-1], DType.INT64))
    return mapped(of_rows(b, [kept], [_INDEX]), lambda b, at: data.element(b, at[0]), data.specs)


def _groups(
    b: SourceBuilder, data: Dataset, size: Value, shift: Value, stride: Value, drop: Value
) -> tuple[Value | None, Callable[[SourceBuilder, Value], Dataset]]:
    """The number of windows or batches, and a function that gives one of them."""
    total = data.size

    def group(b: SourceBuilder, index: Value) -> Dataset:
        start = b.Mul(index, shift)
        count = b.Minimum(size, _steps(b, b.Sub(total, start), stride)) if total else size
        return part(data, start, size if drop.scalar else count, stride)

    unusable = b.Mul(b.Mul(b.Sub(size, number(1)), stride), as_number(b, drop))
    return total and _steps(b, b.Sub(total, unusable), shift), group


@_reads("BatchDatasetV2", "ParallelBatchDataset")
def _batch(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    size, drop = node.inputs[1], node.inputs[-1]
    count, batch = _groups(b, p.read(b, node.inputs[0]), size, size, number(1), drop)
    return Dataset(count, lambda b, index: stacked(b, batch(b, index)), _specs(node))


@_reads("PaddedBatchDatasetV2")
def _padded_batch(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    handle, size, *given, drop = node.inputs
    shapes, fills = given[: node.attrs["N"]], given[node.attrs["N"] :]
    count, batch = _groups(b, p.read(b, handle), size, size, number(1), drop)

    def shapes_of(b: SourceBuilder, element: list[Value]) -> list[Value]:
        return [b.Shape(x, out_type=DType.INT64, gives=DType.INT64) for x in element]

    def element(b: SourceBuilder, index: Value) -> list[Value]:
        items = stored(b, batch(b, index))
        specs = [Spec(DType.INT64, Value.of(-1, DType.INT32)) for _ in shapes]
        each = stacked(b, mapped(items, shapes_of, specs))
        goals = map(b.Maximum, shapes, [b.Max(x, number(0), keep_dims=False) for x in each])
        recipes = list(zip(goals, fills, items.specs, strict=True))

        def padded(b: SourceBuilder, element: list[Value]) -> list[Value]:
            results = []
            for x, shape, (goal, fill, spec) in zip(
                element, shapes_of(b, element), recipes, strict=True
            ):
                paddings = b.Pack(b.ZerosLike(goal), b.Sub(goal, shape), axis=1)
                results.append(x if spec.shape.shape == (0,) else b.PadV2(x, paddings, fill))
            return results

        open_specs = [spec._replace(shape=Value.of(-1, DType.INT32)) for spec in items.specs]
        return stacked(b, mapped(items, padded, open_specs))

    return Dataset(count, element, _specs(node))


@_reads("WindowDataset")
def _window(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    data = stored(b, p.read(b, node.inputs[0]))
    count, group = _groups(b, data, *node.inputs[1:])

    def element(b: SourceBuilder, index: Value) -> list[Value]:
        window, handles = group(b, index), []
        for at, spec in enumerate(data.specs):
            handles.append(b.WindowOp(gives=DType.VARIANT))
            p.windows[handles[-1]] = mapped(window, _component(at), [spec])
        return handles

    return Dataset(count, element, _specs(node))


def _component(at: int) -> Callable[[SourceBuilder, list[Value]], list[Value]]:
    return lambda b, element: [element[at]]


@_reads("FlatMapDataset", "UnbatchDataset")
def _flatten(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    outer, specs = p.read(b, node.inputs[0]), _specs(node)

    def extend(b: SourceBuilder, index: Value, lists: list[Value]) -> list[Value]:
        element = outer.element(b, index)
        if node.op == "UnbatchDataset":
            return appended(b, lists, of_rows(b, element, specs))
        return appended(b, lists, p.read(b, _function(node)(b, element)[0]))

    return of_lists(b, repeated(b, outer.length, new_lists(b, specs), extend), specs)


@_reads("ScanDataset")
def _scan(p: _Pipeline, b: SourceBuilder, node: Node) -> Dataset:
    data, specs, count = p.read(b, node.inputs[0]), _specs(node), len(node.attrs["Tstate"])

    def step(b: SourceBuilder, index: Value, carried: list[Value]) -> list[Value]:
        results = _function(node, 1 + count)(b, [*carried[:count], *data.element(b, index)])
        return [*results[:count], *pushed(b, carried[count:], results[count:])]

    final = repeated(b, data.length, [*node.inputs[1 : 1 + count], *new_lists(b, specs)], step)
    return of_lists(b, final[count:], specs)._replace(size=data.size)


def _reduce(data: Dataset, b: SourceBuilder, node: Node) -> list[Value]:
    count = len(node.attrs["Tstate"])

    def step(b: SourceBuilder, index: Value, state: list[Value]) -> list[Value]:
        return _function(node, 1 + count)(b, [*state, *data.element(b, index)])

    return repeated(b, data.length, node.inputs[1 : 1 + count], step)


_CONSUMERS: dict[str, Callable[[Dataset, SourceBuilder, Node], list[Value]]] = {
    "DatasetToSingleElement": lambda data, b, node: data.element(b, number(0)),
    "ReduceDataset": _reduce,
}
