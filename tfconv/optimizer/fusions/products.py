"""Match a product in any order and grouping, with its constant factors gathered into one."""

from __future__ import annotations

import math
from itertools import permutations

from tfconv.ir import Value
from tfconv.ir.rewrite import Pattern, Var
from tfconv.ir.rewrite.pattern import Captures

_MOST_STEPS = 12


class Product(Pattern):
    """A tree of Mul, Div and Neg that is `number` times `terms`. A string captures the number."""

    ops = frozenset({"Div", "Mul", "Neg"})

    def __init__(self, number: float | str, *terms: Pattern) -> None:
        self.number, self.terms = number, terms

    def search(self, value: Value, found: Captures) -> list[Captures]:
        if value.op not in self.ops:
            return []
        captured = [found.get(term.name) for term in self.terms if isinstance(term, Var)]
        number, others = _factors(value, captured)
        if isinstance(self.number, str):
            found = {**found, self.number: number}
        elif not is_close(number, self.number):
            return []
        matches = []
        for factors in permutations(others) if len(others) == len(self.terms) else ():
            ways = [found]
            for term, factor in zip(self.terms, factors, strict=True):
                ways = [extended for way in ways for extended in term.search(factor, way)]
            matches += ways
        return matches


def is_close(number: float, wanted: float) -> bool:
    """Equal but for the rounding of float32."""
    return math.isclose(number, wanted, rel_tol=1e-6)


def finite_number(value: Value, x: Value) -> float | None:
    """The number in a float constant that broadcasts with `x` and leaves its shape as it is."""
    if (value.rank or 0) > (x.rank or 0) or not x.dtype.is_float:
        return None
    number = value.scalar
    return number if number is not None and math.isfinite(number) else None


def _factors(value: Value, whole: list[Value | None]) -> tuple[float, list[Value]]:
    """A product as a number times other values. Those in `whole` are not taken apart."""
    number, others, pending = 1.0, [], [value]
    for _ in range(_MOST_STEPS):
        if not pending:
            break
        factor = pending.pop()
        node = None if factor in whole else factor.producer
        if factor.rank == 0 and (scalar := finite_number(factor, value)) is not None:
            number *= scalar
        elif node and node.op == "Mul":
            pending += node.inputs
        elif node and node.op == "Neg":
            number, pending = -number, [*pending, node.inputs[0]]
        elif node and node.op == "Div" and (divisor := finite_number(*node.inputs[::-1])):
            number, pending = number / divisor, [*pending, node.inputs[0]]
        else:
            others.append(factor)
    return number, others + pending
