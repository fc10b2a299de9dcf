"""What a runtime accepts, beyond what ONNX allows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfconv.ir import DType

BUILT_IN = Path(__file__).parent / "profiles"
RUNTIMES = ("opencv", "openvino", "tract")
ALIASES = {"tensorrt": "tensorrt-10"}


@dataclass(frozen=True)
class OpEntry:
    """A profile's limits on one op. `dtypes` of None are all of the profile's."""

    dtypes: frozenset[DType] | None = None
    rules: Mapping[str, Any] = field(default_factory=dict)
    """The argument of each rule in `restrictions.RULES` that the op must meet."""


@dataclass(frozen=True)
class Profile:
    """docs/opsets-and-targets.md explains the fields. `dtypes` or `ops` of None are all."""

    name: str
    description: str = ""
    format: str = "onnx"
    opsets: range = range(1, 29)
    dtypes: frozenset[DType] | None = None
    edge_dtypes: frozenset[DType] = frozenset()
    narrows: Mapping[DType, DType] = field(default_factory=dict)
    runtime: str | None = None
    """The one of `RUNTIMES` in which verification also runs the model."""
    int8_weights: bool = False
    recurrent_guards: bool = True
    ops: frozenset[str] | None = None
    without: frozenset[str] = frozenset()
    limits: Mapping[str, OpEntry] = field(default_factory=dict)
    kernels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The ops behind each of the runtime's own names, where it has such names."""

    def lists(self, op: str) -> bool:
        return (self.ops is None or op in self.ops) and op not in self.without

    def restricts(self, op: str, rule: str) -> bool:
        return op in self.limits and rule in self.limits[op].rules

    def takes(self, dtype: DType, op: str | None = None) -> bool:
        """Whether a tensor may have `dtype`; with `op`, whether that op may work on it."""
        dtype = self.narrows.get(dtype, dtype)
        entry = self.limits.get(op or "")
        if entry and entry.dtypes is not None:
            return dtype in entry.dtypes
        return self.dtypes is None or dtype in self.dtypes or dtype in self.edge_dtypes


# The same as onnxruntime.yaml, so that a plain conversion need not import a YAML parser.
DEFAULT = Profile("onnxruntime", "ONNX Runtime on a CPU")


def built_in_profiles() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.yaml"))
