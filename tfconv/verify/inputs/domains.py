"""Which values suit an input, as far as its uses in the source graph tell."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tfconv.ir import DType, Node, Value
from tfconv.verify.traits import MOVES, canonical

_MOST_USES = 2000
_MASK_PENALTY = 1e3
_SAMPLE_RATE = 16000
_SHIFTS = ("realdiv", "div", "sub")


def _uses(text: str) -> frozenset[tuple[str, int]]:
    """`op` is that op's first operand, and `op:1` its second."""
    return frozenset((op, int(i or 0)) for op, _, i in (use.partition(":") for use in text.split()))


_ROLES = {
    "positive": _uses("log log1p sqrt rsqrt lgamma pow xlogy:1 xlog1py:1"),
    "unit": _uses("acos asin atanh adjusthue adjustsaturation hsvtorgb rgbtohsv cropandresize:1"),
    "above one": _uses("acosh"),
    "signed": _uses("abs neg sign relu floordiv floormod div mod truncatediv truncatemod"),
    "divisor": _uses("floordiv:1 floormod:1 div:1 mod:1 truncatediv:1 truncatemod:1"),
    "index": _uses(
        """gather:1 gathernd:1 embeddinglookup onehot scatternd intopk:1
        tensorscatterupdate:1 tensorscatteradd:1 tensorscattersub:1 tensorscattermax:1
        tensorscattermin:1 unsortedsegmentsum:1 unsortedsegmentmax:1 unsortedsegmentmin:1
        unsortedsegmentprod:1 cropandresize:2 dynamicpartition:1 sparsesegmentsum:1
        sparsesegmentmean:1 sparsesegmentsqrtn:1 sparsesoftmaxcrossentropywithlogits:1"""
    ),
    "sorted": _uses(
        """segmentsum:1 segmentmean:1 segmentmax:1 segmentmin:1 segmentprod:1 sparsesegmentsum:2
        sparsesegmentmean:2 sparsesegmentsqrtn:2 lowerbound upperbound"""
    ),
    "size": _uses(
        "resizebilinear:1 resizenearestneighbor:1 resizebicubic:1 resizearea:1 scaleandtranslate:1"
    ),
    "coordinates": _uses("sparsetodense sparsereshape sparsefillemptyrows sparsetensordensematmul"),
    "dense shape": _uses(
        "sparsetodense:1 sparsereshape:1 sparsefillemptyrows:2 sparsetensordensematmul:2"
    ),
    "nan": _uses("isnan isfinite"),
    "infinity": _uses("isinf isfinite"),
    "permutation": _uses("invertpermutation"),
    "positive definite": _uses("cholesky matrixinverse matrixsolve matrixtriangularsolve"),
    "numeral": _uses("stringtonumber"),
}

_FOLLOWED = _uses(
    """gather gathernd select:1 select:2 unique maximum minimum clipbyvalue stringlower stringsplit
    staticregexreplace sparsefillemptyrows:1 quantize dequantize"""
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
        use = canonical(node.op), index
        domain.roles.update(role for role, uses in _ROLES.items() if use in uses)
        if use in _ROLES["index"] and (count := _index_count(node)):
            domain.count = min(count, domain.count or count)
        _note_constants(domain, node, *use)
        domain.divides = domain.divides or _divided_values(node, *use)
        if canonical(node.op) == "cast" and node.output.dtype is DType.BOOL:
            domain.roles.add("mask")
        elif canonical(node.op) == "cast" and node.output.dtype.is_float:
            domain.roles.add("real")
    return domain


def _transitive_uses(start: Value) -> Iterator[tuple[Node, int]]:
    """Each node that gets the value's elements, with the operand's position, nearest first."""
    reached, seen = [start], {start}
    for value in reached:
        for node in value.users:
            for index in [i for i, operand in enumerate(node.inputs) if operand is value]:
                yield node, index
                fresh = [y for y in _carriers(node, index) if y not in seen]
                seen.update(fresh)
                reached += fresh[: _MOST_USES - len(reached)]


def _carriers(node: Node, index: int) -> list[Value]:
    op = canonical(node.op)
    if bodies := node.subgraphs():
        skipped = len(node.inputs) - len(bodies[0].inputs)  # A branch does not get the condition.
        return [body.inputs[index - skipped] for body in bodies if index >= skipped >= 0]
    is_masking = op == "mul" and any(_is_all_ones(x) for x in node.inputs)
    is_data = index == 0 or op.startswith(("concat", "pack")) or (op, index) == ("split", 1)
    return (
        node.outputs if (op in MOVES and is_data) or is_masking or (op, index) in _FOLLOWED else []
    )


def _is_all_ones(value: Value) -> bool:
    if value.producer and canonical(value.producer.op) == "fill":
        value = value.producer.inputs[1]
    tensor = value.tensor
    return tensor is not None and not tensor.is_large and bool((tensor.load() == 1).all())


def _index_count(node: Node) -> int | None:
    op, inputs = canonical(node.op), node.inputs
    if op == "onehot":
        return inputs[1].scalar
    if op.startswith("unsorted"):
        return inputs[2].scalar
    if op not in ("gather", "embeddinglookup"):
        return node.attrs.get("num_partitions")
    table = inputs[op == "embeddinglookup"]
    while table.shape is None and canonical(table.op or "") in ("dequantize", "cast", "identity"):
        table = table.producer.inputs[0]
    axis = (inputs[2].scalar if len(inputs) > 2 else node.attrs.get("axis")) or 0
    size = table.shape[axis] if table.shape and -len(table.shape) <= axis < len(table.shape) else 0
    return size if isinstance(size, int) else None


def _divided_values(node: Node, op: str, index: int) -> Value | None:
    if op in ("raggedtensortosparse", "raggedgather") and index == 0:
        values = node.inputs[1]
    elif op == "raggedtensortotensor" and node.attrs["row_partition_types"] == ["ROW_SPLITS"]:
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
    if (op, index) == ("mfcc", 1):
        domain.only = _SAMPLE_RATE
    elif (op, index) == ("lookuptablefind", 1) and other and other.producer:
        keys = other.producer.attrs.get("keys")
        domain.keys += keys.load().ravel().tolist() if keys else []
    elif (op, index) == ("hashtablelookup", 0) and other and other.array is not None:
        domain.keys += other.array.ravel().tolist()
    elif op in ("equal", "notequal") and number is not None:
        domain.landmarks.append(number)
    elif (op, index, number) == ("sub", 1, 1) and _scales_by_much(node.output):
        domain.roles.add("mask")
    elif (op == "mul" and 1 / 300 < size < 1 / 100) or (op in _SHIFTS and 100 < size < 300):
        domain.roles.add("pixels")


def _scales_by_much(value: Value) -> bool:
    """Attention is masked by adding `(1 - mask) * -10000` or the like."""
    products = [node for node, _ in _transitive_uses(value) if canonical(node.op) == "mul"]
    return any(abs(x.scalar or 0) >= _MASK_PENALTY for node in products for x in node.inputs)
