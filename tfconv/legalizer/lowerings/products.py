"""Gemm and Einsum as MatMul, and MatMul as a sum of products."""

from __future__ import annotations

from functools import partial

from tfconv.ir import Builder, Value
from tfconv.ir.contraction import Term, contract, parse
from tfconv.ir.idioms import dim, iota, rank_of, stack
from tfconv.legalizer.registry import lowering
from tfconv.legalizer.workarounds.reductions import exact_sum


@lowering("Gemm")
def gemm(
    b: Builder,
    x: Value,
    y: Value,
    bias: Value | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    x = b.Transpose(x, perm=[1, 0]) if transA else x
    result = b.MatMul(x, b.Transpose(y, perm=[1, 0]) if transB else y)
    result = result if alpha == 1 else b.Mul(result, alpha)
    return b.Add(result, bias if beta == 1 else b.Mul(bias, beta)) if bias else result


@lowering("MatMul")
def sum_of_products(b: Builder, x: Value, y: Value) -> Value | None:
    if not x.dtype.is_integer:
        return None
    if rank_of(y) == 1:
        return exact_sum(b, b.Mul(x, y), [-1], keepdims=0)
    products = b.Mul(b.Unsqueeze(x, [-1]), y if rank_of(x) == 1 else b.Unsqueeze(y, [-3]))
    return exact_sum(b, products, [-2], keepdims=0)


@lowering("Einsum")
def einsum(b: Builder, *xs: Value, equation: str) -> Value:
    terms, result = parse(equation, xs)
    return contract(b, [_without_repeats(b, t) for t in terms], result, partial(exact_sum, b))


def _without_repeats(b: Builder, term: Term) -> Term:
    """A repeated label takes a diagonal."""
    x, labels = term
    for label in dict.fromkeys(labels):
        while labels.count(label) > 1:
            first = labels.index(label)
            pair = [first, labels.index(label, first + 1)]
            rest = [axis for axis in range(len(labels)) if axis not in pair]
            diagonal = stack(b, [iota(b, dim(b, x, first))] * 2, axis=1)
            x = b.GatherND(b.Transpose(x, perm=pair + rest), diagonal)
            labels = label + "".join(labels[axis] for axis in rest)
    return Term(x, labels)
