"""Reads the shards, and turns quantized weights back into the numbers that they stand for."""

from __future__ import annotations

import math
import os
from io import BytesIO

import numpy as np

from tfconv.errors import ReadError
from tfconv.ir import Array
from tfconv.readers import limits
from tfconv.readers.folder import Folder
from tfconv.readers.names import quoted
from tfconv.readers.storage import File, read_file
from tfconv.readers.tfjs.description import Description, Group, Weight

_LENGTH_BYTES = 4


def read_weights(description: Description, allow_outside_files: bool) -> dict[str, Array]:
    """By name, without the state of an optimizer."""
    folder, groups = Folder(description.path, allow_outside_files), description.groups
    shards = [folder.file(shard) for group in groups for shard in group.shards]
    if missing := [shard for shard in shards if not os.path.exists(shard)]:
        more = f", and {len(missing) - 1} more" if missing[1:] else ""
        raise ReadError(f"the shard {missing[0]} is missing{more}; copy the whole model")
    expanded = sum(_size(weight, weight.dtype) for group in groups for weight in group.weights)
    limits.check_tfjs_weights(max(expanded, sum(File(shard).size for shard in shards)))
    arrays: dict[str, Array] = {}
    for group in groups:
        stream = BytesIO(b"".join(read_file(folder.file(shard)) for shard in group.shards))
        for weight in group.weights:
            array = _decode(weight, stream, group)
            if weight.is_optimizer_state:
                continue
            # The converter lists a constant again if the initializer has it too.
            first = arrays.setdefault(weight.name, array)
            if first is not array and not np.array_equal(first, array):
                raise ReadError(f"the model has two weights named {weight.name!r}; export it again")
        if stream.read(1):
            raise _misfit(group, "more bytes than its weights take")
    return arrays


def _size(weight: Weight, dtype: str) -> int:
    """A weight's size in bytes. For strings it is a lower bound."""
    width = _LENGTH_BYTES if dtype == "string" else np.dtype(dtype).itemsize
    return math.prod(weight.shape) * width


def _decode(weight: Weight, stream: BytesIO, group: Group) -> Array:
    def take(size: int) -> bytes:
        data = stream.read(size)
        if len(data) < size:
            raise _misfit(group, f"too few bytes for the weight {weight.name!r}")
        return data

    if weight.dtype == "string":
        count = math.prod(weight.shape)
        texts = [take(int.from_bytes(take(_LENGTH_BYTES), "little")) for _ in range(count)]
        return np.array(texts, object).reshape(weight.shape)
    array: Array = np.frombuffer(take(_size(weight, weight.stored_as)), weight.stored_as)
    if weight.affine:
        scale, minimum = weight.affine
        array = array * scale + minimum  # In float64, as JavaScript computes.
        array = np.floor(array + 0.5) if weight.dtype == "int32" else array
    return array.astype(weight.dtype, copy=False).reshape(weight.shape)


def _misfit(group: Group, what: str) -> ReadError:
    return ReadError(
        f"the model's shards ({quoted(group.shards)}) hold {what}: "
        "one is damaged, cut short or from another model; copy them again"
    )
