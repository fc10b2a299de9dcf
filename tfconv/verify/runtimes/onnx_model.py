"""An ONNX model, as onnxruntime runs it."""

from __future__ import annotations

import ctypes
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfconv.ir import DType
from tfconv.text import valid_utf8
from tfconv.verify.outcome import CannotVerify, brief
from tfconv.verify.runtimes.batches import AmongOtherRows
from tfconv.verify.runtimes.upgrades import UPGRADE, upgrade_advice

if TYPE_CHECKING:
    import onnx

_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_SIGNS_OF_AN_OLD_RUNTIME = ("Unsupported model IR version", "is under development")
_NEWEST_IR_OF_OLD_OPSETS = 4
_BFLOAT16 = "tensor(bfloat16)"


class Interface(NamedTuple):
    inputs: list[str]
    outputs: list[str]
    takes_int64: set[str]


def warm_up() -> None:
    import_module("onnxruntime").disable_telemetry_events()  # Those of Windows's tracing.


class OnnxSession:
    def __init__(self, path: Path) -> None:
        import onnxruntime

        if valid_utf8(str(path)) != str(path):
            os.chdir(path.parent)
            path = Path(path.name)
        self._among_others: AmongOtherRows | None = None
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # The fused 8-bit kernels differ by processor: without VNNI, int8 weights saturate.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        model, providers = _runnable(path), ["CPUExecutionProvider"]
        try:
            self._session = onnxruntime.InferenceSession(model, options, providers)
        except Exception as error:
            if reason := _missing_support(path, str(error)):
                raise CannotVerify(reason) from error
            raise

    def interface(self) -> Interface:
        ends = self._session.get_inputs(), self._session.get_outputs()
        inputs, outputs = ([value.name for value in values] for values in ends)
        return Interface(inputs, outputs, {x.name for x in ends[0] if x.type == "tensor(int64)"})

    def surround_with_rows(self, axes: Mapping[str, int], rows: int) -> None:
        """From now on, run each feed as a part of a larger batch."""
        self._among_others = AmongOtherRows(self._run, axes, rows)

    def run(self, feed: Mapping[str, NDArray[Any]], fetches: Sequence[str]) -> list[NDArray[Any]]:
        return (self._among_others or self._run)(feed, fetches)

    def _run(self, feed: Mapping[str, NDArray[Any]], fetches: Sequence[str]) -> list[NDArray[Any]]:
        feed = {name: _recoded(array, bytes.decode) for name, array in feed.items()}
        ends = [*self._session.get_inputs(), *self._session.get_outputs()]
        if narrow := {value.name for value in ends if value.type == _BFLOAT16}:
            return self._run_with_bfloat16(feed, fetches, narrow)
        return [_recoded(np.asarray(x), str.encode) for x in self._session.run(fetches, feed)]

    def _run_with_bfloat16(
        self, feed: Mapping[str, NDArray[Any]], fetches: Sequence[str], narrow: set[str]
    ) -> list[NDArray[Any]]:
        """onnxruntime cannot pass bfloat16 to numpy, so its bits are passed."""
        from ml_dtypes import bfloat16
        from onnxruntime import OrtValue

        if any(array.dtype.kind == "O" for array in feed.values()):
            raise CannotVerify("onnxruntime cannot take strings and bfloat16 in one run")
        bits = {
            name: x.astype(bfloat16).view(np.uint16) for name, x in feed.items() if name in narrow
        }
        values = {
            name: OrtValue.ortvalue_from_numpy_with_onnx_type(bits[name], DType.BFLOAT16.value)
            if name in narrow
            else OrtValue.ortvalue_from_numpy(array)
            for name, array in feed.items()
        }
        results = []
        for value in self._session.run_with_ort_values(list(fetches), values):
            if value.data_type() == _BFLOAT16:
                data = ctypes.string_at(value.data_ptr(), 2 * math.prod(value.shape()))
                results.append(np.frombuffer(data, bfloat16).reshape(value.shape()).astype("f"))
            else:
                results.append(_recoded(value.numpy(), str.encode))
        return results


def _runnable(path: Path) -> str | bytes:
    """The path or bytes for onnxruntime. A model below opset 7 is lifted first."""
    with path.open("rb") as file:
        head = file.read(2)
    if head[:1] == b"\x08" and head[-1] > _NEWEST_IR_OF_OLD_OPSETS:
        return _openable(path)
    import onnx

    from tfconv.verify.runtimes.lifting import OLDEST_RUNNABLE_OPSET, default_opset, lift

    if default_opset(onnx.load(path, "protobuf", False)) >= OLDEST_RUNNABLE_OPSET:
        return _openable(path)
    return lift(onnx.load(path, "protobuf")).SerializeToString()


def _openable(path: Path) -> str | bytes:
    """The path, or the file's bytes if the path is not UTF-8.

    onnxruntime takes only UTF-8 paths. It finds a buffer's weights in the working directory.
    """
    return str(path) if valid_utf8(str(path)) == str(path) else path.read_bytes()


def _missing_support(path: Path, complaint: str) -> str:
    """Why a model that onnxruntime does not load may still be right."""
    import onnx

    if any(sign in complaint for sign in _SIGNS_OF_AN_OLD_RUNTIME):
        return f"the installed onnxruntime is too old for the model's opset; run: {UPGRADE}"
    if "NOT_IMPLEMENTED" in complaint and (advice := upgrade_advice()):
        return f"{brief(complaint)}; {advice}"
    for node in _nodes(onnx.load(path, "protobuf", False).graph):
        if node.domain not in _STANDARD_DOMAINS and node.op_type in complaint:
            return f"onnxruntime lacks the custom op {node.op_type!r} of {node.domain!r}"
    return ""


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)


def _recoded(array: NDArray[Any], recode: Any) -> NDArray[Any]:
    """TensorFlow's strings are bytes, and onnxruntime's are text."""
    if array.dtype.kind != "O":
        return array
    return np.array([recode(item) for item in array.flat], object).reshape(array.shape)
