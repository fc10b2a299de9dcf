"""A TFLite model, as LiteRT runs it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfconv.verify.outcome import CannotVerify

_USUAL_KERNELS = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
_SIGN_OF_NO_FLEX = "Select TensorFlow op(s)"
_NO_FLEX = "it has Flex ops, and neither LiteRT nor the installed TensorFlow has the Flex delegate"


def interpreter_module(has_flex_ops: bool = False) -> Any:
    """LiteRT has no Flex delegate, but the interpreter in older releases of TensorFlow has."""
    if find_spec("ai_edge_litert") and not has_flex_ops:
        return import_module("ai_edge_litert.interpreter")
    if find_spec("tensorflow"):
        return import_module("tensorflow.lite.python.interpreter")
    raise CannotVerify(
        _NO_FLEX if has_flex_ops else "LiteRT is not installed: pip install ai-edge-litert"
    )


class LiteModel:
    """Tensors go by their indices in `subgraph`, which is the signature's or else the first."""

    def __init__(
        self, content: bytes, signature: str | None, subgraph: int, has_flex_ops: bool
    ) -> None:
        self._content, self._signature, self._subgraph = content, signature, subgraph
        self._litert = interpreter_module(has_flex_ops)
        self._earlier: Sequence[Mapping[int, NDArray[Any]]] = ()

    def start_after(self, calls: Sequence[Mapping[int, NDArray[Any]]]) -> None:
        """Have each run start from the state that calls with these feeds leave."""
        self._earlier = calls

    def run(
        self,
        feed: Mapping[int, NDArray[Any]],
        fetches: Sequence[int],
        keep_all: bool,
        reference_kernels: bool,
    ) -> list[NDArray[Any]]:
        """Each run has a new interpreter, so all start from the same state."""
        kernels = "BUILTIN_REF" if reference_kernels else _USUAL_KERNELS
        interpreter = self._litert.Interpreter(
            model_content=self._content,
            experimental_op_resolver_type=self._litert.OpResolverType[kernels],
            experimental_preserve_all_tensors=keep_all,
        )
        try:
            self._call(interpreter, [*self._earlier, feed])
        except RuntimeError as error:
            if _SIGN_OF_NO_FLEX in str(error):
                raise CannotVerify(_NO_FLEX) from error
            raise
        results = (interpreter.get_tensor(index, self._subgraph) for index in fetches)
        return [np.asarray(x, object if x.dtype.kind == "S" else None) for x in results]

    def _call(self, interpreter: Any, feeds: Sequence[Mapping[int, NDArray[Any]]]) -> None:
        runner = self._subgraph and interpreter.get_signature_runner(self._signature)
        for feed in feeds:
            if runner:
                details = runner.get_input_details()
                runner(**{key: _filled(feed, detail) for key, detail in details.items()})
            else:
                _invoke(interpreter, feed)


def _invoke(interpreter: Any, feed: Mapping[int, NDArray[Any]]) -> None:
    arrays = {}
    for detail in interpreter.get_input_details():
        arrays[detail["index"]] = array = _filled(feed, detail)
        if array.shape != tuple(detail["shape"]):
            interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    for index, array in arrays.items():
        interpreter.set_tensor(index, array)
    interpreter.invoke()


def _filled(feed: Mapping[int, NDArray[Any]], detail: dict[str, Any]) -> NDArray[Any]:
    """The array for an input, or zeros if the chosen outputs do not need it."""
    index = detail["index"]
    return feed[index] if index in feed else np.zeros(detail["shape"], detail["dtype"])
