"""Converts the source again with other inputs and outputs, to look inside the conversion."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeAlias

from tfconv.config import Boundary
from tfconv.errors import ConversionError
from tfconv.ir import Array, Graph, Node, Value
from tfconv.readers.model import SourceModel
from tfconv.verify.outcome import brief
from tfconv.verify.runtimes.candidate import Candidate, Fault
from tfconv.verify.runtimes.host import Rejection
from tfconv.verify.runtimes.source import End, Feed, Source
from tfconv.verify.runtimes.worker import Worker
from tfconv.verify.traits import Trait, find_traits

Rebuild: TypeAlias = Callable[[SourceModel, Path], None]


class Opaque(Exception):  # noqa: N818
    """The variant cannot be built or run. The message says why."""


class Trial(NamedTuple):
    """What both runtimes gave for some of the source graph's values."""

    expected: dict[Value, Array]
    actual: dict[Value, Array]
    traits: dict[Value, Trait]
    """In the variant, where a value that is fed has lost its noise."""


class Laboratory:
    def __init__(
        self, model: SourceModel, source: Source, worker: Worker, rebuild: Rebuild
    ) -> None:
        self.model, self.source = model, source
        self._worker, self._rebuild = worker, rebuild
        self._built: tuple[object, Candidate, dict[Value, Trait]] | None = None

    def trial(self, feed: Feed, watched: Mapping[Value, End], cuts: Sequence[Value] = ()) -> Trial:
        """Compute `watched`. What follows one of `cuts`, a part of them, gets the source's."""
        try:
            expected = self.source.run(feed, watched)
            candidate, traits = self._variant(list(watched), {x: expected[x].shape for x in cuts})
            fed = {_cut_name(index): expected[value] for index, value in enumerate(cuts)}
            actual = candidate.finish(candidate.start(feed | fed))
        except (ConversionError, Fault, Rejection) as error:
            raise Opaque(brief(str(error))) from error
        return Trial(expected, dict(zip(watched, actual.values(), strict=True)), traits)

    def _variant(
        self, watched: list[Value], cuts: dict[Value, tuple[int, ...]]
    ) -> tuple[Candidate, dict[Value, Trait]]:
        if self._built is None or self._built[0] != (watched, cuts):
            self._built = None
            graph = _copy(self.model.graph, watched, cuts)
            names = [f"tfconv/watched_{index}" for index in range(len(watched))]
            variant = replace(self.model, graph=graph, output_names=names)
            with TemporaryDirectory(prefix="tfconv-", ignore_cleanup_errors=True) as folder:
                path = Path(folder, "variant.onnx")
                self._rebuild(variant, path)
                candidate = Candidate(self._worker, "variant", path, variant, Boundary())
                candidate.load()
            traits = find_traits(graph)
            by_original = {x: traits[y] for x, y in zip(watched, graph.outputs, strict=True)}
            self._built = (watched, cuts), candidate, by_original
        return self._built[1:]


def _cut_name(index: int) -> str:
    return f"tfconv/cut_{index}"


def _copy(source: Graph, outputs: Sequence[Value], cuts: Mapping[Value, tuple[int, ...]]) -> Graph:
    """Constants and the bodies of loops and branches are shared, since nothing changes them."""
    graph = Graph()
    copies = {x: graph.add_input(x.dtype, x.shape, x.name) for x in source.inputs}
    fed = {
        value: graph.add_input(value.dtype, shape, _cut_name(index))
        for index, (value, shape) in enumerate(cuts.items())
    }
    for node in source.nodes():
        inputs = [fed.get(x) or copies.get(x, x) for x in node.inputs]
        results = [Value(y.dtype, y.shape, y.name) for y in node.outputs]
        Node(graph, node.op, inputs, node.attrs, results, node.origin)
        copies.update(zip(node.outputs, results, strict=True))
    graph.outputs = [copies[value] for value in outputs]
    return graph
