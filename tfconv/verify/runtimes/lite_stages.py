"""A TFLite model with MediaPipe's operators, run in stages: LiteRT between them, NumPy for them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfconv.ir import Array
from tfconv.readers.tflite.container import ModelFile
from tfconv.readers.tflite.flatbuffer import Table
from tfconv.readers.tflite.mediapipe import mediapipe_options
from tfconv.readers.tflite.tensors import tensors_of
from tfconv.verify.outcome import CannotVerify
from tfconv.verify.runtimes.lite_cuts import cut_model
from tfconv.verify.runtimes.lite_model import LiteModel
from tfconv.verify.runtimes.mediapipe_kernels import KERNELS


class Step(NamedTuple):
    """One of MediaPipe's operators. Tensors go by their indices."""

    op: str
    attrs: dict[str, Any]
    inputs: list[int]
    outputs: list[int]


def stages_of(
    file: ModelFile, subgraph: int, operators: Sequence[tuple[str, Table]]
) -> list[list[Step]]:
    """Group MediaPipe's operators. Each needs only those of earlier stages."""
    stages: list[list[Step]] = []
    depths: dict[int, int] = {}
    tensors = tensors_of(file, file.subgraphs[subgraph])
    for name, table in operators:
        inputs, outputs = list(table["inputs"]), list(table["outputs"])
        depth = max((depths.get(index, 0) for index in inputs), default=0)
        if name in KERNELS:
            attrs = mediapipe_options(file, table, tensors, name)
            stages += [[]] if depth == len(stages) else []
            stages[depth].append(Step(name, attrs, inputs, outputs))
        depths.update(dict.fromkeys(outputs, depth + (name in KERNELS)))
    return stages


class StagedModel:
    """It is used as a `LiteModel` is. Each stage feeds LiteRT the results of those before it."""

    def __init__(
        self,
        whole: tuple[bytes, str | None, int, bool],
        ends: tuple[list[int], list[int]],
        stages: list[list[Step]],
    ) -> None:
        (content, signature, subgraph, has_flex_ops), (fed, outputs) = whole, ends

        def part(results: list[int]) -> LiteModel:
            cut, _ = cut_model(content, subgraph, fed, [x for x in results if x not in fed])
            return LiteModel(cut, signature, subgraph, has_flex_ops)

        self._stages: list[tuple[LiteModel, list[int], list[Step]]] = []
        for steps in stages:
            operands = list(dict.fromkeys(index for step in steps for index in step.inputs))
            self._stages.append((part(operands), operands, steps))
            fed = list(dict.fromkeys([*fed, *(index for step in steps for index in step.outputs)]))
        # The last part computes the operands again, so that any tensor can be fetched from it.
        self._last = part([*outputs, *(x for _, operands, _ in self._stages for x in operands)])

    def start_after(self, calls: Sequence[Mapping[int, Array]]) -> None:
        if calls:
            raise CannotVerify("LiteRT cannot carry state across MediaPipe's operators")

    def run(
        self,
        feed: Mapping[int, Array],
        fetches: Sequence[int],
        keep_all: bool,
        reference_kernels: bool,
    ) -> list[Array]:
        known = dict(feed)

        def fetch(model: LiteModel, indices: Sequence[int], keep_all: bool) -> dict[int, Array]:
            needed = [index for index in indices if index not in known]
            results = model.run(known, needed, keep_all, reference_kernels) if needed else []
            return known | dict(zip(needed, results, strict=True))

        for model, operands, steps in self._stages:
            values = fetch(model, operands, False)
            for step in steps:
                results = KERNELS[step.op](step.attrs, *(values[index] for index in step.inputs))
                for index, result in zip(step.outputs, results, strict=True):
                    known.setdefault(index, np.ascontiguousarray(result, np.float32))
        values = fetch(self._last, fetches, keep_all)
        return [values[index] for index in fetches]
