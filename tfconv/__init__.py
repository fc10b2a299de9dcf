"""Convert TensorFlow models to ONNX, and check the result. `__all__` is the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tfconv.errors import (
    ConversionError,
    InternalError,
    MismatchError,
    NotVerifiedError,
    Problem,
    ReadError,
    Unsupported,
    UnsupportedModelError,
    UsageError,
    WriteError,
)
from tfconv.version import __version__

if TYPE_CHECKING:
    from tfconv.coverage import Report, report_coverage
    from tfconv.ir import Builder, DType, Value
    from tfconv.pipeline.result import Conversion
    from tfconv.pipeline.run import convert_graph
    from tfconv.verify.outcome import Verification

__all__ = [
    "Builder",
    "Conversion",
    "ConversionError",
    "DType",
    "InternalError",
    "MismatchError",
    "NotVerifiedError",
    "Problem",
    "ReadError",
    "Report",
    "Unsupported",
    "UnsupportedModelError",
    "UsageError",
    "Value",
    "Verification",
    "WriteError",
    "__version__",
    "convert_graph",
    "report_coverage",
]

# These need numpy and onnx, which `--help` and a usage error should not wait for.
_HOMES = {
    "Builder": "ir",
    "Conversion": "pipeline.result",
    "DType": "ir",
    "Report": "coverage",
    "Value": "ir",
    "Verification": "verify.outcome",
    "convert_graph": "pipeline.run",
    "report_coverage": "coverage",
}


def __getattr__(name: str) -> Any:
    if name == "convert":  # As in `tf2onnx.convert.from_keras` after `import tf2onnx`.
        return import_module("tfconv.convert")
    if name not in _HOMES:
        raise AttributeError(f"module 'tfconv' has no attribute {name!r}")
    return getattr(import_module(f"tfconv.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
