"""Converts the source again with other inputs and outputs, to look inside the conversion."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeAlias

from tfconv.config import Boundary
from tfconv.errors import ConversionError
from tfconv.ir import Array, Graph, Node, Value
from tfconv.readers.model import SourceModel
from tfconv.verify.compare.noise import QUANTIZATION_STEPS
from tfconv.verify.compare.tolerance import Tolerance, inner_terms, rounding_size
from tfconv.verify.outcome import brief
from tfconv.verify.runtimes.candidate import Candidate, Fault
from tfconv.verify.runtimes.host import Rejection
from tfconv.verify.runtimes.source import End, Feed, Source
from tfconv.verify.runtimes.worker import Worker
from tfconv.verify.traits import Trait, find_traits

Rebuild: TypeAlias = Callable[[SourceModel, Path], None]
Arrays: TypeAlias = dict[Value, Array]


class VariantError(Exception):
    """The variant cannot be built or run, or shows nothing. The message says why."""


class Trial(NamedTuple):
    """What both runtimes gave for some of the source graph's values."""

    expected: Arrays
    actual: Arrays
    traits: dict[Value, Trait]
    """In the variant, where a value that is fed has lost its noise."""


class _Variant(NamedTuple):
    key: object
    candidate: Candidate
    traits: dict[Value, Trait]


class Variants:
    def __init__(
        self, model: SourceModel, source: Source, worker: Worker, rebuild: Rebuild, rounding: Trait
    ) -> None:
        """`rounding` is the precision that the conversion has imposed on the whole model."""
        self.rounding = rounding
        self.model, self.source = model, source
        self._worker, self._rebuild = worker, rebuild
        self._loaded: dict[str, _Variant] = {}

    @cached_property
    def inner_terms(self) -> dict[Value, float]:
        return inner_terms(self.model.graph)

    def trial(self, feed: Feed, watched: Mapping[Value, End], cuts: Sequence[Value] = ()) -> Trial:
        """Compute `watched`. What follows one of `cuts`, a part of them, gets the source's."""
        try:
            expected = self.source.run(feed, watched)
        except Rejection as rejection:
            raise VariantError(rejection.summary) from rejection
        fed = {value: expected[value] for value in cuts}
        traits = self._variant(list(watched), fed).traits
        return Trial(expected, self.run(feed, list(watched), fed), traits)

    def run(self, feed: Feed, watched: list[Value], fed: Arrays) -> Arrays:
        """Compute `watched` in ONNX, where what follows a key of `fed` is given that array."""
        extra = {_cut_name(index): array for index, array in enumerate(fed.values())}
        results = run_variant(self._variant(watched, fed).candidate, feed | extra)
        return dict(zip(watched, results, strict=True))

    def allowed(
        self, value: Value, end: End, expected: Array, trait: Trait, tolerance: Tolerance
    ) -> Array:
        """How far each element of an inner value may be off, by the rules that need no run."""
        allowed = tolerance.allowed(expected, trait)
        if tolerance.is_default and expected.dtype.kind == "f":
            allowed = allowed + rounding_size(trait) * self.inner_terms.get(value, 0)
        return allowed.clip(QUANTIZATION_STEPS * self.source.quantization_step(end, expected))

    def load(self, slot: str, graph: Graph) -> Candidate:
        """Convert a graph that has the source's inputs, and hand it to the ONNX runtime."""
        names = [f"tfconv/watched_{index}" for index in range(len(graph.outputs))]
        variant = replace(self.model, graph=graph, output_names=names)
        with TemporaryDirectory(dir=self._worker.scratch, ignore_cleanup_errors=True) as folder:
            path = Path(folder, "variant.onnx")
            try:
                self._rebuild(variant, path)
                candidate = Candidate(self._worker, slot, path, variant, Boundary())
                candidate.load()
            except (ConversionError, Fault) as error:
                raise VariantError(brief(str(error))) from error
        return candidate

    def _variant(self, watched: list[Value], fed: Arrays) -> _Variant:
        """Convert and load a variant. The latest with cuts and the latest without are cached."""
        shapes = {value: array.shape for value, array in fed.items()}
        slot, key = "cut variant" if fed else "variant", (watched, shapes)
        if slot not in self._loaded or self._loaded[slot].key != key:
            self._loaded.pop(slot, None)
            graph = _copy(self.model.graph, watched, shapes)
            traits = find_traits(graph, self.rounding)
            by_original = {x: traits[y] for x, y in zip(watched, graph.outputs, strict=True)}
            self._loaded[slot] = _Variant(key, self.load(slot, graph), by_original)
        return self._loaded[slot]


def run_variant(candidate: Candidate, feed: Feed) -> list[Array]:
    try:
        return list(candidate.finish(candidate.start(feed)).values())
    except Fault as fault:
        raise VariantError(brief(str(fault))) from fault


def _cut_name(index: int) -> str:
    return f"tfconv/cut_{index}"


def _copy(source: Graph, outputs: Sequence[Value], cuts: Mapping[Value, tuple[int, ...]]) -> Graph:
    """Copy a source graph, with new inputs at `cuts`. Constants and subgraphs are shared."""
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
