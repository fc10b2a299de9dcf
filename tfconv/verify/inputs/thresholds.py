"""The values of an input, or of a size, at which the graph takes one side or the other."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from tfconv.ir import DType, Graph, Node, Value
from tfconv.verify.inputs.domains import carriers
from tfconv.verify.source_ops import BOUNDS, COMPARISONS, families, family, is_narrowing_cast

_Inverse: TypeAlias = Callable[[float], list[float]]

_MOST_VALUES = 2000
_LONGEST_CHAIN = 8
_MOST_THRESHOLDS_OF_AN_OP = 8
_FARTHEST = 1e12  # Beyond it, a constant stands for infinity.
_CLOSE = 1 / 64
_HALVES = (0.5, 1.5, 2.5, -0.5, -1.5, -2.5)
_WHOLES = (0, 1, -1, -2)
_NEGATIVES = (-1, -4, -7)

_BOUNDING = COMPARISONS | families("Maximum Minimum ClipByValue")
_DIVISIONS = families("FloorDiv FloorMod Div Mod TruncateDiv")
_SIGNED = _DIVISIONS | families("Abs RightShift")
_ROUNDING = {"Round": _HALVES, "Floor": _WHOLES, "Ceil": _WHOLES}
_SAFE_DIVISIONS = {("DivNoNan", 1), ("MulNoNan", 1), ("Xlogy", 0), ("Xlog1py", 0), ("Xdivy", 0)}
_REDUCTIONS = families("Max Min Mean Sum Prod")
_INVERSES: dict[str, _Inverse] = {
    "Abs": lambda y: [y, -y],
    "Exp": lambda y: [np.log(y)],
    "Log": lambda y: [np.exp(y)],
    "Neg": lambda y: [-y],
    "Sigmoid": lambda y: [np.log(y) - np.log1p(-y)],
    "Sqrt": lambda y: [y * y],
    "Square": lambda y: [np.sqrt(y), -np.sqrt(y)],
    "Tanh": lambda y: [np.arctanh(y)],
    **dict.fromkeys([*BOUNDS, *_ROUNDING, "Range"], lambda y: [y]),
}


class Point(NamedTuple):
    """A threshold, or a value to one side of it."""

    distance: int
    """0 on the threshold, 1 close to it, and 2 further off."""
    value: float
    is_for_all: bool
    """Whether a reduction lies on the way, so that every element needs this value."""


def find_points(starts: Iterable[Value]) -> list[Point]:
    """Follow the values through ops that can be inverted, and map each threshold back."""
    reached: dict[Value, tuple[tuple[_Inverse, ...], bool]] = dict.fromkeys(starts, ((), False))
    pending, points = list(reached), dict[Point, None]()
    for value in pending:
        back, is_reduced = reached[value]
        for node in value.users:
            for index in [i for i, operand in enumerate(node.inputs) if operand is value]:
                for distance, y in _points_of(node, index):
                    found = _mapped_back(y, back)
                    points.update(dict.fromkeys(Point(distance, x, is_reduced) for x in found))
                results, inverse = _followed(node, index)
                for result in results if len(back) < _LONGEST_CHAIN else ():
                    if result not in reached and len(reached) < _MOST_VALUES:
                        reduces = family(node) in _REDUCTIONS
                        chain = back if inverse is _unchanged else (inverse, *back)
                        reached[result] = chain, is_reduced or reduces
                        pending.append(result)
    return sorted(points, key=lambda point: point.distance)


def find_sizes(graph: Graph) -> list[int]:
    """The sizes that the graph tests for, and those at which a loop gets past its tests."""
    nodes = graph.walk()
    sizes = [y for node in nodes if family(node) in ("Shape", "Size") for y in node.outputs]
    counters = [node.output for node in nodes if family(node) == "Range"]
    counters += [
        node.attrs["body"].inputs[position]
        for node in nodes
        if family(node) == "While"
        for position in node.attrs.get("counters", ())
    ]
    found = [x.value for x in find_points(sizes) if x.distance < 2]
    found += [x.value + 2 for x in find_points(counters) if x.distance == 0]
    return list(dict.fromkeys(math.ceil(size) for size in found if size > 2))


def largest_threshold(graph: Graph) -> float:
    """The largest constant that any float in the graph is compared with."""
    return max(
        (
            abs(threshold)
            for node in graph.walk()
            if node.inputs and node.inputs[0] and node.inputs[0].dtype.is_float
            for threshold in _thresholds(node, 0)
            if abs(threshold) < _FARTHEST
        ),
        default=0,
    )


def _points_of(node: Node, index: int) -> Iterator[tuple[int, float]]:
    is_float = node.inputs[index].dtype.is_float
    for threshold in _thresholds(node, index):
        close = _CLOSE * min(abs(threshold) or 1, 16) if is_float else 1
        yield from ((0, threshold), (1, threshold + close), (1, threshold - close))
        if family(node) in _BOUNDING or family(node) in BOUNDS:
            far = abs(threshold) / 2 + 2
            yield from ((2, threshold + far), (2, threshold - far))


def _thresholds(node: Node, index: int) -> Iterable[float]:
    """The values of a node's operand at which its result jumps or bends."""
    op, dtype = family(node), node.inputs[index].dtype
    if not (dtype.is_float or dtype.is_integer):
        return ()
    if op in _BOUNDING:
        return [x for i, other in enumerate(node.inputs) if i != index for x in _numbers(other)]
    if (op, index) in _SAFE_DIVISIONS or (op == "Cast" and node.output.dtype is DType.BOOL):
        return (0,)
    if index:
        return ()
    if op == "Case":
        return range(len(node.subgraphs()))
    if op == "Bucketize":
        return node.attrs.get("boundaries", ())[:_MOST_THRESHOLDS_OF_AN_OP]
    if op == "OneHot":
        return (-1, *_numbers(node.inputs[1]))
    if is_narrowing_cast(node) and node.output.dtype.bits < 32:
        return (*_WHOLES, node.output.dtype.lowest, node.output.dtype.highest)
    if op == "Cast" and dtype.is_float and node.output.dtype.is_integer:
        return _WHOLES[:2] if node.output.dtype.is_unsigned else _WHOLES
    if op in _SIGNED and (dtype.is_integer or op not in ("Div", "Abs")):
        divisors = _numbers(node.inputs[1])[:1] if op in _DIVISIONS else []
        return (*_NEGATIVES, *divisors, *(-x for x in divisors))
    return BOUNDS.get(op) or _ROUNDING.get(op, ())


def _followed(node: Node, index: int) -> tuple[list[Value], _Inverse]:
    """The results that an operand's thresholds can be mapped back from, and how."""
    op = family(node)
    if op in ("Quantize", "Dequantize"):
        return [], _unchanged
    if op in _INVERSES:
        return node.outputs, _INVERSES[op]
    if op in _REDUCTIONS:
        return node.outputs * (index == 0), _unchanged
    if op not in ("Add", "Sub", "Mul", "Div", "FloorDiv"):
        return carriers(node, index), _unchanged
    numbers = _numbers(node.inputs[1 - index])
    if not numbers:  # Integers are small, so their sums are still near the thresholds.
        return node.outputs * node.output.dtype.is_integer, _unchanged
    c = np.float64(numbers[0])
    inverses: dict[str, _Inverse] = {
        "Add": lambda y: [y - c],
        "Sub": lambda y: [c - y if index else y + c],
        "Mul": lambda y: [y / c],
    }
    return node.outputs, inverses.get(op, lambda y: [c / y if index else y * c])


def _unchanged(y: float) -> list[float]:
    return [y]


def _mapped_back(y: float, inverses: Iterable[_Inverse]) -> list[float]:
    values = [y]
    for inverse in inverses:
        values = [x for value in values for x in inverse(value) if abs(x) < _FARTHEST]
    return [float(x) for x in values if abs(x) < _FARTHEST]


def _numbers(value: Value | None) -> list[float]:
    """A few of a constant's elements, even where it is an argument of a loop or a branch."""
    sign = 1
    while value and not value.tensor:
        if family(value.producer) in ("Identity", "Cast", "Neg") and value.producer:
            sign *= -1 if family(value.producer) == "Neg" else 1
            value = value.producer.inputs[0]
        else:
            value = _argument_for(value)
    if not (value and value.tensor) or value.tensor.is_large or value.dtype is DType.STRING:
        return []
    numbers = np.unique(value.tensor.load().real.astype(float))
    return (sign * numbers[:: len(numbers) // _MOST_THRESHOLDS_OF_AN_OP + 1]).tolist()


def _argument_for(parameter: Value) -> Value | None:
    graph = parameter.graph
    if parameter.producer or not (graph and graph.owner):
        return None
    owner, position = graph.owner, graph.inputs.index(parameter)
    if family(owner) != "While":
        return owner.inputs[position + len(owner.inputs) - len(graph.inputs)]
    body = owner.attrs["body"]
    return owner.inputs[position] if body.outputs[position] is body.inputs[position] else None
