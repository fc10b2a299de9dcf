"""Join a forward and a backward node that read one sequence into one bidirectional node."""

from __future__ import annotations

from itertools import chain

from tfconv.ir import Builder, Node, Value
from tfconv.ir.graph import operands
from tfconv.ir.idioms import full, split
from tfconv.ir.rewrite import P, Replacement, Rules, match
from tfconv.optimizer.recurrent.reversals import before_flip, before_reversal_within, flip_axis

RULES = Rules()

_LENGTHS = 4
_MOST_INPUTS = 8
_PER_DIRECTION = ("activations", "activation_alpha", "activation_beta")
_BATCH_MAJOR = {"perm": [1, 0, 2]}


@RULES.on("Slice")
def cancel_flips(b: Builder, node: Node) -> Value | None:
    axis = flip_axis(node)
    return None if axis is None else before_flip(b, node.inputs[0], axis)


@RULES.on("ReverseSequence")
def cancel_reversals(b: Builder, node: Node) -> Value | None:
    x, lengths = node.inputs
    return before_reversal_within(b, x, lengths, node.attrs.get("time_axis", 0))


@RULES.on("LSTM", "GRU", "RNN")
def join_directions(b: Builder, backward: Node) -> Replacement:
    if backward.attrs.get("direction") != "reverse":
        return None
    forward = next((n for n in backward.inputs[0].users if _is_twin(n, backward)), None)
    if forward is None:
        return None
    inputs = [
        forward.input_at(position)
        if position in (0, _LENGTHS)
        else _both(b, forward.input_at(position), backward.input_at(position))
        for position in range(_MOST_INPUTS)
    ]
    doubled = {name: forward.attrs[name] * 2 for name in _PER_DIRECTION if name in forward.attrs}
    attrs = forward.attrs | doubled | {"direction": "bidirectional"}
    y, *finals = b.emit(forward.op, inputs, attrs, len(forward.outputs))
    halves = [split(b, y, 2, axis=1), *(split(b, final, 2, axis=0) for final in finals)]
    pairs = zip(forward.outputs, backward.outputs, strict=True)
    return dict(zip(chain(*pairs), chain(*halves), strict=True))


@RULES.on("Concat")
def keep_directions_together(b: Builder, node: Node) -> Value | None:
    """Replace the Split and Concat of a bidirectional output with a Transpose and a Reshape."""
    if len(node.inputs) != 2 or node.output.rank != 3 or node.attrs["axis"] != 2:
        return None
    half = P.Transpose(P.Squeeze("half", 1), **_BATCH_MAJOR)
    halves = [found["half"] for x in node.inputs if (found := match(half, x))]
    parting = halves[0].producer if halves else None
    if (
        not parting
        or parting.op != "Split"
        or parting.outputs != halves
        or parting.attrs["axis"] != 1
    ):
        return None
    width = (node.output.shape or ())[2]
    together = b.Transpose(parting.inputs[0], perm=[2, 0, 1, 3])
    return b.Reshape(together, [0, 0, width]) if isinstance(width, int) else None


def _is_twin(forward: Node, backward: Node) -> bool:
    return (
        forward.op == backward.op
        and forward.graph is backward.graph
        and forward.attrs == backward.attrs | {"direction": "forward"}
        and all(forward.input_at(i) is backward.input_at(i) for i in (0, _LENGTHS))
        and len(forward.outputs) == len(backward.outputs)
        and not _depends(forward, backward)
        and not _depends(backward, forward)
    )


def _depends(node: Node, other: Node) -> bool:
    """Whether `node` takes its weights or its initial state from `other`."""
    shared = set(other.inputs)
    pending = [value for value in node.inputs if value and value not in shared]
    seen: set[Node] = set()
    while pending:
        earlier = pending.pop().producer
        if earlier and earlier not in seen:
            seen.add(earlier)
            pending += [value for value in operands(earlier) if value not in shared]
    return other in seen


def _both(b: Builder, first: Value | None, second: Value | None) -> Value | None:
    """Concatenate an optional input of the two directions. An absent one is zeros."""
    either = first or second
    if either is None:
        return None
    zeros = full(b, b.Shape(either), 0, either.dtype)
    return b.Concat(first or zeros, second or zeros, axis=0)
