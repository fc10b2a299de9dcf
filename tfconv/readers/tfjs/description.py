"""A model's JSON file: its topology, its signature and the manifest of its weights."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tfconv.errors import ReadError
from tfconv.readers import limits
from tfconv.readers.storage import DAMAGED, read_file

_STORED_AS = {
    "float32": ("float32", "float16", "uint8", "uint16"),
    "int32": ("int32", "uint8", "uint16"),
    "bool": ("bool",),
    "complex64": ("complex64",),
    "string": ("string",),
}


class Weight(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: str
    stored_as: str
    affine: tuple[float, float] | None
    """The scale and the minimum, if it is quantized to integers."""
    is_optimizer_state: bool


class Group(NamedTuple):
    """The weights lie one after another in the joined shards."""

    shards: list[str]
    weights: list[Weight]


class Description:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            fields = json.loads(read_file(path))
        except (ValueError, RecursionError) as error:
            raise ReadError(f"{path} is not valid JSON ({error}): {DAMAGED}") from error
        with self.interpreting():
            self.topology: dict[str, Any] = {**fields["modelTopology"]}
            self.groups = [_group(**group) for group in fields.get("weightsManifest") or ()]
            metadata = fields.get("userDefinedMetadata") or {}
            self.signature = {**(metadata.get("signature") or fields.get("signature") or {})}
            self.initializer = {**(fields.get("modelInitializer") or {})}
            self.initializer_signature = {**(fields.get("initializerSignature") or {})}

    @contextmanager
    def interpreting(self) -> Iterator[None]:
        """Report a field that is missing or of the wrong type as a fault of the file."""
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
            raise ReadError(
                f"{self.path} is not a valid TensorFlow.js model: {cause}; export it again"
            ) from error


def _group(**fields: Any) -> Group:
    shards = fields["paths"]
    if not isinstance(shards, list) or not all(isinstance(shard, str) for shard in shards):
        raise TypeError("the paths of its shards are not a list of names")
    return Group(shards, list(map(_weight, fields["weights"])))


def _weight(entry: dict[str, Any]) -> Weight:
    name, dtype = str(entry["name"]), entry["dtype"]
    sizes = entry["shape"]
    quantization = entry.get("quantization") or {"dtype": dtype}
    stored_as = quantization["dtype"]
    if stored_as not in _STORED_AS.get(dtype, ()):
        raise ValueError(f"the weight {name!r} is {dtype!r} stored as {stored_as!r}")
    is_whole = all(isinstance(size, int | float) and size >= 0 and size % 1 == 0 for size in sizes)
    if not is_whole or len(sizes) > limits.RANK:
        raise ValueError(f"the weight {name!r} has the impossible shape {sizes}")
    shape = tuple(map(int, sizes))
    is_affine = stored_as.startswith("uint")
    affine = (float(quantization["scale"]), float(quantization["min"])) if is_affine else None
    return Weight(name, shape, dtype, stored_as, affine, entry.get("group") == "optimizer")
