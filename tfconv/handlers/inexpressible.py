"""The refusal of an op that has no handler."""

from __future__ import annotations

from tfconv.errors import Unsupported
from tfconv.handlers.registry import ABSORBED, REFUSED
from tfconv.handlers.standing import Kind, standing_of
from tfconv.readers.tensorflow.graphs.protos import op_definition

_REMEDY = "cut it off, or pass it through with --custom-ops"


def refusal_of(op: str) -> Unsupported:
    """All handler modules must be loaded."""
    if op in ABSORBED:
        return Unsupported(f"is supported only as {ABSORBED[op]}")
    if op in REFUSED:
        return Unsupported(REFUSED[op])
    if op_definition(op) is None:
        return Unsupported("is not supported", remedy=_REMEDY)
    kind, reason, prepares_inputs = standing_of(op)
    if reason:
        return Unsupported(f"{kind.value}: it {reason}", remedy="" if prepares_inputs else _REMEDY)
    if kind is Kind.CONVERTS:  # A reader takes care of it, but not where it stands in this model.
        return Unsupported("is not supported in this form", remedy=_REMEDY)
    return Unsupported(f"is not supported: its handler {kind.value}", remedy=_REMEDY)


def is_preprocessing(op: str) -> bool:
    """Whether ONNX cannot express it, and a program would run it before the model."""
    return op in REFUSED or standing_of(op).prepares_inputs
