"""What a conversion is asked for. This imports neither numpy nor onnx, so `--help` is quick."""

from tfconv.config.boundary import Boundary
from tfconv.config.names import InputSpec
from tfconv.config.options import Options

__all__ = ["Boundary", "InputSpec", "Options"]
