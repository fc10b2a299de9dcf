"""Which values suit an input, as far as its uses in the source graph tell."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tfconv.ir import DType, Node, Value
from tfconv.verify.source_ops import MOVING, SHAPE_QUERIES, family

_MOST_USES = 2000
_MASK_PENALTY = 1e3
_SAMPLE_RATE = 16000
_UNSORTED_SEGMENTS = [f"UnsortedSegment{kind}" for kind in ("Sum", "Max", "Min", "Prod")]
_NUMERAL = re.compile(rb" *[-+]?\d+\.?\d*(e[-+]?\d+)? *")
_SHIFTS = ("Div", "Sub")


def _uses(text: str) -> frozenset[tuple[str, int]]:
    """`op` is that op's first operand, and `op:1` its second."""
    return frozenset((op, int(i or 0)) for op, _, i in (use.partition(":") for use in text.split()))


_ROLES = {
    "positive": _uses("Log Log1p Sqrt Rsqrt Lgamma Pow Xlogy:1 Xlog1py:1"),
    "unit": _uses("Acos Asin Atanh AdjustHue AdjustSaturation HSVToRGB RGBToHSV CropAndResize:1"),
    "above one": _uses("Acosh"),
    "signed": _uses("Abs Neg Sign Relu FloorDiv FloorMod Div Mod TruncateDiv"),
    "divisor": _uses("FloorDiv:1 FloorMod:1 Div:1 Mod:1 TruncateDiv:1"),
    "index": _uses(
        """Gather:1 GatherNd:1 EmbeddingLookup OneHot ScatterNd InTopK:1
        TensorScatterUpdate:1 TensorScatterAdd:1 TensorScatterSub:1 TensorScatterMax:1
        TensorScatterMin:1 UnsortedSegmentSum:1 UnsortedSegmentMax:1 UnsortedSegmentMin:1
        UnsortedSegmentProd:1 CropAndResize:2 DynamicPartition:1 SparseSegmentSum:1
        SparseSegmentMean:1 SparseSegmentSqrtN:1 SparseSoftmaxCrossEntropyWithLogits:1"""
    ),
    "sorted": _uses(
        """SegmentSum:1 SegmentMean:1 SegmentMax:1 SegmentMin:1 SegmentProd:1 SparseSegmentSum:2
        SparseSegmentMean:2 SparseSegmentSqrtN:2 LowerBound UpperBound"""
    ),
    "size": _uses(
        "ResizeBilinear:1 ResizeNearestNeighbor:1 ResizeBicubic:1 ResizeArea:1 ScaleAndTranslate:1"
    ),
    "coordinates": _uses("SparseToDense SparseReshape SparseFillEmptyRows SparseTensorDenseMatMul"),
    "dense shape": _uses(
        "SparseToDense:1 SparseReshape:1 SparseFillEmptyRows:2 SparseTensorDenseMatMul:2"
    ),
    "nan": _uses("IsNan IsFinite"),
    "infinity": _uses("IsInf IsFinite"),
    "permutation": _uses("InvertPermutation"),
    "positive definite": _uses("Cholesky MatrixInverse MatrixSolve MatrixTriangularSolve"),
    "range of diagonals": _uses(
        "MatrixDiagPartV2:1 MatrixDiagPartV3:1 MatrixDiagV2:1 MatrixDiagV3:1"
    ),
    "numeral": _uses("StringToNumber"),
}

_SIZES = _ROLES["size"] | _uses(
    """Fill Range Range:1 Range:2 LinSpace:2 Tile:1 BroadcastTo:1 Pad:1 OneHot:1 RandomUniform
    RandomStandardNormal TensorListReserve:1 ScatterNd:2"""
)

_FOLLOWED = _uses(
    """Gather GatherNd Select:1 Select:2 Unique Maximum Minimum ClipByValue StringLower StringSplit
    StaticRegexReplace SparseFillEmptyRows:1 Quantize Dequantize"""
)


@dataclass
class Domain:
    roles: set[str] = field(default_factory=set)
    """The keys of `_ROLES` that apply, and perhaps "mask", "pixels" or "real"."""
    count: int | None = None
    """For an index, how many places it can point at."""
    keys: list[Any] = field(default_factory=list)
    """Values that the model looks up. Most elements should be among them."""
    landmarks: list[Any] = field(default_factory=list)
    """Values that the model compares it with. A few elements should be among them."""
    only: int | None = None
    divides: Value | None = None
    """For the row splits of a ragged tensor, its flat values."""


def find_domain(value: Value) -> Domain:
    domain = Domain()
    for node, index in _transitive_uses(value):
        use = family(node), index
        domain.roles.update(role for role, uses in _ROLES.items() if use in uses)
        if use in _ROLES["index"] and (count := _index_count(node)):
            domain.count = min(count, domain.count or count)
        _note_constants(domain, node, *use)
        domain.divides = domain.divides or _divided_values(node, *use)
        if family(node) == "Cast" and node.output.dtype is DType.BOOL:
            domain.roles.add("mask")
        elif family(node) == "Cast" and node.output.dtype.is_float:
            domain.roles.add("real")
    return domain


def sets_sizes(start: Value) -> bool:
    """Whether a tensor's size follows from its values, so that an extreme one could fill memory."""
    reached, seen = [start], {start}
    for value in reached:
        for node in [user for user in value.users if family(user) not in SHAPE_QUERIES]:
            places = [i for i, operand in enumerate(node.inputs) if operand is value]
            if any((family(node), place) in _SIZES for place in places):
                return True
            inner = [x for place in places if node.subgraphs() for x in carriers(node, place)]
            reached += (fresh := [y for y in [*node.outputs, *inner] if y not in seen])
            seen.update(fresh)
    return False


def _transitive_uses(start: Value) -> Iterator[tuple[Node, int]]:
    """Each node that gets the value's elements, with the operand's position, nearest first."""
    reached, seen = [start], {start}
    for value in reached:
        for node in value.users:
            for index in [i for i, operand in enumerate(node.inputs) if operand is value]:
                yield node, index
                fresh = [y for y in carriers(node, index) if y not in seen]
                seen.update(fresh)
                reached += fresh[: _MOST_USES - len(reached)]


def carriers(node: Node, index: int) -> list[Value]:
    """The values that hold elements of the node's operand `index`."""
    op = family(node)
    if bodies := node.subgraphs():
        skipped = len(node.inputs) - len(bodies[0].inputs)  # A branch does not get the condition.
        return [body.inputs[index - skipped] for body in bodies if index >= skipped >= 0]
    is_masking = op == "Mul" and any(_is_all_ones(x) for x in node.inputs)
    is_data = index == 0 or op in ("Concat", "Pack") or (op, index) == ("Split", 1)
    return (
        node.outputs if (op in MOVING and is_data) or is_masking or (op, index) in _FOLLOWED else []
    )


def _is_all_ones(value: Value) -> bool:
    if value.producer and family(value.producer) == "Fill":
        value = value.producer.inputs[1]
    tensor = value.tensor
    return tensor is not None and not tensor.is_large and bool((tensor.load() == 1).all())


def _index_count(node: Node) -> int | None:
    op, inputs = family(node), node.inputs
    if op == "OneHot":
        return inputs[1].scalar
    if op in _UNSORTED_SEGMENTS:
        return inputs[2].scalar
    if op not in ("Gather", "EmbeddingLookup"):
        return node.attrs.get("num_partitions")
    table = inputs[op == "EmbeddingLookup"]
    while (
        table.producer
        and table.shape is None
        and family(table.producer) in ("Dequantize", "Cast", "Identity")
    ):
        table = table.producer.inputs[0]
    axis = (inputs[2].scalar if len(inputs) > 2 else node.attrs.get("axis")) or 0
    size = table.shape[axis] if table.shape and -len(table.shape) <= axis < len(table.shape) else 0
    return size if isinstance(size, int) else None


def _divided_values(node: Node, op: str, index: int) -> Value | None:
    if op in ("RaggedTensorToSparse", "RaggedGather") and index == 0:
        values: Value | None = node.inputs[1]
    elif op == "RaggedTensorToTensor" and node.attrs["row_partition_types"] == ["ROW_SPLITS"]:
        values = node.inputs[1] if index == 3 else None
    else:
        return None
    while values and values.producer and values.producer.inputs:  # Back to what gives the length.
        operands = [x for x in values.producer.inputs if x.graph and not x.dtype.is_handle]
        values = next(iter(operands), None)
    return values


def _note_constants(domain: Domain, node: Node, op: str, index: int) -> None:
    other = node.inputs[1 - index] if index < 2 <= len(node.inputs) else None
    number = other and other.scalar
    size = abs(number) if isinstance(number, int | float) else math.nan
    if (op, index) == ("Mfcc", 1):
        domain.only = _SAMPLE_RATE
    elif (op, index) == ("LookupTableFind", 1) and other and other.producer:
        keys = other.producer.attrs.get("keys")
        domain.keys += keys.load().ravel().tolist() if keys else []
    elif op == "AsString":
        texts = sorted(node.attrs.get("compared_with", ()))
        domain.keys += [float(text) for text in texts if _NUMERAL.fullmatch(text)]
    elif (op, index) == ("HashtableLookup", 0) and other and other.array is not None:
        domain.keys += other.array.ravel().tolist()
    elif op in ("Equal", "NotEqual") and number is not None:
        domain.landmarks.append(number)
    elif (op, index, number) == ("Sub", 1, 1) and _scales_by_much(node.output):
        domain.roles.add("mask")
    elif (op == "Mul" and 1 / 300 < size < 1 / 100) or (op in _SHIFTS and 100 < size < 300):
        domain.roles.add("pixels")


def _scales_by_much(value: Value) -> bool:
    """Whether it is multiplied by a huge constant, as a mask is in `(1 - mask) * -10000`."""
    products = [node for node, _ in _transitive_uses(value) if family(node) == "Mul"]
    return any(abs(x.scalar or 0) >= _MASK_PENALTY for node in products for x in node.inputs)
