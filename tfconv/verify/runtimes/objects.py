"""Runs a SavedModel that only `tf.saved_model.load` restores. This imports TensorFlow."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfconv.ir import Array
from tfconv.readers.model import Original
from tfconv.verify.runtimes.exposing import ARGUMENT_PREFIX


class ObjectSession:
    """Runs a graph whose variables and tables are those that a loaded function captures.

    The SavedModel is in the working directory.
    """

    def __init__(
        self, original: Original, saved_model: bytes, op_libraries: Sequence[Path]
    ) -> None:
        import tensorflow as tf

        self._tf = tf
        for path in op_libraries:
            tf.load_op_library(str(path))
        self._root = tf.saved_model.load(".", list(original.tags))
        self._aliases: dict[str, str] = {}
        if original.concrete_function is None:
            function = self._root.signatures[original.signature]
            self._graph_def, arguments = _signature_call(saved_model, original)
        else:
            function = self._root.__call__.concrete_functions[original.concrete_function]
            self._graph_def = function.graph.as_graph_def()
            arguments = [tensor.name for tensor in function.inputs]
            self._aliases = {f"__call___{name.lower()}": name for name in arguments}
            self._aliases |= {f"__call__:{i}": y.name for i, y in enumerate(function.outputs)}
        self._captures = dict(zip(arguments[::-1], function.captured_inputs[::-1], strict=False))

    def run(self, feed: Mapping[str, Array], fetches: Sequence[str]) -> list[Array]:
        tf = self._tf

        def call() -> list[Any]:
            given = {name: tf.identity(x) for name, x in self._captures.items()}
            given |= {self._aliases.get(n.lower(), n): tf.constant(x) for n, x in feed.items()}
            wanted = [self._aliases.get(name, name) for name in fetches]
            return tf.graph_util.import_graph_def(self._graph_def, given, wanted)

        results = tf.compat.v1.wrap_function(call, [])()
        return [np.asarray(y.numpy(), object if y.dtype == tf.string else None) for y in results]

    def close(self) -> None:
        self._root = None


def _signature_call(saved_model: bytes, original: Original) -> tuple[Any, list[str]]:
    """The graph with only the signature's call and its arguments left, and those arguments."""
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    graph_def = SavedModel.FromString(saved_model).meta_graphs[0].graph_def
    nodes = {node.name: node for node in graph_def.node}
    call = nodes[re.split("[:/]", next(iter(original.fetches.values())))[0]]
    kept = [*(nodes[name] for name in dict.fromkeys(call.input)), call]
    pruned = type(graph_def)(node=kept, library=graph_def.library, versions=graph_def.versions)
    return pruned, [f"{name}:0" for name in call.input if not name.startswith(ARGUMENT_PREFIX)]
