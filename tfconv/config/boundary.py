"""The options on inputs and outputs, resolved against one source."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Boundary:
    """How the ONNX model's inputs and outputs differ from the source's. Keys are source names."""

    input_names: Mapping[str, str] = field(default_factory=dict)
    output_names: Mapping[str, str] = field(default_factory=dict)
    channels_first_inputs: frozenset[str] = frozenset()
    channels_first_outputs: frozenset[str] = frozenset()
    int64_inputs: frozenset[str] = frozenset()
    batch_axes: Mapping[str, int] = field(default_factory=dict)
    """The inputs that take any number of rows on an axis, whether or not the source does."""
