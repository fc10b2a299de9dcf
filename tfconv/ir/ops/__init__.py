"""One definition for each ONNX op: its traits, shape rule, folding kernel and value ranges."""

from tfconv.ir.ops import creation, elementwise, indexing, layers, reductions, reshaping
from tfconv.ir.ops.definition import Trait, definition, is_pure, ops_with

__all__ = [
    "Trait",
    "creation",
    "definition",
    "elementwise",
    "indexing",
    "is_pure",
    "layers",
    "ops_with",
    "reductions",
    "reshaping",
]
