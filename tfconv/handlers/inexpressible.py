"""The refusal of an op that has no handler, and the `--inputs` that would leave it out."""

from __future__ import annotations

from collections.abc import Callable

from tfconv.errors import Unsupported
from tfconv.handlers.registry import ABSORBED, REFUSED
from tfconv.handlers.standing import Kind, standing_of
from tfconv.ir import Graph, Node, Value
from tfconv.readers.tensorflow.graphs.protos import op_definition

_REMEDY = "cut it off with --inputs or --outputs, or pass it through with --custom-ops"


def refusal_of(op: str, cut: Callable[[], str]) -> Unsupported:
    """All handler modules must be loaded. `cut` gives the result of `cut_after_refused_ops`."""
    if op in ABSORBED:
        return Unsupported(f"is supported only as {ABSORBED[op]}")
    if op in REFUSED:
        return Unsupported(REFUSED[op], remedy=cut())
    if op_definition(op) is None:
        return Unsupported("is not supported", remedy=_REMEDY)
    kind, reason, prepares_inputs = standing_of(op)
    if reason:
        return Unsupported(
            f"{kind.value}: it {reason}", remedy=cut() if prepares_inputs else _REMEDY
        )
    if kind is Kind.CONVERTS:  # A reader takes care of it, but not where it stands in this model.
        return Unsupported("is not supported in this form", remedy=_REMEDY)
    return Unsupported(f"is not supported: its handler {kind.value}", remedy=_REMEDY)


def _is_refused(node: Node) -> bool:
    splits_bytes = node.op == "StringSplit" and node.inputs[1].scalar == b""
    return splits_bytes or node.op in REFUSED or standing_of(node.op).prepares_inputs


def cut_after_refused_ops(source: Graph) -> str:
    """The remedy for all such ops at once, or an empty string if no cut can be fed."""
    needed = set(source.outputs)
    cuts: list[Value] = []
    for node in reversed(source.nodes()):
        used = [value for value in node.outputs if value in needed]
        if any(map(_is_refused, (node, *node.inner_nodes()))):
            cuts[:0] = used
        elif used:
            needed.update(node.inputs)
    if not cuts or any(value.dtype.is_handle for value in cuts):
        return ""
    names = [value.name for value in source.inputs if value in needed]
    names += [f"{v.producer.name}:{v.producer.outputs.index(v)}" for v in cuts if v.producer]
    return f"do that step beforehand, and cut the model after it: --inputs {','.join(names)!r}"
