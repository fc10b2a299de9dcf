"""An ONNX model, as OpenVINO, OpenCV or tract runs it. Each lives in a `Worker` of its own."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import onnx

from tfconv.ir import Array
from tfconv.verify.runtimes.batches import AmongOtherRows
from tfconv.verify.runtimes.onnx_model import Interface


class OtherSession:
    """Takes the calls of an `OnnxSession`. Names come from the file, since runtimes change them."""

    title: ClassVar[str]
    module: ClassVar[str]
    package: ClassVar[str]

    def __init__(self, path: Path) -> None:
        graph = onnx.load(path, "protobuf", load_external_data=False).graph
        stored = {tensor.name for tensor in graph.initializer}
        self._inputs = {x.name: x.type.tensor_type for x in graph.input if x.name not in stored}
        self._outputs = {y.name: y.type.tensor_type for y in graph.output}
        self._among_others: AmongOtherRows | None = None
        self._load(self.imported(), str(path))

    @classmethod
    def is_installed(cls) -> bool:
        return find_spec(cls.module) is not None

    @classmethod
    def imported(cls) -> Any:
        return import_module(cls.module)

    @classmethod
    def version(cls) -> str:
        return str(cls.imported().__version__).partition("-")[0]

    def interface(self) -> Interface:
        wide = {name for name, x in self._inputs.items() if x.elem_type == onnx.TensorProto.INT64}
        return Interface([*self._inputs], [*self._outputs], wide)

    def surround_with_rows(self, axes: Mapping[str, int], rows: int) -> None:
        self._among_others = AmongOtherRows(self._run, axes, rows)

    def run(self, feed: Mapping[str, Array], fetches: Sequence[str]) -> list[Array]:
        return (self._among_others or self._run)(feed, fetches)

    def _load(self, runtime: Any, path: str) -> None:
        raise NotImplementedError

    def _run(self, feed: Mapping[str, Array], fetches: Sequence[str]) -> list[Array]:
        raise NotImplementedError


class OpenVinoSession(OtherSession):
    title, module, package = "OpenVINO", "openvino", "openvino"

    @classmethod
    def imported(cls) -> Any:
        # Its converter sends usage data as it is imported. The runtime works without either.
        for unwanted in ("openvino.tools.ovc", "openvino_telemetry"):
            sys.modules.setdefault(unwanted, None)  # type: ignore[arg-type]
        return super().imported()

    def _load(self, runtime: Any, path: str) -> None:
        core = runtime.Core()
        # By default it computes in bfloat16 on processors that have it.
        settings = {"INFERENCE_PRECISION_HINT": "f32"}
        self._model = core.compile_model(core.read_model(path), "CPU", settings)

    def _run(self, feed: Mapping[str, Array], fetches: Sequence[str]) -> list[Array]:
        used = {name for port in self._model.inputs for name in port.get_names()}
        texts = {name: _recoded(x, "decode", str) for name, x in feed.items() if name in used}
        results, order = self._model(texts), [*self._outputs]
        return [_recoded(results[order.index(name)], "encode", object) for name in fetches]


class OpenCvSession(OtherSession):
    title, module, package = "OpenCV", "cv2", "opencv-python-headless"

    def _load(self, runtime: Any, path: str) -> None:
        self._matrix, self._net = runtime.Mat, runtime.dnn.readNetFromONNX(path)

    def _run(self, feed: Mapping[str, Array], fetches: Sequence[str]) -> list[Array]:
        for name, array in feed.items():
            self._net.setInput(self._matrix(array, wrap_channels=False), name)
        results = zip(fetches, self._net.forward(list(fetches)), strict=True)
        return [_as_declared(np.array(result), self._outputs[name]) for name, result in results]


class TractSession(OtherSession):
    title, module, package = "tract", "tract", "tract"

    @classmethod
    def version(cls) -> str:
        return str(cls.imported().version())

    def _load(self, runtime: Any, path: str) -> None:
        self._read: Callable[[], Any] = lambda: runtime.onnx().load(path)
        self._read()
        self._plan: tuple[list[str], Any] = [], None

    def _run(self, feed: Mapping[str, Array], fetches: Sequence[str]) -> list[Array]:
        """It is told the shapes of the inputs, and plans for those."""
        arrays = [feed[name] for name in self._inputs]
        facts = [",".join([*map(str, x.shape), _tract_type(x.dtype)]) for x in arrays]
        if self._plan[1] is None or self._plan[0] != facts:
            model = self._read()
            for index, fact in enumerate(facts):
                model.set_input_fact(index, fact)
            for index in range(len(self._outputs)):
                model.set_output_fact(index, None)
            self._plan = facts, model.into_model().into_runnable()
        results = dict(zip(self._outputs, self._plan[1].run(arrays), strict=True))
        return [np.array(results[name].to_numpy()) for name in fetches]


SESSIONS: dict[str, type[OtherSession]] = {
    "opencv": OpenCvSession,
    "openvino": OpenVinoSession,
    "tract": TractSession,
}


def _tract_type(dtype: np.dtype[Any]) -> str:
    return {"b": "bool", "O": "string"}.get(dtype.kind, f"{dtype.kind}{8 * dtype.itemsize}")


def _recoded(array: Array, method: str, dtype: type) -> Array:
    """TensorFlow's strings are bytes, and OpenVINO's are text."""
    if array.dtype.kind not in "OU":
        return np.array(array)
    return np.array([getattr(item, method)() for item in array.flat], dtype).reshape(array.shape)


def _as_declared(array: Array, declared: onnx.TypeProto.Tensor) -> Array:
    """OpenCV's matrices keep neither every dtype nor every axis of size 1."""
    if declared.elem_type:
        array = array.astype(onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type))
    sizes = [dim.dim_value if dim.HasField("dim_value") else -1 for dim in declared.shape.dim]
    if not declared.HasField("shape") or len(sizes) == array.ndim or sizes.count(-1) > 1:
        return array
    rest = array.size // max(abs(math.prod(sizes)), 1)
    shape = [rest if size == -1 else size for size in sizes]
    is_same = [size for size in shape if size != 1] == [size for size in array.shape if size != 1]
    return array.reshape(shape) if is_same else array
