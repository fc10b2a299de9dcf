"""The user's own file in its own runtime, addressed by the names and values of the source graph."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from tfconv.ir import Array, DType, Value
from tfconv.readers.model import SourceModel
from tfconv.verify.runtimes.worker import Worker

Feed: TypeAlias = dict[str, Array]
Key = TypeVar("Key")

SLOT = "source"


class End(NamedTuple):
    """A tensor of the file, and its dtype in the source graph."""

    tensor: str
    dtype: DType
    scale: float = 1
    mean: float = 0
    """A rewriter folds these into a normal draw, whose tensor in the file is a standard one."""


class Source(ABC):
    def __init__(self, model: SourceModel, worker: Worker) -> None:
        self.runtime = worker.runtime
        self._worker, self._original = worker, model.original
        named = zip(model.output_names, model.graph.outputs, strict=True)
        fetches = model.original.fetches
        self.output_values = {name: value for name, value in named if name in fetches}
        self.outputs = {n: End(fetches[n], value.dtype) for n, value in self.output_values.items()}

    @abstractmethod
    def run(self, feed: Feed, ends: Mapping[Key, End]) -> dict[Key, Array]:
        """One call, from the saved state. Raises `Rejection` if the runtime rejects the feed."""

    @abstractmethod
    def start_after(self, calls: Sequence[Feed]) -> None:
        """Have each run start from the state that these calls leave, not from the saved one."""

    def ends_of(self, values: Sequence[Value]) -> dict[Value, End]:
        """Those of `values` that the runtime can show, in their order."""
        results = [value for value in values if value.producer and not value.dtype.is_handle]
        results = [value for value in results if value.dtype is not DType.FLOAT8E4M3FN]
        known = self._inner_ends([value for value in results if not value.dtype.is_complex])
        known |= {value: self.outputs[name] for name, value in self.output_values.items()}
        return {value: known[value] for value in results if value in known}

    @abstractmethod
    def _inner_ends(self, values: Sequence[Value]) -> dict[Value, End]: ...

    def is_quantized(self, value: Value) -> bool:
        """Whether an input's elements are levels that stand for real numbers."""
        return False

    def own_dtype(self, value: Value) -> DType:
        """The dtype in which an input is drawn."""
        return DType.FLOAT32 if value.dtype is DType.BFLOAT16 else value.dtype

    def as_declared(self, feed: Feed) -> Feed:
        """A feed of the file's dtypes in those of the source graph."""
        return feed

    def quantization_step(self, end: End, expected: Array) -> float:
        """The gap between the values that a tensor computed in few bits can take, or else 0."""
        return 0

    def equally_good_runs(
        self, feed: Feed, ends: Mapping[Key, End]
    ) -> Iterator[tuple[float, dict[Key, Array]]]:
        """Other valid results of a quantized model, each with a factor for its difference."""
        return iter(())


def without_bfloat16(array: Array) -> Array:
    """numpy cannot compute in bfloat16, so outside the runtimes it is held as float32."""
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array
