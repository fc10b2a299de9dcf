"""A TFLite or Circle file in LiteRT, and the noise that its quantization brings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from tfconv.ir import Array, DType, Value
from tfconv.readers.model import SourceModel
from tfconv.readers.tflite.circle import as_tflite
from tfconv.readers.tflite.container import DETECTION, FLEX_PREFIX, ModelFile
from tfconv.readers.tflite.quantization import Quantization
from tfconv.readers.tflite.tensors import quantizations, tensors_of
from tfconv.verify.magnitudes import magnitude
from tfconv.verify.outcome import CannotVerify
from tfconv.verify.runtimes.host import Rejection
from tfconv.verify.runtimes.lite_cuts import cut_model
from tfconv.verify.runtimes.lite_layers import find_layers
from tfconv.verify.runtimes.lite_model import LiteModel
from tfconv.verify.runtimes.lite_stages import StagedModel, stages_of
from tfconv.verify.runtimes.source import SLOT, End, Feed, Key, Source
from tfconv.verify.runtimes.worker import Worker

_NUDGES = 12
_LEVELS = 255
_INTEGER_LSTMS = ("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
_CELL_STATE = slice(19, 20)
_FINEST_CELL_SCALE = 2**-15
_CONVERSIONS = ("tflite.QUANTIZE", "tflite.DEQUANTIZE")


class LiteSource(Source):
    def __init__(self, model: SourceModel, worker: Worker) -> None:
        super().__init__(model, worker)
        path, key = model.original.location.path, model.original.signature
        assert path
        content = as_tflite(path)
        if content is None:
            raise CannotVerify("it has an operator of Circle's own, which LiteRT cannot run")
        file = ModelFile(path)
        signature = file.signature(key)
        subgraph = signature["subgraph_index"] if signature else 0
        self._graph = file.subgraphs[subgraph]
        self._operators = [(file.operator_name(op), op) for op in self._graph["operators"]]
        self._quantizations = quantizations(path, key)
        tensors = (tensor for graph in file.subgraphs for tensor in tensors_of(file, graph))
        self._is_quantized = any(tensor.quantization for tensor in tensors)
        self._indices = {name: index for index, name in enumerate(self._quantizations)}
        self._inputs = {value.name: value for value in model.graph.inputs}
        fed = [self._indices[tensor] for tensor in model.original.feeds.values()]
        if not set(fed) <= set(self._graph["inputs"]):
            fetched = [self._indices[tensor] for tensor in model.original.fetches.values()]
            content, kept = cut_model(content, subgraph, fed, fetched)
            self._graph = {"inputs": fed, "outputs": fetched}
            self._operators = [self._operators[place] for place in kept]
        names = (file.operator_name(op) for graph in file.subgraphs for op in graph["operators"])
        has_flex_ops = any(name.startswith(FLEX_PREFIX) for name in names)
        self._require_sound_kernels()
        self.layers = find_layers(self._graph, self._operators, self._quantizations)
        whole = content, key, subgraph, has_flex_ops
        if stages := stages_of(file, subgraph, self._operators):
            ends = list(self._graph["inputs"]), list(self._graph["outputs"])
            worker.send(SLOT, StagedModel, whole, ends, stages)
        else:
            worker.send(SLOT, LiteModel, *whole)

    def run(self, feed: Feed, ends: Mapping[Key, End]) -> dict[Key, Array]:
        return self._run(self._as_stored(feed), ends)

    def start_after(self, calls: Sequence[Feed]) -> None:
        feeds = [self._by_index(self._as_stored(call)) for call in calls]
        self._worker.send(SLOT, "start_after", feeds)

    def is_quantized(self, value: Value) -> bool:
        return self._quantization_of_input(value.name) is not None

    def own_dtype(self, value: Value) -> DType:
        quantization = self._quantization_of_input(value.name)
        return quantization.dtype if quantization else value.dtype

    def as_declared(self, feed: Feed) -> Feed:
        return {
            name: _restated(array, self._quantization_of_input(name), self._inputs[name].dtype)
            for name, array in feed.items()
        }

    def quantization_step(self, end: End, expected: Array) -> float:
        if not self._is_quantized:
            return 0
        quantization, index = self._quantizations[end.tensor], self._indices[end.tensor]
        if not end.dtype.is_float:
            return 1 if quantization else 0
        for name, operator in self._operators:
            if name == "DEQUANTIZE" and index in operator["outputs"]:
                quantization = list(self._quantizations.values())[operator["inputs"][0]]
        return max(quantization.scales) if quantization else magnitude(expected) / _LEVELS

    def equally_good_runs(
        self, feed: Feed, ends: Mapping[Key, End]
    ) -> Iterator[tuple[float, dict[Key, Array]]]:
        stored = self._as_stored(feed)
        with suppress(Rejection):  # Some operators have no reference kernel.
            yield 3, self._run(stored, ends, reference_kernels=True)
        rng = np.random.default_rng(0)
        for _ in range(_NUDGES):
            nudged = {name: self._nudged(name, array, rng) for name, array in stored.items()}
            yield 2, self._run(nudged, ends)

    def activations(self, feed: Feed) -> dict[str, Array]:
        """Every 8-bit tensor that the model is given or computes, as LiteRT holds it."""
        ends = {name: End(name, layer.quantization.dtype) for name, layer in self.layers.items()}
        return self.run(feed, ends)

    def _require_sound_kernels(self) -> None:
        """Give up on a model that LiteRT itself computes wrongly.

        LiteRT's integer LSTM skips the tanh of a cell state that has no integer bit.
        """
        tensors = list(self._quantizations.items())
        for name, operator in self._operators:
            for index in operator["inputs"][_CELL_STATE] if name in _INTEGER_LSTMS else ():
                state, quantization = tensors[index]
                if quantization and quantization.scales[0] < _FINEST_CELL_SCALE:
                    raise CannotVerify(
                        f"LiteRT itself computes the LSTM with the cell state {state!r} wrongly, "
                        "since its scale is below 2^-15; calibrate the model on wider data"
                    )

    def _inner_ends(self, values: Sequence[Value]) -> dict[Value, End]:
        """The values that are tensors of the file: the result of each operator's last node."""
        return {
            value: End(node.name, value.dtype)
            for value in values
            if (node := value.producer) and node.name in self._indices and value is node.output
            if node.op in _CONVERSIONS or all(user.name != node.name for user in value.users)
        }

    def _run(
        self, stored: Feed, ends: Mapping[Key, End], reference_kernels: bool = False
    ) -> dict[Key, Array]:
        feed = self._by_index(stored)
        detections = [op["outputs"] for name, op in self._operators if name == DETECTION]
        wanted = [self._indices[end.tensor] for end in ends.values()]
        wanted += [index for outputs in detections for index in outputs]
        keep_all = not set(wanted) <= set(self._graph["outputs"])
        reply = self._worker.send(SLOT, "run", feed, wanted, keep_all, reference_kernels)
        results = dict(zip(wanted, self._worker.wait(reply), strict=True))
        for *tables, count in detections:
            for index in tables:
                results[index][:, int(results[count].item()) :] = 0  # LiteRT leaves these unset.
        return {
            key: _restated(results[self._indices[tensor]], self._quantizations[tensor], dtype)
            for key, (tensor, dtype, *_) in ends.items()
        }

    def _by_index(self, feed: Feed) -> dict[int, Array]:
        feed = feed | self._as_stored(dict(self._original.fixed))
        return {self._indices[self._original.feeds[name]]: x for name, x in feed.items()}

    def _quantization_of_input(self, name: str) -> Quantization | None:
        return self._quantizations[self._original.feeds[name]]

    def _as_stored(self, feed: Feed) -> Feed:
        stored = dict(feed)
        for name, array in feed.items():
            if (q := self._quantization_of_input(name)) and array.dtype.kind == "f":
                stored[name] = _saturated(np.rint(array / q.scales[0]) + q.zero_points[0], q.dtype)
        return stored

    def _nudged(self, name: str, array: Array, rng: np.random.Generator) -> Array:
        """The input with about the error that rounding it to 8 bits brings."""
        if quantization := self._quantization_of_input(name):
            steps = rng.choice([-1, 0, 1], array.shape, p=[1 / 24, 11 / 12, 1 / 24])
            return _saturated(array + steps, quantization.dtype)
        if array.dtype.kind != "f":
            return array
        noise = rng.uniform(-1, 1, array.shape) * magnitude(array) / _LEVELS
        return np.asarray(array + noise, array.dtype)


def _restated(stored: Array, quantization: Quantization | None, dtype: DType) -> Array:
    """Convert LiteRT's array to the source graph's form: as stored, as reals, or in uint8."""
    if quantization is None or dtype is quantization.dtype:
        return stored
    return quantization.real(stored) if dtype.is_float else stored.view(np.uint8) ^ np.uint8(128)


def _saturated(numbers: Array, dtype: DType) -> Array:
    return np.asarray(np.clip(numbers, dtype.lowest, dtype.highest), dtype.numpy)
