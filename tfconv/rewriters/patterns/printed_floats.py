"""Find the floats that are printed only to be compared with known strings."""

from __future__ import annotations

from tfconv.ir import DType, Node, Value
from tfconv.ir.rewrite import EDITED, P, Replacement, Rules
from tfconv.rewriters.stage import SourceBuilder

RULES = Rules()

_MOVES = frozenset(
    """BroadcastTo ConcatV2 ExpandDims Gather GatherNd GatherV2 Identity Pack Reshape Select
    SelectV2 Slice Split SplitV Squeeze StridedSlice Tile Transpose Unpack""".split()
)
_READS_ONLY_THE_SHAPE = frozenset({"Rank", "Shape", "ShapeN", "Size", "ZerosLike"})


@RULES.matching(P.AsString("numbers"))
def list_comparisons(b: SourceBuilder, node: Node, numbers: Value) -> Replacement:
    """Set `compared_with`, so that the handler need only get those strings right."""
    if not numbers.dtype.is_float:
        return None
    known: set[bytes] = set()
    reached, seen = [node.output], {node.output}
    for texts in reached:
        for user in texts.users:
            if user.op in _MOVES:
                reached += [value for value in user.outputs if value not in seen]
                seen.update(user.outputs)
            elif (strings := _compared_in(user, texts)) is None:
                return None
            else:
                known.update(strings)
    node.attrs["compared_with"] = frozenset(known)
    return EDITED


def _compared_in(node: Node, texts: Value) -> list[bytes] | None:
    """None if the node does more with the texts than compare them with constants."""
    if node.op in _READS_ONLY_THE_SHAPE:
        return []
    if node.op in ("Equal", "NotEqual"):
        other = node.inputs[node.inputs[0] is texts].array
        return None if other is None else list(other.flat)
    table = node.inputs[0].producer
    if node.op == "LookupTableFindV2" and table and node.inputs[2] is not texts:
        keys = table.attrs.get("keys")
        return list(keys.load().flat) if keys and keys.dtype is DType.STRING else None
    return None
