"""TensorFlow's sessions through its stable C API, which loads far faster than its package."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Mapping, Sequence
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  It teaches numpy the name bfloat16.
import numpy as np
from numpy.typing import NDArray

_LIBRARY_FILES = ("libtensorflow_cc.so.2", "libtensorflow_cc.2.dylib")
_STRING_BYTES = 24  # The size of a TF_TString.

DTYPE_CODES = {
    **{"float32": 1, "float64": 2, "int32": 3, "uint8": 4, "int16": 5, "int8": 6, "object": 7},
    **{"complex64": 8, "int64": 9, "bool": 10, "uint16": 17, "complex128": 18, "float16": 19},
    **{"uint32": 22, "uint64": 23, "bfloat16": 14},
}
_QUANTIZED_DTYPES = {11: "int8", 12: "uint8", 13: "int32", 15: "int16", 16: "uint16"}
_DTYPES = {code: name for name, code in DTYPE_CODES.items()} | _QUANTIZED_DTYPES

# Each function's result, then its parameters: a pointer, an int, a size, a long, text or nothing.
_C_TYPES = {"p": c_void_p, "i": c_int, "z": c_size_t, "l": c_int64, "t": c_char_p, "-": None}
_SIGNATURES = """
    AllocateTensor:pipiz DeleteBuffer:-p DeleteGraph:-p DeleteSession:-pp DeleteStatus:-p
    DeleteTensor:-p Dim:lpi
    GetCode:ip GraphImportGraphDef:-pppp GraphOperationByName:ppt LoadLibrary:ptp
    LoadSessionFromSavedModel:ppptpippp Message:tp NewBufferFromString:ptz NewGraph:p
    NewImportGraphDefOptions:p NewSession:pppp NewSessionOptions:p NewStatus:p NumDims:ip
    SessionRun:-ppppippipipp SetConfig:-ptzp StringCopy:-ptz StringGetDataPointer:pp
    StringGetSize:zp StringInit:-p TensorData:pp TensorType:ip
"""


class _Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


class Library:
    """The C functions, without their `TF_`."""

    def __init__(self, path: Path) -> None:
        self._binary = ctypes.CDLL(str(path))
        for name, _, letters in (entry.partition(":") for entry in _SIGNATURES.split()):
            function = getattr(self, name)
            function.restype, *parameters = (_C_TYPES[letter] for letter in letters)
            function.argtypes = parameters

    def __getattr__(self, name: str) -> Any:
        return getattr(self._binary, f"TF_{name}")

    def checked(self, name: str, *arguments: Any) -> Any:
        """Call a function whose last parameter is a status."""
        status = self.NewStatus()
        result = getattr(self, name)(*arguments, status)
        code, message = self.GetCode(status), self.Message(status)
        self.DeleteStatus(status)
        if code:
            raise RuntimeError(message.decode(errors="replace"))
        return result


@cache
def find_library() -> Library | None:
    package = find_spec("tensorflow")
    folders = (package and package.submodule_search_locations) or ()
    paths = (Path(folder, name) for folder in folders for name in _LIBRARY_FILES)
    return next((Library(path) for path in paths if path.exists()), None)


class CSession:
    def __init__(self, library: Library, config: bytes, op_libraries: Sequence[Path]) -> None:
        self._tf = library
        self._graph, self._options = library.NewGraph(), library.NewSessionOptions()
        self._session = None
        library.checked("SetConfig", self._options, config, len(config))
        for path in op_libraries:
            library.checked("LoadLibrary", os.fsencode(path))

    def load_saved_model(self, folder: Path, tags: Sequence[str]) -> None:
        encoded = _array(c_char_p, [tag.encode() for tag in tags])
        source = os.fsencode(folder), encoded, len(tags)
        self._session = self._tf.checked(
            "LoadSessionFromSavedModel", self._options, None, *source, self._graph, None
        )

    def load_graph(self, graph_def: bytes) -> None:
        tf = self._tf
        buffer = tf.NewBufferFromString(graph_def, len(graph_def))
        tf.checked("GraphImportGraphDef", self._graph, buffer, tf.NewImportGraphDefOptions())
        tf.DeleteBuffer(buffer)
        self._session = tf.checked("NewSession", self._graph, self._options)

    def run(
        self, feed: Mapping[str, NDArray[Any]], fetches: Sequence[str], targets: Sequence[str] = ()
    ) -> list[NDArray[Any]]:
        fed, fetched = (_array(_Output, list(map(self._output, ends))) for ends in (feed, fetches))
        operations = _array(c_void_p, [self._output(name).operation for name in targets])
        tensors = _array(c_void_p, list(map(self._tensor, feed.values())))
        results = _array(c_void_p, [None] * len(fetches))
        ends = fed, tensors, len(feed), fetched, results, len(fetches), operations, len(targets)
        try:
            self._tf.checked("SessionRun", self._session, None, *ends, None)
            return list(map(self._numpy, results))
        finally:
            for tensor in filter(None, [*tensors, *results]):
                self._tf.DeleteTensor(tensor)

    def close(self) -> None:
        self._tf.checked("DeleteSession", self._session)
        self._tf.DeleteGraph(self._graph)

    def _output(self, tensor: str) -> _Output:
        name, _, port = tensor.partition(":")
        operation = self._tf.GraphOperationByName(self._graph, name.encode())
        if not operation:
            raise LookupError(f"the graph has no node {name!r}")
        return _Output(operation, int(port or 0))

    def _tensor(self, array: NDArray[Any]) -> int:
        tf, is_text = self._tf, array.dtype.kind == "O"
        size = array.size * _STRING_BYTES if is_text else array.nbytes
        dims = _array(c_int64, array.shape)
        tensor = tf.AllocateTensor(DTYPE_CODES[array.dtype.name], dims, array.ndim, size)
        start = tf.TensorData(tensor)
        if is_text:
            for index, text in enumerate(array.flat):
                tf.StringInit(start + index * _STRING_BYTES)
                tf.StringCopy(start + index * _STRING_BYTES, text, len(text))
        else:
            ctypes.memmove(start, array.tobytes(), size)
        return tensor

    def _numpy(self, tensor: int) -> NDArray[Any]:
        tf = self._tf
        shape = [tf.Dim(tensor, axis) for axis in range(tf.NumDims(tensor))]
        array = np.empty(shape, _DTYPES[tf.TensorType(tensor)])
        start = tf.TensorData(tensor)
        if array.dtype.kind != "O":
            ctypes.memmove(array.ctypes.data, start, array.nbytes)
            return array
        for index in range(array.size):
            text = start + index * _STRING_BYTES
            array.flat[index] = ctypes.string_at(
                tf.StringGetDataPointer(text), tf.StringGetSize(text)
            )
        return array


def _array(kind: Any, items: Sequence[Any]) -> Any:
    return (kind * len(items))(*items)
