"""What a conversion was asked to do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple


class InputSpec(NamedTuple):
    """An input as the user named it. In `shape`, -1 is any size."""

    name: str
    shape: tuple[int, ...] | None = None


@dataclass(frozen=True)
class ReadOptions:
    """Which part of the source to read, and how."""

    inputs: tuple[InputSpec, ...] | None = None
    outputs: tuple[str, ...] | None = None
    tags: tuple[str, ...] | None = None
    signature: str | None = None
    concrete_function: int | None = None
    input_signature: Any = None
    use_graph_names: bool = False
    use_default: tuple[str, ...] = ()
    ignore_default: tuple[str, ...] = ()
    expose_state: bool = False
    dequantize: bool = False
    allow_unsafe_keras: bool = False
    allow_outside_files: bool = False


@dataclass(frozen=True)
class VerifyOptions:
    """How to compare the result with the source. A tolerance of None follows from the dtype."""

    data: Path | Mapping[str, Any] | None = None
    rtol: float | None = None
    atol: float | None = None
    op_libraries: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Boundary:
    """How the ONNX model's inputs and outputs differ from the source's. Keys are source names."""

    input_names: Mapping[str, str] = field(default_factory=dict)
    output_names: Mapping[str, str] = field(default_factory=dict)
    channels_first_inputs: frozenset[str] = frozenset()
    channels_first_outputs: frozenset[str] = frozenset()
