"""Give an input of unknown rank the rank that its use demands, if one does."""

from __future__ import annotations

from tfconv.ir import Graph, Node, Value
from tfconv.ir.dims import unknown_shape

_RANK_OF_FIRST_INPUT = {
    op: rank
    for rank, ops in {
        1: "InvertPermutation ListDiff StringSplit StringSplitV2 Unique UniqueWithCounts",
        2: "AudioSpectrogram GRUBlockCell LowerBound LSTMBlockCell Multinomial UpperBound",
        3: "CTCGreedyDecoder Mfcc",
        4: """AvgPool Conv2D CropAndResize DepthToSpace DepthwiseConv2dNative Dilation2D
            ExtractImagePatches FusedBatchNorm FusedBatchNormV2 LRN MaxPool MaxPoolV2
            MaxPoolWithArgmax ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor
            ScaleAndTranslate SpaceToDepth""",
        5: "AvgPool3D Conv3D MaxPool3D",
    }.items()
    for op in ops.split()
}
# Their second input has an entry for each axis of the first.
_WITH_ONE_ENTRY_PER_AXIS = frozenset("MirrorPad Pad PadV2 Slice Tile Transpose".split())
_RANK_KEEPING = frozenset(
    """Abs BiasAdd Cast ClipByValue ConcatV2 Elu Exp FakeQuantWithMinMaxArgs Floor
    FakeQuantWithMinMaxVars FusedBatchNormV3 Identity LeakyRelu Log LogicalNot Neg Relu Relu6
    ReverseV2 Round Selu Sigmoid Softmax Sqrt Square StopGradient Tanh AsString
    StaticRegexReplace StringLower StringToNumber StringUpper""".split()
)
_BROADCASTING = frozenset(
    """Add AddV2 Div Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual LogicalAnd
    LogicalOr Maximum Minimum Mul NotEqual Pow RealDiv SquaredDifference Sub""".split()
)
_SCALAR_INPUTS = {
    **dict.fromkeys(["Case", "If", "StatelessCase", "StatelessIf"], slice(1)),
    **dict.fromkeys([f"NonMaxSuppressionV{version}" for version in "2345"], slice(2, None)),
    **dict.fromkeys(["Fill", "Mfcc", "OneHot", "TopKV2"], slice(1, None)),
    "Dropout": slice(2, None),
    "Range": slice(None),
}


def infer_input_ranks(graph: Graph) -> None:
    unranked = [value for value in graph.inputs if value.shape is None]
    scalars = _scalars(graph) if unranked else set()
    for value in unranked:
        rank = 0 if value in scalars else _demanded_rank(value)
        if rank is not None:
            value.shape = unknown_shape(rank)


def _scalars(graph: Graph) -> set[Value]:
    """The values that must be scalars, and all that such a value is computed from pointwise."""
    pending: list[Value] = []
    made_from: dict[Value, list[Value]] = {}
    for node in graph.walk():
        pending += node.inputs[_SCALAR_INPUTS.get(node.op, slice(0))]
        if node.op in _BROADCASTING or node.op in _RANK_KEEPING:
            made_from[node.output] = node.inputs if node.op in _BROADCASTING else node.inputs[:1]
        elif "cond" in node.attrs:
            cond, body = node.attrs["cond"], node.attrs["body"]
            pending += cond.outputs
            for place, first in enumerate(node.inputs):
                sources = [first, *body.outputs[place : place + 1]]
                made_from[cond.inputs[place]] = made_from[body.inputs[place]] = sources
    scalars = set(pending)
    while pending:
        fresh = set(made_from.get(pending.pop(), ())) - scalars
        scalars |= fresh
        pending += fresh
    return scalars


def _demanded_rank(start: Value) -> int | None:
    # Each value reached has the rank of `start`, provided that this is at least `floor`.
    floors = {start: 0}
    pending = [start]
    while pending:
        value = pending.pop()
        for user in value.users:
            rank = _rank_for(user, value)
            if rank is not None and rank >= floors[value]:
                return rank
            floor = _floor_through(user, value)
            if floor is not None and user.output not in floors:
                floors[user.output] = max(floor, floors[value])
                pending.append(user.output)
    return None


def _rank_for(node: Node, value: Value) -> int | None:
    if node.op == "MatMul":
        return 2
    if node.op == "Conv2DBackpropInput" and value is node.inputs[-1]:
        return 4
    if node.op == "Einsum":
        terms = node.attrs["equation"].replace(" ", "").partition("->")[0].split(",")
        term = dict(zip(node.inputs, terms, strict=False)).get(value, "...")
        return None if "..." in term else len(term)
    if value is not node.inputs[0]:
        return None
    if node.op in _WITH_ONE_ENTRY_PER_AXIS and len(node.inputs) > 1:
        return next(iter(node.inputs[1].static_shape or ()), None)
    return _RANK_OF_FIRST_INPUT.get(node.op)


def _floor_through(node: Node, value: Value) -> int | None:
    """The lowest output rank from which on `value` must have the output's rank, or None."""
    if node.op in _RANK_KEEPING:
        return (
            0 if value in (node.inputs[:-1] if node.op == "ConcatV2" else node.inputs[:1]) else None
        )
    if node.op in _BROADCASTING:
        others = [other.rank for other in node.inputs if other is not value]
        return None if None in others else max((rank + 1 for rank in others if rank), default=0)
    return None
