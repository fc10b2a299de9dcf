"""Symbolic sizes: integer polynomials over variables that are known only at run time.

`==` compares polynomials, so `n + 2 - 2 == n`, and two variables always differ. What a model's ops
require of the variables is recorded elsewhere, in a `ShapeEnv`, so dims can be shared freely.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Hashable, Iterable
from functools import reduce
from typing import Any, TypeAlias

from tfconv.ir import intervals
from tfconv.ir.intervals import Bounds

_NON_NEGATIVE = Bounds(0, math.inf)
# Beyond these a formula says nothing useful, and arithmetic on it only gets slower.
_MOST_TERMS = 16
_HIGHEST_DEGREE = 16
_DEEPEST_NESTING = 48


class Variable:
    """A non-negative integer. It is free, or `function` computes it from `operands`."""

    def __init__(self, name: str = "") -> None:
        self.name = name  # One that the user gave.
        self.label = ""  # Otherwise it prints as the axis on which it first appeared.
        self.depth: int | None = None  # The nesting level of the graph in which it arises.
        self.bounds = _NON_NEGATIVE
        self.function: Callable[..., Dim | None] | None = None
        self.operands: tuple[Any, ...] = ()
        self.nesting = 0
        self.derived: dict[Hashable, Variable] = {}  # So that equal formulas share a variable.

    def __repr__(self) -> str:
        if self.name or self.label or not self.function:
            return self.name or re.sub(r"\W", "_", self.label, flags=re.ASCII) or "?"
        operands = list(map(str, self.operands)) if self.nesting < 4 else ["..."]
        if self.function is broadcast_dim:
            operands.sort()
        return f"{self.function.__name__.strip('_')}({', '.join(operands)})"

    @property
    def symbol(self) -> Symbol:
        return Symbol({(self,): 1}, True)

    def place(self, depth: int, label: str) -> int:
        """Record that it appears in a graph at `depth`, and return its own depth."""
        if self.depth is None or self.depth > depth:
            depths = [each.place(depth, label) for each in variables_in(self.operands)]
            self.depth, self.label = (
                max(depths, default=depth),
                "" if depths else self.label or label,
            )
        return self.depth


_Product: TypeAlias = tuple[Variable, ...]


class Inequality:
    """The claim that `margin` is not negative, as `n >= 1` makes it."""

    def __init__(self, margin: Dim) -> None:
        self.margin = margin

    def __bool__(self) -> bool:
        raise TypeError("a symbolic comparison has no truth value; pass it to ShapeEnv.proves")


class Symbol:
    """An integer that is not known before run time. `is_size` says that it is never negative."""

    __slots__ = ("_hash", "is_size", "terms")

    def __init__(self, terms: dict[_Product, int], is_size: bool) -> None:
        self.terms = terms
        self.is_size = is_size
        self._hash = 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbol) and self.terms == other.terms

    def __hash__(self) -> int:
        self._hash = self._hash or hash(frozenset(self.terms.items()))
        return self._hash

    def __repr__(self) -> str:
        terms = [(not p, sorted(map(repr, p)), factor) for p, factor in self.terms.items()]
        text = "+".join("*".join([str(factor), *names]) for _, names, factor in sorted(terms))
        return re.sub(r"(^|[-+])1\*", r"\1", text).replace("+-", "-")

    def __add__(self, other: Dim) -> Dim:
        if other == 0:
            return self
        terms = dict(self.terms)
        for variables, factor in _terms(other).items():
            terms[variables] = terms.get(variables, 0) + factor
        return _dim(terms, self.is_size and is_size(other))

    def __mul__(self, other: Dim) -> Dim:
        if other == 1:
            return self
        terms: dict[_Product, int] = {}
        for (left, a), (right, b) in itertools.product(self.terms.items(), _terms(other).items()):
            variables = tuple(sorted(left + right, key=id))
            terms[variables] = terms.get(variables, 0) + a * b
        return _dim(terms, self.is_size and is_size(other))

    def __sub__(self, other: Dim) -> Dim:
        return self + other * -1

    def __rsub__(self, other: Dim) -> Dim:
        return self * -1 + other

    def __floordiv__(self, other: Dim) -> Dim:
        """For sizes only: the quotient is taken to be non-negative."""
        return floordiv(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return floordiv(other, self)

    def __ge__(self, other: Dim) -> Inequality:
        return Inequality(self - other)

    def __gt__(self, other: Dim) -> Inequality:
        return Inequality(self - other - 1)

    def __le__(self, other: Dim) -> Inequality:
        return Inequality(other - self)

    def __lt__(self, other: Dim) -> Inequality:
        return Inequality(other - self - 1)

    __radd__ = __add__
    __rmul__ = __mul__

    @property
    def variable(self) -> Variable | None:
        """The variable that it equals, if it is no more than that."""
        (variables, factor), *others = self.terms.items()
        return variables[0] if not others and factor == len(variables) == 1 else None


Dim: TypeAlias = int | Symbol
Shape: TypeAlias = tuple[Dim, ...]


def unknown(name: str = "") -> Symbol:
    """A size that equals no other. A `name` reaches the ONNX model's inputs and outputs."""
    return Variable(name).symbol


def unknown_shape(rank: int) -> Shape:
    return tuple(unknown() for _ in range(rank))


def shape_from(sizes: Iterable[int | None] | None) -> Shape | None:
    """A shape as TensorFlow writes it, where -1 or None is any size."""
    if sizes is None:
        return None
    return tuple(unknown() if size is None or size < 0 else int(size) for size in sizes)


def variables_in(dims: Iterable[object]) -> list[Variable]:
    return [v for dim in dims if type(dim) is Symbol for term in dim.terms for v in term]


def derived(function: Callable[..., Any], *operands: Any, bounds: Bounds = _NON_NEGATIVE) -> Symbol:
    """A variable for `function(*operands)`, a size that no polynomial expresses.

    At least one operand is a symbol. `function` is called again when more is known of them.
    """
    variables, key = variables_in(operands), (function, *operands)
    table = min(variables, key=id).derived
    if key not in table:
        table[key] = variable = Variable()
        variable.bounds = intervals.largest(bounds, Bounds(0, 0))
        # That an operand is a size may hold only in the branch that asks first.
        variable.operands = tuple(
            _dim(x.terms, False) if type(x) is Symbol else x for x in operands
        )
        if (nesting := max(each.nesting for each in variables)) < _DEEPEST_NESTING:
            variable.function, variable.nesting = function, nesting + 1
    return table[key].symbol


def bounds_of(dim: Dim) -> Bounds:
    total = Bounds(0, 0)
    for variables, factor in _terms(dim).items():
        term = reduce(intervals.multiply, (v.bounds for v in variables), Bounds(factor, factor))
        total = intervals.add(total, term)
    return intervals.largest(total, Bounds(0, 0)) if is_size(dim) else total


def is_size(dim: Dim) -> bool:
    return dim.is_size if isinstance(dim, Symbol) else dim >= 0


def is_at_least(a: Dim, b: Dim) -> bool:
    """Whether `a >= b` for all values of the variables."""
    return bounds_of(a - b).low >= 0 or bounds_of(a).low >= bounds_of(b).high


def as_size(dim: Dim) -> Dim:
    """`dim`, known to be non-negative because some tensor has it."""
    return Symbol(dim.terms, True) if isinstance(dim, Symbol) and not dim.is_size else dim


def is_static(shape: Shape | None) -> bool:
    return shape is not None and Symbol not in map(type, shape)


def product(dims: Iterable[Dim]) -> Dim:
    return math.prod(dims)


def ceil_div(dim: Dim, divisor: int) -> Dim:
    return (dim + (divisor - 1)) // divisor


def floordiv(dividend: Dim, divisor: Dim) -> Dim:
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor if divisor else 0  # An op that divides so fails at run time.
    # A constant term may leave a remainder: (4n + 3) // 2 is 2n + 1.
    spare = _terms(dividend).get((), 0) % divisor if isinstance(divisor, int) and divisor > 0 else 0
    if (exact := exact_quotient(dividend - spare, divisor)) is not None:
        return as_size(exact)
    a, b = bounds_of(dividend), bounds_of(divisor)
    low = a.low // b.high if a.low > 0 and 0 < b.high < math.inf else 0
    return derived(floordiv, dividend, divisor, bounds=Bounds(low, max(a.high, 0)))


def exact_quotient(dividend: Dim, divisor: Dim) -> Dim | None:
    """The polynomial whose product with `divisor` is `dividend`, by long division."""

    def leading(dim: Dim) -> tuple[_Product, int]:
        return max(_terms(dim).items(), key=lambda term: (len(term[0]), *map(id, term[0])))

    (factors, scale), quotient = leading(divisor), dict[_Product, int]()
    while dividend != 0:
        variables, factor = leading(dividend)
        left = list(variables)
        for variable in factors:
            if variable not in left:
                return None
            left.remove(variable)
        if not scale or factor % scale or tuple(left) in quotient or len(quotient) == _MOST_TERMS:
            return None
        quotient[tuple(left)] = factor // scale
        dividend -= _dim({tuple(left): factor // scale}, False) * divisor
    return _dim(quotient, False)


def maximum(a: Dim, b: Dim) -> Dim | None:
    """The larger of two dims. None if that is undecided and the result may be negative."""
    if (keeps_a := is_at_least(a, b)) or is_at_least(b, a):
        return a if keeps_a else b
    bounds = intervals.largest(bounds_of(a), bounds_of(b))
    return derived(maximum, a, b, bounds=bounds) if bounds.low >= 0 else None


def minimum(a: Dim, b: Dim) -> Dim | None:
    if (keeps_a := is_at_least(b, a)) or is_at_least(a, b):
        return a if keeps_a else b
    bounds = intervals.smallest(bounds_of(a), bounds_of(b))
    return derived(minimum, a, b, bounds=bounds) if bounds.low >= 0 else None


def broadcast_dim(*dims: Dim) -> Dim | None:
    """The size to which `dims` broadcast, or None if they cannot."""
    distinct = [dim for dim in dict.fromkeys(dims) if dim != 1]
    if len(distinct) < 2:
        return distinct[0] if distinct else 1
    if numbers := [dim for dim in distinct if not isinstance(dim, Symbol)]:
        return None if numbers[1:] else numbers[0]
    members = {member for dim in distinct for member in _operands(dim, broadcast_dim) or [dim]}
    # With a cap above 1, min(n, cap) broadcasts with n only if it is n.
    for member in list(members):
        for cap, n in itertools.permutations(_operands(member, minimum), 2):
            if isinstance(cap, int) and cap > 1 and n in members:
                members.remove(member)
    if len(members) == 1:
        return as_size(members.pop())
    bounds = intervals.union(*map(bounds_of, distinct)) or _NON_NEGATIVE
    return derived(broadcast_dim, *sorted(members, key=hash), bounds=bounds)


def narrowed_broadcasts(before: Shape, after: Shape) -> dict[Variable, Dim]:
    """The broadcast sizes in `before` that `after` replaces with one of their operands.

    A Reshape between the two fails unless those broadcasts leave that operand as it is.
    """
    had, kept = variables_in(before), variables_in(after)
    return {
        wide: narrow.symbol
        for wide in had
        if wide.function is broadcast_dim and wide not in kept
        for narrow in kept
        if kept.count(narrow) > had.count(narrow)
        and broadcast_dim(wide.symbol, narrow.symbol) == wide.symbol
    }


def _operands(dim: Dim, function: Callable[..., Any]) -> Shape:
    variable = dim.variable if isinstance(dim, Symbol) else None
    return variable.operands if variable and variable.function is function else ()


def _terms(dim: Dim) -> dict[_Product, int]:
    return dim.terms if isinstance(dim, Symbol) else {(): int(dim)}


def _dim(terms: dict[_Product, int], non_negative: bool) -> Dim:
    terms = {variables: factor for variables, factor in terms.items() if factor}
    if not any(terms):
        return terms.get((), 0)
    if len(terms) > _MOST_TERMS or max(map(len, terms)) > _HIGHEST_DEGREE:
        return unknown() if non_negative else unknown() - unknown()
    return Symbol(terms, non_negative or min(terms.values()) > 0)
