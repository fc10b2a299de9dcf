"""The vocabulary files from which lookup tables are filled."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from tfconv.errors import ReadError
from tfconv.ir import Array, DType
from tfconv.readers.storage import read_file

_LINE_NUMBER, _WHOLE_LINE = -1, -2


def read_vocabulary(
    path: Path, attrs: dict[str, Any], key_dtype: DType, value_dtype: DType
) -> tuple[Array, Array]:
    """Keys and values, as InitializeTableFromTextFileV2 with `attrs` reads them."""
    data = read_file(path)
    if not data:
        raise ReadError(f"the vocabulary {path} is empty; copy or export the model again")
    lines = [line.removesuffix(b"\r") for line in data.removesuffix(b"\n").split(b"\n")]
    if (size := attrs["vocab_size"]) >= 0:
        if len(lines) < size:
            raise ReadError(f"{path} has {len(lines)} lines, but the model expects {size}")
        del lines[size:]
    if b"" in lines:
        raise ReadError(f"line {lines.index(b'') + 1} of {path} is empty, as TensorFlow forbids")
    try:
        return (
            _column(lines, attrs["key_index"], key_dtype, attrs),
            _column(lines, attrs["value_index"], value_dtype, attrs),
        )
    except (ValueError, IndexError, OverflowError) as error:
        raise ReadError(f"{path} lacks the {key_dtype} and {value_dtype} columns") from error


def _column(lines: list[bytes], index: int, dtype: DType, attrs: dict[str, Any]) -> Array:
    if index == _LINE_NUMBER:
        if not dtype.is_integer:
            raise ValueError("line numbers are integers")
        return np.arange(len(lines), dtype=dtype.numpy) + attrs["offset"]
    delimiter = attrs["delimiter"].encode(errors="surrogateescape")
    cells = lines if index == _WHOLE_LINE else [line.split(delimiter)[index] for line in lines]
    if dtype is DType.STRING:
        return np.array(cells, object)
    numbers = np.array(list(map(int if dtype.is_integer else float, cells)), dtype.numpy)
    # TensorFlow offsets the int32 numbers that it parses, but not the others.
    return numbers + attrs["offset"] if dtype is DType.INT32 else numbers
