"""What each tensor of a subgraph holds, and the nodes that turn its integers to reals and back."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from tfconv.errors import ReadError
from tfconv.ir import Array, DType, Graph, Tensor, Value
from tfconv.readers.storage import DAMAGED
from tfconv.readers.tflite.quantization import Quantization
from tfconv.readers.tflite.tensors import TensorInfo


class Held(NamedTuple):
    value: Value
    quantization: Quantization | None = None
    """None if the value means what it says."""


class Scope:
    """One use of a subgraph. With `dequantize`, every quantized tensor is held as reals."""

    def __init__(self, graph: Graph, dequantize: bool) -> None:
        self.graph = graph
        self.dequantize = dequantize
        self.held: dict[TensorInfo, Held] = {}
        self._reals: dict[Held, Value] = {}

    def add(
        self, op: str, inputs: Iterable[Value], name: str, dtype: DType, /, **attrs: Any
    ) -> Value:
        return self.graph.add_node(op, inputs, attrs, [dtype], name).output

    def get(self, tensor: TensorInfo) -> Held:
        if tensor not in self.held:
            constant = tensor.constant()
            if constant is None:
                raise ReadError(f"the tensor {tensor.name!r} is never given a value: {DAMAGED}")
            self.held[tensor] = Held(Value.constant(constant, tensor.name), tensor.quantization)
        return self.held[tensor]

    def outer_dtype(self, tensor: TensorInfo) -> DType:
        return DType.FLOAT32 if self.dequantize and tensor.quantization else tensor.dtype

    def outer(self, tensor: TensorInfo) -> Value:
        """The tensor as an input or output of the graph."""
        return self.real(tensor) if self.dequantize else self.stored(tensor)

    def set_outer(self, tensor: TensorInfo, value: Value) -> None:
        self.held[tensor] = Held(value, None if self.dequantize else tensor.quantization)

    def stored(self, tensor: TensorInfo) -> Value:
        """The tensor as LiteRT holds it."""
        held = self.get(tensor)
        if tensor.quantization in (None, held.quantization):
            return held.value
        return self.quantized(self.real(tensor), tensor.quantization, tensor.name).value

    def unsigned(self, tensor: TensorInfo) -> Held:
        value, quantization = held = self.get(tensor)
        if self.dequantize or not quantization or quantization.unsigned() is quantization:
            return held
        if value.tensor:
            shifted = mapped(value, DType.UINT8, lambda array: array.view(np.uint8) ^ np.uint8(128))
            return Held(shifted, quantization.unsigned())
        return self.quantized(self.real(tensor), quantization.unsigned(), tensor.name)

    def real(self, tensor: TensorInfo) -> Value:
        return self.dequantized(self.get(tensor), tensor.name)

    def set_integers(self, tensor: TensorInfo, value: Value) -> None:
        """`value` has the tensor's own type, or is its unsigned form."""
        own = tensor.quantization
        is_shifted = value.dtype is not tensor.dtype
        self.held[tensor] = Held(value, own.unsigned() if own and is_shifted else own)

    def set_real(self, tensor: TensorInfo, value: Value, *, rounded: bool = False) -> None:
        """`rounded` says that the value is already one that the tensor can hold."""
        quantization = tensor.quantization
        if quantization and not self.dequantize:
            self.held[tensor] = self.quantized(value, quantization.unsigned(), tensor.name)
            return
        if quantization and quantization.is_per_tensor and not rounded:
            # Converters drop an activation that the range implies, so the range must stay.
            value = self.clipped(value, *quantization.real_range, tensor.name)
        self.held[tensor] = Held(value)

    def clipped(self, value: Value, low: float, high: float, name: str) -> Value:
        bounds = [Value.of(bound, value.dtype) for bound in (low, high)]
        return self.add("ClipByValue", [value, *bounds], name, value.dtype)

    def quantized(self, real: Value, quantization: Quantization, name: str) -> Held:
        value = self.add(
            "tflite.QUANTIZE", [real], name, quantization.dtype, **quantization.attributes
        )
        if quantization.bounds:
            value = self.clipped(value, *quantization.bounds, name)
        return Held(value, quantization)

    def dequantized(self, held: Held, name: str) -> Value:
        value, quantization = held
        if quantization is None:
            return value
        if held not in self._reals:
            # Runtimes fuse 8-bit weights and their int32 biases, and nothing wider.
            if value.tensor and (self.dequantize or value.dtype in (DType.INT16, DType.INT64)):
                self._reals[held] = mapped(value, DType.FLOAT32, quantization.real)
            else:
                attrs = quantization.attributes
                self._reals[held] = self.add(
                    "tflite.DEQUANTIZE", [value], name, DType.FLOAT32, **attrs
                )
        return self._reals[held]


def mapped(source: Value, dtype: DType, function: Callable[[Array], Array]) -> Value:
    """A constant that is computed from another when it is needed."""
    tensor = source.tensor
    assert tensor is not None
    lazy = Tensor(dtype, tensor.shape, lambda: np.asarray(function(tensor.load())))
    return Value.constant(lazy, source.name)
