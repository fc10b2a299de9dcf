"""Opens a TensorFlow session in the quickest way that the installation offers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfconv.verify.outcome import CannotVerify
from tfconv.verify.runtimes import c_api

# A ConfigProto. Ops that the outputs do not need may have no kernel for the CPU. Optimizing costs
# more than our few runs would save, but constant folding stays: it changes how divisions round.
_CONFIG = bytes.fromhex(
    "3801"  # allow_soft_placement: true
    "521d"  # graph_options {
    "3001"  # place_pruned_graph: true
    "1a0b18ffffffffffffffffff01"  # optimizer_options { opt_level: L0 }
    "520ca20609636f6e7374666f6c64"  # rewrite_options { optimizers: "constfold" } }
)


class PythonSession:
    """A `CSession` for where TensorFlow's C library is not a file of its own, as on Windows."""

    def __init__(self, op_libraries: Sequence[Path]) -> None:
        import tensorflow

        self._tf = tf = tensorflow.compat.v1
        for path in op_libraries:
            tf.load_op_library(str(path))
        self._session = tf.Session(graph=tf.Graph(), config=tf.ConfigProto.FromString(_CONFIG))

    def load_saved_model(self, folder: Path, tags: Sequence[str]) -> None:
        with self._session.graph.as_default():
            self._tf.saved_model.load(self._session, list(tags), str(folder))

    def load_graph(self, graph_def: bytes) -> None:
        with self._session.graph.as_default():
            self._tf.import_graph_def(self._tf.GraphDef.FromString(graph_def), name="")

    def run(
        self, feed: Mapping[str, NDArray[Any]], fetches: Sequence[str], targets: Sequence[str] = ()
    ) -> list[NDArray[Any]]:
        results, _ = self._session.run([list(fetches), list(targets)], feed)
        return [np.asarray(x, object if isinstance(x, bytes) else None) for x in results]

    def close(self) -> None:
        self._session.close()


Session = c_api.CSession | PythonSession


def new_session(op_libraries: Sequence[Path] = ()) -> Session:
    if library := c_api.find_library():
        return c_api.CSession(library, _CONFIG, op_libraries)
    if find_spec("tensorflow") is None:
        raise CannotVerify("TensorFlow is not installed: pip install tensorflow")
    return PythonSession(op_libraries)
