"""TensorFlow's dtypes, shapes and constants as the IR's."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from tfconv.errors import ReadError
from tfconv.ir import Array, DType, Tensor
from tfconv.ir.tensor import LARGE
from tfconv.readers import limits
from tfconv.readers.storage import Storage
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.graphs.wire import read_varint

Sizes = tuple[int, ...]
"""A shape as TensorFlow writes it: -1 is any size."""

_DTYPES = {
    1: DType.FLOAT32,
    2: DType.FLOAT64,
    3: DType.INT32,
    4: DType.UINT8,
    5: DType.INT16,
    6: DType.INT8,
    7: DType.STRING,
    8: DType.COMPLEX64,
    9: DType.INT64,
    10: DType.BOOL,
    11: DType.INT8,  # qint8
    12: DType.UINT8,  # quint8
    13: DType.INT32,  # qint32
    14: DType.BFLOAT16,
    15: DType.INT16,  # qint16
    16: DType.UINT16,  # quint16
    17: DType.UINT16,
    18: DType.COMPLEX128,
    19: DType.FLOAT16,
    20: DType.RESOURCE,
    21: DType.VARIANT,
    22: DType.UINT32,
    23: DType.UINT64,
    25: DType.FLOAT8E4M3FN,
}
_REFERENCE_OFFSET = 100

# The field that lists a constant's elements, and the type of its items. The rest use `int_val`.
_LISTED_IN = {
    DType.FLOAT32: ("float_val", "float32"),
    DType.FLOAT64: ("double_val", "float64"),
    DType.FLOAT16: ("half_val", "uint16"),
    DType.BFLOAT16: ("half_val", "uint16"),
    DType.COMPLEX64: ("scomplex_val", "float32"),
    DType.COMPLEX128: ("dcomplex_val", "float64"),
    DType.INT64: ("int64_val", "int64"),
    DType.UINT32: ("uint32_val", "uint32"),
    DType.UINT64: ("uint64_val", "uint64"),
    DType.BOOL: ("bool_val", "bool"),
}


def code_of(dtype: DType) -> int:
    """TensorFlow's number for a dtype that is not quantized."""
    return next(c for c, own in _DTYPES.items() if own is dtype and c not in (11, 12, 13, 15, 16))


def dtype_from(code: int) -> DType:
    dtype = _DTYPES.get(code) or _DTYPES.get(code - _REFERENCE_OFFSET)
    if dtype is None:
        raise ReadError(f"TensorFlow's dtype number {code} is not one that tfconv reads")
    return dtype


def sizes_from(shape: Message) -> Sizes | None:
    return None if shape.unknown_rank else tuple([max(dim.size, -1) for dim in shape.dim])


def full_shape(shape: Message) -> Sizes:
    """The shape of a stored tensor."""
    sizes = sizes_from(shape)
    if sizes is None or -1 in sizes or len(sizes) > limits.RANK:
        raise ReadError("a stored tensor has no valid shape")
    if math.prod(size or 1 for size in sizes) >= 2**56:
        raise ReadError(f"a stored tensor has the impossible shape {list(sizes)}")
    return sizes


def tensor_from(proto: Message, storage: Storage) -> Tensor:
    dtype, shape = dtype_from(proto.dtype), full_shape(proto.tensor_shape)
    size = math.prod(shape)
    if dtype.is_handle:
        raise ReadError(f"a constant of dtype {dtype} has no ONNX form")
    if len(proto.file_range) == 2:
        content, length = partial(storage.read, *proto.file_range), proto.file_range[1]
    elif data := proto.tensor_content:
        content, length = partial(memoryview, data), len(data)
    else:
        return _repeated(_listed_elements(proto, dtype), dtype, shape)
    if dtype is DType.STRING:
        return Tensor.of(split_strings(content(), size).reshape(shape))
    if length != size * dtype.numpy.itemsize:
        raise ReadError(f"a {dtype} constant of shape {list(shape)} holds {length} bytes")
    return Tensor(dtype, shape, lambda: np.frombuffer(content(), dtype.numpy).reshape(shape))


def split_strings(data: memoryview, count: int, gap: int = 0) -> Array:
    """Strings stored as their lengths, then `gap` other bytes, then their bytes."""
    position, lengths = 0, []
    for _ in range(count):
        length, position = read_varint(data, position)
        lengths.append(length)
    position += gap
    if position + sum(lengths) != len(data):
        raise ReadError("the lengths of a tensor's strings do not fit its bytes")
    strings = np.empty(count, object)
    for index, length in enumerate(lengths):
        strings[index] = bytes(data[position : position + length])
        position += length
    return strings


def _listed_elements(proto: Message, dtype: DType) -> Array:
    if dtype is DType.STRING:
        return np.array(proto.string_val[:], object)
    if dtype is DType.FLOAT8E4M3FN:
        raise ReadError("a float8 constant that lists its elements is not one that tfconv reads")
    field, item_type = _LISTED_IN.get(dtype, ("int_val", dtype.numpy))
    listed_type = "int32" if field in ("int_val", "half_val") else item_type
    items = np.fromiter(getattr(proto, field), listed_type).astype(item_type, copy=False)
    if dtype.is_complex and len(items) % 2:
        raise ReadError("a complex constant lacks an imaginary part")
    return items.view(dtype.numpy)


def _repeated(elements: Array, dtype: DType, shape: Sizes) -> Tensor:
    """The last element listed stands for all that follow it; with none, they are zeros."""
    size = math.prod(shape)
    if len(elements) >= size:
        return Tensor.of(elements[:size].reshape(shape))
    if size * dtype.numpy.itemsize > limits.EXPANDED_CONSTANT_BYTES:
        raise ReadError(
            f"a constant expands to the shape {list(shape)}, "
            f"beyond the limit of {limits.EXPANDED_CONSTANT_BYTES} bytes"
        )
    zero = dtype.blank

    def expand() -> Array:
        array = np.empty(size, dtype.numpy)
        array[: len(elements)] = elements
        array[len(elements) :] = elements[-1] if len(elements) else zero
        return array.reshape(shape)

    return Tensor(dtype, shape, expand) if size > LARGE else Tensor.of(expand())
