"""Einsum, as a MatMul.

That runs faster than ONNX's Einsum, needs no opset 12, and lets a weight be laid out beforehand.
"""

from __future__ import annotations

from tfconv.handlers.common.complex_algebra import bilinear, each_part
from tfconv.handlers.common.operands import Complex
from tfconv.handlers.registry import complex_handler, handler
from tfconv.ir import Builder, Value
from tfconv.ir.contraction import Term, contract, distinct, parse
from tfconv.ir.idioms import dim, iota, reshape


@handler("Einsum", "Contraction")
def einsum(b: Builder, operands: list[Value], *, equation: str) -> Value:
    """A Contraction is an Einsum in which no term repeats a label."""
    terms, result = parse(equation, operands)
    kept = distinct(result)
    value = contract(b, [_diagonal(b, term) for term in terms], kept, b.ReduceSum)
    return _spread_on_diagonals(b, Term(value, kept), result)


@complex_handler("Einsum", "Contraction")
def complex_einsum(b: Builder, operands: list[Complex], *, equation: str) -> Complex:
    def real_einsum(*parts: Value) -> Value:
        return einsum(b, list(parts), equation=equation)

    if len(operands) == 1:
        return each_part(real_einsum, operands[0])
    return bilinear(b, real_einsum, *operands)


def _diagonal(b: Builder, term: Term) -> Term:
    labels = distinct(term.labels)
    if labels == term.labels:
        return term
    return Term(b.Einsum(term.value, equation=f"{term.labels}->{labels}"), labels)


def _spread_on_diagonals(b: Builder, term: Term, result: str) -> Value:
    """TensorFlow lets a result repeat a label, as in "i->ii"."""
    repeats = [axis for axis, label in enumerate(result) if result.index(label) != axis]
    value = b.Unsqueeze(term.value, repeats) if repeats else term.value
    for axis in repeats:
        positions = iota(b, dim(b, term.value, term.labels.index(result[axis])))
        here, there = (
            reshape(b, positions, [-1] + [1] * (len(result) - 1 - at))
            for at in (axis, result.index(result[axis]))
        )
        value = b.Where(b.Equal(here, there), value, 0)
    return value
