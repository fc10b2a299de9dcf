"""Build an Einsum from a MatMul for each pair of terms, with few Transposes and Reshapes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product as combinations
from string import ascii_letters
from typing import NamedTuple

from tfconv.errors import Unsupported
from tfconv.ir.builder import Builder
from tfconv.ir.graph import Value
from tfconv.ir.idioms import dim, product, rank_of, reshape


class Term(NamedTuple):
    """A tensor with a letter for each of its axes."""

    value: Value
    labels: str


class Plan(NamedTuple):
    """A product laid out as [batch, rows, inner] @ [batch, inner, columns]."""

    left: Term
    right: Term
    batch: str
    rows: str
    inner: str
    columns: str

    def cost(self, result: str) -> tuple[int, bool, int]:
        """A sort key: fewest Transposes, then weights on the right, which runtimes prepack."""
        layouts = [
            (self.left, self.batch + self.rows + self.inner),
            (self.right, self.batch + self.inner + self.columns),
        ]
        moves = sum(term.labels != order and not term.value.is_constant for term, order in layouts)
        moves += self.batch + self.rows + self.columns != result
        return moves, self.left.value.is_constant, len(self.columns)


def parse(equation: str, operands: Sequence[Value]) -> tuple[list[Term], str]:
    """The terms and the result's labels, in ASCII letters and with each ellipsis expanded."""
    inputs, arrow, result = equation.replace(" ", "").replace("...", ".").partition("->")
    subscripts = inputs.split(",")
    widths = [
        rank_of(x) - len(labels) + 1 if "." in labels else 0
        for labels, x in zip(subscripts, operands, strict=False)
    ]
    names = distinct("".join(subscripts).replace(".", ""))
    if not arrow:
        result = "." + "".join(sorted(name for name in names if inputs.count(name) == 1))
    misfit = Unsupported(f"has an equation, {equation!r}, that does not fit its inputs")
    is_valid = len(subscripts) == len(operands) and set(result) <= {*names, "."}
    if not is_valid or min(widths) < 0 or len(names) + max(widths) > len(ascii_letters):
        raise misfit
    letters = dict(zip(names, ascii_letters, strict=False))
    spare = ascii_letters[len(names) :][: max(widths)]

    def expanded(labels: str, width: int) -> str:
        return "".join(letters.get(label, spare[len(spare) - width :]) for label in labels)

    terms = [Term(x, expanded(s, n)) for x, s, n in zip(operands, subscripts, widths, strict=True)]
    if any(term.value.rank not in (None, len(term.labels)) for term in terms):
        raise misfit
    return terms, expanded(result, len(spare))


def contract(b: Builder, terms: list[Term], result: str, total: Callable[..., Value]) -> Value:
    """The Einsum of `terms`, in which no label repeats. `total` builds each ReduceSum."""

    def summed(term: Term, needed: str) -> Term:
        axes = [axis for axis, label in enumerate(term.labels) if label not in needed]
        labels = "".join(label for label in term.labels if label in needed)
        return Term(total(term.value, axes, keepdims=0), labels) if axes else term

    x, *waiting = terms
    while waiting:
        y = waiting.pop(0)
        needed = distinct(result + "".join(term.labels for term in waiting))
        # MatMul does not broadcast the axis that it sums.
        shared = "".join(n for n in x.labels if n in y.labels and _is_one(x, n) == _is_one(y, n))
        x, y = summed(x, needed + shared), summed(y, needed + shared)
        labels = "".join(label for label in needed if label in x.labels + y.labels)
        x = Term(_multiplied(b, x, y, labels), labels)
    return _arranged(b, summed(x, result), result)


def _is_one(term: Term, label: str) -> bool:
    return term.value.shape is not None and term.value.shape[term.labels.index(label)] == 1


def distinct(labels: str) -> str:
    return "".join(dict.fromkeys(labels))


def _multiplied(b: Builder, x: Term, y: Term, result: str) -> Value:
    if set(x.labels + y.labels) <= set(result):
        return b.Mul(_aligned(b, x, result), _aligned(b, y, result))
    left, right, batch, rows, inner, columns = min(
        _plans(x, y, result), key=lambda plan: plan.cost(result)
    )
    # Against a plain matrix, MatMul takes any number of row axes.
    row_groups = [rows] if batch or not rows else list(rows)
    matrices = b.MatMul(
        _grouped(b, left, [*batch, *row_groups, inner]),
        _grouped(b, right, [*batch, inner, columns]),
    )
    sizes = [dim(b, matrices, axis) for axis in range(len(batch))]
    sizes += [*_sizes(b, left, rows), *_sizes(b, right, columns)]
    return _arranged(b, Term(reshape(b, matrices, *sizes), batch + rows + columns), result)


def _plans(x: Term, y: Term, result: str) -> Iterator[Plan]:
    """Each way to order the operands, and the labels in each group of axes, for a MatMul."""
    for left, right in ((x, y), (y, x)):
        shared = set(left.labels) & set(right.labels)
        groups = [
            (shared & set(result), [left.labels, right.labels, result]),
            (set(left.labels) - shared, [left.labels, result]),
            (shared - set(result), [left.labels, right.labels]),
            (set(right.labels) - shared, [right.labels, result]),
        ]
        choices = [
            dict.fromkeys("".join(sorted(group, key=order.index)) for order in orders)
            for group, orders in groups
        ]
        yield from (Plan(left, right, *choice) for choice in combinations(*choices))


def _arranged(b: Builder, term: Term, order: str) -> Value:
    return b.Transpose(term.value, perm=[term.labels.index(label) for label in order])


def _grouped(b: Builder, term: Term, groups: Sequence[str]) -> Value:
    """With one axis for each group of labels."""
    sizes = [product(b, _sizes(b, term, group)) for group in groups]
    value = _arranged(b, term, "".join(groups))
    return value if all(len(group) == 1 for group in groups) else reshape(b, value, *sizes)


def _aligned(b: Builder, term: Term, order: str) -> Value:
    """Ready to broadcast against a tensor with the labels `order`."""
    value = _arranged(b, term, "".join(label for label in order if label in term.labels))
    missing = [axis for axis, label in enumerate(order) if label not in term.labels]
    return b.Unsqueeze(value, missing) if missing else value


def _sizes(b: Builder, term: Term, labels: str) -> list[Value]:
    return [dim(b, term.value, term.labels.index(label)) for label in labels]
