"""The inputs that the user gives for verification."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfconv.config import Boundary
from tfconv.errors import UsageError
from tfconv.ir import Array, DType, Value
from tfconv.ir.graph import describe_shape
from tfconv.ir.tensor import strings
from tfconv.readers.names import quoted
from tfconv.verify.runtimes.source import without_bfloat16


def load_arrays(data: Path | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(data, Mapping):
        return dict(data)
    try:
        stored = np.load(data, allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return {"arr_0": stored}
        with stored:
            return dict(stored)
    except OSError as error:
        raise UsageError(f"cannot read {data}: {error.strerror or error}") from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UsageError(
            f"{data} is not an .npz file of plain arrays; write it with numpy.savez, "
            "and give strings the dtype str or bytes"
        ) from error


def user_feeds(
    arrays: Mapping[str, Any], inputs: Sequence[Value], boundary: Boundary
) -> list[dict[str, Array]]:
    """One feed, or one for each row where the model takes a batch of 1 and is given more."""
    feed = {x: _converted(_array_for(x, i, arrays, boundary), x) for i, x in enumerate(inputs)}
    batched = {x: len(array) for x, array in feed.items() if x.shape and array.ndim == x.rank}
    counts = {count for x, count in batched.items() if _first_size(x) == 1 and count > 1}
    if len(counts) > 1:
        raise UsageError(
            f"the verification data has inputs of {sorted(counts)} rows; give each the same number"
        )
    rows = counts.pop() if counts else 1
    split = [x for x, count in batched.items() if count == rows and _first_size(x) in (1, None)]
    feeds = [feed | {x: feed[x][row : row + 1] for x in split} for row in range(rows)]
    for value, array in feeds[0].items():
        _check_shape(array, value)
    return [{value.name: array for value, array in each.items()} for each in feeds]


def _first_size(value: Value) -> int | None:
    return value.shape[0] if value.shape and isinstance(value.shape[0], int) else None


def _array_for(value: Value, position: int, arrays: Mapping[str, Any], boundary: Boundary) -> Any:
    """An array goes by its input's name in either model, or by the position that savez gave it."""
    names = [value.name, boundary.input_names.get(value.name, value.name)]
    names += [*(name.removesuffix(":0") for name in names), f"arr_{position}"]
    key = next((name for name in names if name in arrays), None)
    if key is None:
        raise UsageError(
            f"the verification data has nothing for the input {value.name!r}; "
            f"it holds {quoted(arrays) or 'no arrays'}"
        )
    return arrays[key]


def _converted(data: Any, value: Value) -> Array:
    array = without_bfloat16(np.asarray(data))
    is_text = array.dtype.kind in "OSU"
    if is_text and value.dtype is DType.STRING:
        return strings(array.tolist())
    if not is_text and value.dtype is not DType.STRING and array.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            converted = without_bfloat16(array.astype(value.dtype.numpy))
        if value.dtype.is_float or np.array_equal(converted, array):
            return converted
    raise UsageError(
        f"the verification data for {value.name!r} is {array.dtype}, "
        f"and does not fit the input's {value.dtype}"
    )


def _check_shape(array: Array, value: Value) -> None:
    if value.shape is None:
        return
    pairs = zip(value.shape, array.shape, strict=False)
    if array.ndim != value.rank or any(isinstance(a, int) and a != b for a, b in pairs):
        raise UsageError(
            f"the verification data for {value.name!r} has the shape {list(array.shape)}, "
            f"and the source takes {describe_shape(value.shape)}"
        )
