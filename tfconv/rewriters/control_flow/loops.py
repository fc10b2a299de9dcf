"""Find a loop's counters, and the lists to which it adds one element in each iteration."""

from __future__ import annotations

from tfconv.ir import Graph, Node, Value
from tfconv.ir.rewrite import EDITED, TFL, P, Replacement, Rules, match
from tfconv.rewriters.editing import LOOPS
from tfconv.rewriters.stage import SourceBuilder

RULES = Rules()

_INCREMENT = P["Add", "AddV2", "stablehlo.add"]("old", 1) | TFL.ADD("old", 1) | TFL.ADD(1, "old")


@RULES.on(*LOOPS)
def analyze_loop(b: SourceBuilder, loop: Node) -> Replacement:
    """Set the attributes `counters` and `collected`, which hold positions among its variables.

    The body now gives a collected list's new element in place of the list. `collected` maps each
    to the counter at which it is written (None if it is appended to), and to whether it may grow.
    """
    cond, body = loop.attrs["cond"], loop.attrs["body"]
    iterations = list(enumerate(zip(body.inputs, body.outputs, strict=False)))
    counters = {old: position for position, (old, new) in iterations if _counts(old, new)}
    collected: dict[int, tuple[int | None, bool]] = {}
    outputs = list(body.outputs)
    for position, (old, new) in iterations:
        write = _only_write(body, old, new)
        if write is None or cond.inputs[position].users:
            continue
        if write.op == "TensorListPushBack":
            collected[position] = None, True
        elif write.inputs[1] in counters:
            grows = bool(write.attrs.get("resize_if_index_out_of_bounds"))
            collected[position] = counters[write.inputs[1]], grows
        else:
            continue
        outputs[position] = write.inputs[-1]
    body.outputs = outputs
    loop.attrs.update(counters=list(counters.values()), collected=collected)
    return EDITED


def _counts(old: Value, new: Value) -> bool:
    found = match(_INCREMENT, new) if old.dtype.is_integer and old.dtype.bits >= 32 else None
    if not found or not new.producer or found["old"] is not old:
        return False
    is_plain = new.producer.attrs.get("fused_activation_function", "NONE") == "NONE"
    return is_plain and all(value is old or value.shape == () for value in new.producer.inputs)


def _only_write(body: Graph, old: Value, new: Value) -> Node | None:
    """The write that makes `new` of `old`, if the body does nothing else with either."""
    write = new.producer
    if write is None or write.op not in ("TensorListSetItem", "TensorListPushBack"):
        return None
    is_alone = list(old.users) == [write] and list(new.users) == [body.sink]
    fits = write.inputs[0] is old and body.outputs.count(new) == 1 and write.attrs.get("uniform")
    return write if is_alone and fits else None
