"""A subgraph's tensors: their names, types, quantization and stored values."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from tfconv.errors import ReadError
from tfconv.ir import Array, DType, Tensor
from tfconv.readers import limits
from tfconv.readers.storage import DAMAGED
from tfconv.readers.tflite.container import ModelFile, item
from tfconv.readers.tflite.flatbuffer import Span, Table
from tfconv.readers.tflite.quantization import Quantization
from tfconv.readers.tflite.sparsity import positions_of_stored_values

# ONNX has 4-bit types only from opset 21, so such tensors are widened as they are read.
_DTYPES = {**DType.__members__, "INT4": DType.INT8, "UINT4": DType.UINT8}
_FOUR_BIT_BOUNDS = {"INT4": (-8, 7), "UINT4": (0, 15)}
_QUANTIZABLE = (DType.INT8, DType.UINT8, DType.INT16, DType.INT32, DType.INT64)


class TensorInfo:
    """One entry of a subgraph's list of tensors."""

    __slots__ = ("_file", "_table", "dtype", "is_variable", "name", "quantization", "shape")

    def __init__(self, file: ModelFile, table: Table, name: str) -> None:
        self._file, self._table, self.name = file, table, name
        if table["type"] not in _DTYPES:
            raise self._error(f"has the type {table['type']}, which tfconv does not read")
        if table["external_buffer"]:
            raise self._error("is compressed or kept in another file, which tfconv does not read")
        self.dtype = _DTYPES[table["type"]]
        self.shape: tuple[int, ...] = table["shape"]
        if len(self.shape) > limits.RANK or len(table["shape_signature"]) > limits.RANK:
            raise self._error(f"has more than {limits.RANK} dims: {DAMAGED}")
        self.is_variable: bool = table["is_variable"]
        self.quantization = self._quantization(table["quantization"])

    @property
    def sizes(self) -> tuple[int, ...]:
        """The shape, with -1 for any size."""
        return tuple(max(size, -1) for size in self._table["shape_signature"] or self.shape)

    @property
    def has_rank(self) -> bool:
        """Old files write an unknown rank as they write a scalar's."""
        return bool(self.shape) or self.states_rank

    @property
    def bounds(self) -> tuple[int, int] | None:
        """The range of a 4-bit type. None for any other."""
        return _FOUR_BIT_BOUNDS.get(self._table["type"])

    @property
    def states_rank(self) -> bool:
        """Whether the `has_rank` field is set. Files from before that field never set it."""
        return bool(self._table["has_rank"])

    def constant(self) -> Tensor | None:
        span = self._file.buffer(self._table["buffer"])
        if not span.size and 0 not in self.shape and not self._table["sparsity"]:
            return None
        if self.dtype.is_handle or min(self.shape, default=0) < 0:
            raise self._error(f"cannot be a {self.dtype} constant of shape {list(self.shape)}")
        if self._table["sparsity"]:
            return self._densified(span)
        if math.prod(size or 1 for size in self.shape) >= 2**56:
            raise self._error(f"has the impossible shape {list(self.shape)}")
        load, shape = self._elements(span, math.prod(self.shape)), self.shape
        return Tensor(self.dtype, shape, lambda: load().reshape(shape))

    def zeros(self, dtype: DType) -> Tensor:
        size = math.prod(size or 1 for size in self.shape) * dtype.numpy.itemsize
        if min(self.shape, default=0) < 0 or size > limits.EXPANDED_CONSTANT_BYTES:
            raise self._error(
                f"expands to the shape {list(self.shape)}, "
                f"beyond the limit of {limits.EXPANDED_CONSTANT_BYTES} bytes"
            )
        return Tensor(dtype, self.shape, partial(np.zeros, self.shape, dtype.numpy))

    def _elements(self, span: Span, count: int) -> Callable[[], Array]:
        content, dtype = partial(self._file.storage.read, *span), self.dtype.numpy
        if self.dtype is DType.STRING:
            return self._strings(content(), count).copy
        is_packed = self.bounds is not None
        if span.size < ((count + 1) // 2 if is_packed else count * dtype.itemsize):
            raise self._error(f"has {span.size} bytes for the shape {list(self.shape)}: {DAMAGED}")
        if is_packed:
            return lambda: _unpacked_nibbles(content(), self.dtype)[:count]
        if self.dtype is DType.BOOL:
            return lambda: np.frombuffer(content(), np.uint8, count) != 0
        return lambda: np.frombuffer(content(), dtype, count)

    def _strings(self, data: memoryview, count: int) -> Array:
        """Stored as their count, the offsets between them, and their bytes."""
        header = np.frombuffer(data[: len(data) // 4 * 4], "<i4")[: count + 2]
        offsets = header[1:].tolist()
        if count and (len(offsets) <= count or sorted([0, *offsets, len(data)])[1:-1] != offsets):
            raise self._error(f"has strings that do not fit its bytes: {DAMAGED}")
        return np.array([bytes(data[start:end]) for start, end in pairwise(offsets)], object)

    def _densified(self, span: Span) -> Tensor:
        zeros = self.zeros(self.dtype)
        try:
            positions = positions_of_stored_values(self._file, self._table["sparsity"], self.shape)
        except (ValueError, IndexError) as error:
            raise self._error(f"has an invalid sparse index: {DAMAGED}") from error
        elements = self._elements(span, len(positions))

        def load() -> Array:
            dense = zeros.load()
            dense.flat[positions] = elements()
            return dense

        return Tensor(self.dtype, self.shape, load)

    def _quantization(self, table: Table | None) -> Quantization | None:
        if table is None or self.dtype not in _QUANTIZABLE:
            return None
        if table["details_type"]:
            raise self._error("is quantized by blocks or by a custom scheme, which is unsupported")
        scales, zero_points = table["scale"], table["zero_point"]
        if not any(scales):
            return None
        if len(zero_points) <= 1:
            zero_points = (zero_points or (0,)) * len(scales)
        # Old converters give a bias the axis of its filter.
        axis = table["quantized_dimension"] if len(scales) > 1 and len(self.shape) > 1 else 0
        if not (
            len(zero_points) == len(scales)
            and (len(scales) == 1 or (axis >= 0 and self.shape[axis : axis + 1] == (len(scales),)))
            and all(0 <= scale < math.inf for scale in scales)
            and self.dtype.lowest <= min(zero_points) <= max(zero_points) <= self.dtype.highest
        ):
            raise self._error(f"has invalid quantization parameters: {DAMAGED}")
        return Quantization(self.dtype, scales, zero_points, axis, self.bounds)

    def _error(self, complaint: str) -> ReadError:
        return ReadError(f"the tensor {self.name!r} {complaint}")


def tensors_of(file: ModelFile, subgraph: Table) -> list[TensorInfo]:
    """A tensor that has no name, or an earlier one's, is named after its index."""
    tensors: dict[str, TensorInfo] = {}
    for index, table in enumerate(subgraph["tensors"]):
        name = table["name"] or f"tensor_{index}"
        while name in tensors:
            name = f"{name}_{index}"
        tensors[name] = TensorInfo(file, table, name)
    return list(tensors.values())


def quantizations(path: Path, signature: str | None) -> dict[str, Quantization | None]:
    """Every tensor of the signature's subgraph by name, in the order of LiteRT's indices."""
    file = ModelFile(path)
    entry = file.signature(signature)
    subgraph = item(file.subgraphs, entry["subgraph_index"] if entry else 0, "subgraph")
    return {tensor.name: tensor.quantization for tensor in tensors_of(file, subgraph)}


def _unpacked_nibbles(data: memoryview, dtype: DType) -> Array:
    pairs = np.frombuffer(data, dtype.numpy)
    return np.stack([pairs << 4 >> 4, pairs >> 4], axis=1).ravel()
