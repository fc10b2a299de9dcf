"""A loop's body as formulas, in which it does not matter how the gates were packed.

One library multiplies once and splits the result; another slices the weights and multiplies four
times. Here a slice of columns is always pushed down to the weights, so the two read alike.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from tfconv.ir import Builder, Node, Value
from tfconv.ir.hoisting import Invariants
from tfconv.ir.idioms import slice_axis
from tfconv.ir.ops.operands import constant_ints
from tfconv.ir.rewrite import P, Scalar, match
from tfconv.optimizer.queries import is_filled_with

# Softplus is missing on purpose: onnxruntime's recurrent kernels overflow on it.
_DEFAULT_ALPHA = {"Elu": 1.0, "LeakyRelu": 0.01} | dict.fromkeys(
    ["Relu", "Sigmoid", "Softsign", "Tanh"]
)
_RAMP = P.Clip("x", 0, "top") | P.Max(P.Min("x", "top"), 0) | P.Min(P.Max("x", 0), "top")
_DEEPEST = 32


class Activation(NamedTuple):
    """An activation function, with the alpha and beta that ONNX's recurrent ops take."""

    name: str
    alpha: float | None = None
    beta: float | None = None


@dataclass(eq=False)
class Formula:
    """A matrix with a row for each item of the batch. A bare Formula is one that is not understood.

    The same columns of the same value always give the same object.
    """


@dataclass(eq=False)
class Fixed(Formula):
    """A scalar, or a vector that is the same for all rows and in all iterations."""

    value: Value


@dataclass(eq=False)
class Linear(Formula):
    source: Value
    weights: Value


@dataclass(eq=False)
class Sum(Formula):
    terms: list[Formula]


@dataclass(eq=False)
class Product(Formula):
    left: Formula
    right: Formula

    def both_ways(self) -> list[tuple[Formula, Formula]]:
        return [(self.left, self.right), (self.right, self.left)]


@dataclass(eq=False)
class Complement(Formula):
    """1 - x, as in a GRU's update gate."""

    of: Formula


@dataclass(eq=False)
class Activated(Formula):
    activation: Activation
    argument: Formula


class Algebra:
    """Turns the values of a loop body into formulas. `b` slices weights outside the loop."""

    def __init__(self, b: Builder, invariants: Invariants) -> None:
        self._b = b
        self._invariants = invariants
        self._known: dict[tuple[Value, range], Formula] = {}
        self._depth = 0

    def of(self, value: Value, columns: range | None = None) -> Formula:
        value, width = _without_ones(value), width_of(value)
        key = value, columns or range(width or 0)
        if key not in self._known:
            self._depth += 1
            is_legible = width and value not in self._invariants and self._depth < _DEEPEST
            found = self._read(value.producer, *key) if is_legible and value.producer else None
            self._known[key] = found or Formula()
            self._depth -= 1
        return self._known[key]

    def _read(self, node: Node, value: Value, columns: range) -> Formula | None:
        x = node.inputs[0]
        if (offset := first_column(node, value)) is not None:
            return self.of(x, range(columns.start + offset, columns.stop + offset))
        if node.op == "MatMul":
            return self._product_with_weights(x, node.inputs[1], columns)
        if node.op == "Gemm" and node.attrs == {"transB": 1}:  # TFLite's FULLY_CONNECTED.
            product = self._product_with_weights(x, node.inputs[1], columns, is_transposed=True)
            biases = [self._operand(bias, value, columns) for bias in node.inputs[2:]]
            return product and Sum([product, *biases])
        if node.op in _DEFAULT_ALPHA:
            activation = Activation(node.op, node.attrs.get("alpha", _DEFAULT_ALPHA[node.op]))
            return Activated(activation, self.of(x, columns))
        if ramp := _hard_sigmoid(value):
            return Activated(ramp[0], self.of(ramp[1], columns))
        if node.op not in ("Add", "Mul", "Sub", "Sum"):
            return None
        operands = [self._operand(each, value, columns) for each in node.inputs]
        if node.op == "Sub":
            return Complement(operands[1]) if x.scalar == 1 else None
        return Product(*operands) if node.op == "Mul" else Sum(operands)

    def _operand(self, x: Value, result: Value, columns: range) -> Formula:
        """The formula for `columns` of `x`, after `x` is broadcast to the result's width."""
        if x not in self._invariants:
            return self.of(x, columns) if width_of(x) == width_of(result) else Formula()
        shape = x.static_shape
        if shape is None or math.prod(shape[:-1]) != 1:
            return Formula()
        flat = self._b.Reshape(self._invariants.hoist(x), [-1])
        if math.prod(shape) == 1:
            return Fixed(self._b.Squeeze(flat, [0]))
        return Fixed(slice_axis(self._b, flat, 0, columns.start, columns.stop))

    def _product_with_weights(
        self, x: Value, weights: Value, columns: range, *, is_transposed: bool = False
    ) -> Formula | None:
        if weights not in self._invariants or weights.rank != 2:
            return None
        b = self._b
        weights = self._invariants.hoist(weights)
        weights = b.Transpose(weights, perm=[1, 0]) if is_transposed else weights
        weights = slice_axis(b, weights, 1, columns.start, columns.stop)
        x = _without_ones(x)
        join = x.producer
        parts = join.inputs if join and join.op == "Concat" and join.attrs["axis"] == 1 else [x]
        if len(parts) == 1:
            return Linear(x, weights)
        terms: list[Formula] = []
        row = 0
        for part in parts:
            if not (width := width_of(part)):
                return None
            terms.append(Linear(_without_ones(part), slice_axis(b, weights, 0, row, row + width)))
            row += width
        return Sum(terms)


def width_of(matrix: Value) -> int | None:
    shape = matrix.shape or ()
    return shape[1] if len(shape) == 2 and isinstance(shape[1], int) else None


def first_column(node: Node, value: Value) -> int | None:
    """Where `value` starts in the node's input, if it is a run of that input's columns."""
    if node.op == "Split" and node.attrs["axis"] == 1 and width_of(node.inputs[0]):
        earlier = [width_of(part) for part in node.outputs[: node.outputs.index(value)]]
        return None if None in earlier else sum(filter(None, earlier))
    if node.op != "Slice" or len(node.inputs) < 4 or not (width := width_of(node.inputs[0])):
        return None
    starts, ends, axes, *steps = map(constant_ints, node.inputs[1:])
    if starts is None or ends is None or axes != [1] or steps not in ([], [[1]]):
        return None
    return range(width)[starts[0] : ends[0]].start


def _hard_sigmoid(value: Value) -> tuple[Activation, Value] | None:
    """Match a hard sigmoid, clip(slope * x + shift, 0, top) / top. Return it and its x."""
    found = match(P.Div(_RAMP, "top") | P.Mul(_RAMP, "scale") | _RAMP, value)
    top = found and found["top"].scalar
    if not found or not top or top < 0:
        return None
    scale = found["scale"].scalar if "scale" in found else 1 / top if value.op == "Div" else 1
    if scale is None or not math.isclose(scale * top, 1, rel_tol=1e-6):
        return None
    x, shift = _peeled(found["x"], "Add", 0.0)
    x, slope = _peeled(x, "Mul", 1.0)
    return Activation("HardSigmoid", slope / top, shift / top), x


def _peeled(value: Value, op: str, neutral: float) -> tuple[Value, float]:
    """Match `value` as `op` of a tensor and a scalar constant, and return the two."""
    if found := match(P[op]("x", Scalar("number")), value):
        return found["x"], found["number"]
    return value, neutral


def _without_ones(value: Value) -> Value:
    """`value` without factors of one, which is what Keras 2's dropout masks are at inference."""
    node = value.producer
    for factor, other in (node.inputs, node.inputs[::-1]) if node and node.op == "Mul" else ():
        keeps_columns = other.shape and value.shape and other.shape[1:] == value.shape[1:]
        if keeps_columns and is_filled_with(factor, 1):
            return other
    return value
