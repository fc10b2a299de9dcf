"""Compares a quantized model layer by layer, each on LiteRT's own operands.

Rounding errors pile up through a quantized network, so its outputs can show only gross faults. One
layer on the same operands is within a step. The ONNX file itself is cut, so this works for another
tool's model too, and its tensors are paired with LiteRT's by their scales and their values.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfconv.ir import Array
from tfconv.verify.compare.distance import difference, distance, largest_gap
from tfconv.verify.compare.noise import QUANTIZATION_STEPS
from tfconv.verify.outcome import Divergence, brief
from tfconv.verify.runtimes.candidate import Candidate, Fault
from tfconv.verify.runtimes.host import Rejection
from tfconv.verify.runtimes.lite_layers import Layer
from tfconv.verify.runtimes.lite_source import LiteSource
from tfconv.verify.runtimes.source import Feed
from tfconv.verify.runtimes.tapping import TappedModel

_MOST_PAIRINGS = 3
_ELEMENTS_FOR_PAIRING = 1000
_HIGHEST_PERMUTED_RANK = 4
_ENOUGH_LEVELS = 16
_ROUNDED, _TRUNCATED = 0.2, 0.75
"""The largest mean error of a kernel that rounds to nearest, and of one that may truncate."""
_MANY = 0.1
_NEAR = 0.25
"""Twins are no further apart than this share of their own spread."""


class LayerCheck(NamedTuple):
    fault: Divergence | None = None
    outputs: Mapping[str, Array] = {}
    """What follows from LiteRT's last operands, if every layer up to them is right."""
    obstacle: str = ""


class _Twin(NamedTuple):
    tensor: str
    array: Array
    """LiteRT's values, as the ONNX tensor would hold them."""
    is_near: bool


class Layers:
    def __init__(self, source: LiteSource, candidate: Candidate, folder: Path) -> None:
        self._source, self._model = source, TappedModel(candidate, folder)
        self._by_scale: dict[float, list[str]] = defaultdict(list)
        for name, layer in source.layers.items():
            self._by_scale[layer.quantization.scales[0]].append(name)

    def check(self, feed: Feed) -> LayerCheck:
        try:
            return self._check(feed) if self._model.scales else LayerCheck()
        except (Fault, Rejection) as error:
            return LayerCheck(obstacle=f"it was not compared layer by layer: {brief(str(error))}")

    def _check(self, feed: Feed) -> LayerCheck:
        expected = {name: _unsigned(x) for name, x in self._source.activations(feed).items()}
        actual, results = self._model.run(feed, {})
        # Tensors that are much alike can be mixed up until the errors before them are gone.
        for _ in range(_MOST_PAIRINGS):
            twins = self._pair(actual, expected)
            fed = {name: twin.array for name, twin in twins.items() if twin.is_near}
            actual, results = self._model.run(feed, fed)
            pairs = [(twin, actual[name]) for name, twin in twins.items()]
            pairs += [
                (_Twin(end.tensor, expected[end.tensor], True), _unsigned(results[name]))
                for name, end in self._source.outputs.items()
                if end.tensor in expected and end.dtype.is_integer
            ]
            cuts = {twin.tensor for twin in twins.values() if twin.is_near}
            fault = self._first_fault(pairs, cuts, expected)
            if not fault:
                near = [(twin.array, array) for twin, array in pairs if twin.is_near]
                is_whole = all(largest_gap(*pair) <= QUANTIZATION_STEPS for pair in near)
                return LayerCheck(outputs=results if is_whole else {})
        return LayerCheck(fault)

    def _pair(self, actual: Mapping[str, Array], expected: Mapping[str, Array]) -> dict[str, _Twin]:
        twins = {}
        for name, array in actual.items():
            tensors = self._by_scale[self._model.scales[name]]
            fitting = {x: expected[x] for x in tensors if expected[x].size == array.size}
            if fitting and array.size and array.dtype.itemsize == 1:
                twins[name] = _nearest(array, fitting)
        return twins

    def _first_fault(
        self, pairs: Iterable[tuple[_Twin, Array]], cuts: set[str], expected: Mapping[str, Array]
    ) -> Divergence | None:
        arrays: dict[str, list[tuple[_Twin, Array]]] = defaultdict(list)
        for twin, actual in pairs:
            arrays[twin.tensor].append((twin, actual))
        roundings: dict[str, float] = {}  # Since the last cut.
        for name, layer in self._source.layers.items():
            before = max((0 if x in cuts else roundings[x] for x in layer.operands), default=0)
            roundings[name] = np.inf if layer.roundings is None else before + layer.roundings
            for twin, actual in arrays[name]:
                if fault := _layer_fault(layer, twin, actual, before, expected[name].shape):
                    shapes = tuple(expected[x].shape for x in layer.operands)
                    return Divergence(name, layer.op, shapes, fault)
        return None


def _layer_fault(
    layer: Layer, twin: _Twin, actual: Array, earlier_roundings: float, shape: tuple[int, ...]
) -> str:
    """How a layer's result differs by more than it can. `shape` is LiteRT's."""
    is_comparable = twin.is_near and actual.shape == twin.array.shape
    if layer.roundings is not None and earlier_roundings + layer.roundings <= 1:
        return _fault(twin, actual) or (
            _bias(actual, twin.array, _TRUNCATED) if is_comparable else ""
        )
    if layer.op == "QUANTIZE" and _is_far(twin, actual):
        return _fault(twin, actual)
    if layer.time_axis is None or earlier_roundings or actual.shape != shape:
        return ""
    ours, theirs = (x.take([0], layer.time_axis) for x in (actual, twin.array))
    allowed = np.full(ours.shape, QUANTIZATION_STEPS)
    return difference(ours, theirs, allowed) or _bias(ours, theirs, _ROUNDED)


def _bias(actual: Array, expected: Array, limit: float) -> str:
    """Describe an error that is always to one side, as from a wrong zero point or rounding mode."""
    if len(np.unique(expected)) < _ENOUGH_LEVELS:
        return ""
    is_unclipped = (expected > expected.min()) & (expected < expected.max())
    errors = np.subtract(actual, expected, dtype=float)[is_unclipped]
    is_biased = abs(errors.mean()) > limit + 1 / np.sqrt(errors.size)
    return f"is off by {errors.mean():.2g} steps on average" if is_biased else ""


def _is_far(twin: _Twin, actual: Array) -> bool:
    """Whether many elements are off by several steps. Ill-conditioned layers affect only a few."""
    if actual.shape != twin.array.shape:
        return True
    return bool(np.mean(distance(actual, twin.array) > QUANTIZATION_STEPS) > _MANY)


def _fault(twin: _Twin, actual: Array) -> str:
    """How `actual` differs from LiteRT's tensor. The same values in another layout pass."""
    expected, step = twin.array, np.ones(twin.array.shape)
    fault = difference(actual, expected, step)
    if twin.is_near or difference(np.sort(actual, None), np.sort(expected, None), step.ravel()):
        return fault
    return ""


def _nearest(actual: Array, candidates: Mapping[str, Array]) -> _Twin:
    places = np.random.default_rng(0).integers(actual.size, size=_ELEMENTS_FOR_PAIRING)
    ours = _unsigned(actual).flat[places].astype(int)
    options = [(name, view) for name, array in candidates.items() for view in _layouts(array)]
    gaps = [np.abs(view.flat[places] - ours).mean() for _, view in options]
    name, view = options[int(np.argmin(gaps))]
    theirs = view.flat[places]
    is_near = min(gaps) <= max(1, _NEAR * np.abs(theirs - theirs.mean()).mean())
    array = view.reshape(actual.shape)
    signed = actual.dtype == np.int8
    return _Twin(name, (array ^ np.uint8(128)).view(np.int8) if signed else array, bool(is_near))


def _layouts(array: Array) -> Iterator[Array]:
    array = array.squeeze()
    if array.ndim > _HIGHEST_PERMUTED_RANK:
        return iter([array, np.moveaxis(array, -1, 0), np.moveaxis(array, -1, 1)])
    return (array.transpose(order) for order in permutations(range(array.ndim)))


def _unsigned(array: Array) -> Array:
    """int8 values are shifted to uint8, as a converter may hold them."""
    return np.asarray(array.view(np.uint8) ^ np.uint8(128)) if array.dtype == np.int8 else array
