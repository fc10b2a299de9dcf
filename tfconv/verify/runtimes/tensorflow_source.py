"""A SavedModel, a checkpoint or a GraphDef in TensorFlow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from tfconv.ir import Array, Value
from tfconv.readers.model import SourceModel
from tfconv.verify.runtimes.source import SLOT, End, Feed, Key, Source, without_bfloat16
from tfconv.verify.runtimes.tensorflow_model import TensorFlowModel
from tfconv.verify.runtimes.worker import Worker
from tfconv.verify.source_ops import is_draw


class TensorFlowSource(Source):
    def __init__(self, model: SourceModel, worker: Worker, op_libraries: Sequence[Path]) -> None:
        super().__init__(model, worker)
        self._dtypes = {value.name: value.dtype for value in model.graph.inputs}
        where = model.original.location
        if where.path:
            where = replace(where, path=where.path.absolute(), live=None)
        libraries = [Path(path).absolute() for path in op_libraries]
        worker.send(SLOT, TensorFlowModel, replace(model.original, location=where), libraries)

    def run(self, feed: Feed, ends: Mapping[Key, End]) -> dict[Key, Array]:
        fetches = [end.tensor for end in ends.values()]
        reply = self._worker.send(SLOT, "run", self._by_tensor(feed), fetches)
        results = zip(ends.items(), self._worker.wait(reply), strict=True)
        return {key: _scaled(without_bfloat16(array), end) for (key, end), array in results}

    def start_after(self, calls: Sequence[Feed]) -> None:
        self._worker.send(SLOT, "start_after", list(map(self._by_tensor, calls)))

    def _by_tensor(self, feed: Feed) -> Feed:
        tensors, dtypes = self._original.feeds, self._dtypes
        feed = {name: np.asarray(x, dtypes[name].numpy) for name, x in feed.items()}
        return {tensors[name]: x for name, x in {**feed, **self._original.fixed}.items()}

    def _inner_ends(self, values: Sequence[Value]) -> dict[Value, End]:
        ends: dict[Value, End] = {}
        questions: list[tuple[str, str, Mapping[str, object]]] = []
        for value in values:
            node = value.producer
            if node is None or node.subgraphs():
                continue  # The rewriters add and drop the results of loops and branches.
            tensor = f"{node.name}:{node.outputs.index(value)}"
            if is_draw(node):  # Whatever op a rewriter has made of it.
                affine = node.attrs.get("scale", 1), node.attrs.get("mean", 0)
                ends[value] = End(tensor, value.dtype, *affine)
                questions.append((tensor, "", {}))
            else:
                attrs = {k: v for k, v in node.attrs.items() if isinstance(v, int | str | list)}
                ends[value] = End(tensor, value.dtype)
                questions.append((tensor, node.op, attrs))
        answers = self._worker.wait(self._worker.send(SLOT, "can_show", questions))
        return dict(compress(ends.items(), answers))


def _scaled(array: Array, end: End) -> Array:
    is_plain = (end.scale, end.mean) == (1, 0)
    return array if is_plain else np.asarray(array * end.scale + end.mean, array.dtype)
