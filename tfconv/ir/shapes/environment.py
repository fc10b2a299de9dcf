"""The equalities between symbolic sizes that hold whenever the model runs without an error."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np

from tfconv.ir import dims
from tfconv.ir.dims import Dim, Inequality, Shape, Symbol, Variable, variables_in
from tfconv.ir.graph import Graph, Value


class ShapeEnv:
    """Solves each equality for one variable, and substitutes that in every value's shape.

    So `==` on the dims of two values sees all that has been learned. The dims themselves never
    change, and the source graph, which shares them, is unaffected.
    """

    def __init__(self) -> None:
        self.is_learning = False
        self._solved: dict[Variable, Dim] = {}
        self._exact: set[Variable] = set()  # Quotients that leave no remainder.
        self._resolved: dict[Variable | Symbol, Dim] = {}
        self._unaffected: set[Variable] = set()  # Those that are known to resolve to themselves.
        self._likely: dict[tuple[Dim, Dim], None] = {}
        self._inputs: set[Variable] = set()
        self._order: dict[Variable, int] = {}
        self._dependents: dict[Variable, dict[Value | Variable, None]] = {}

    @contextmanager
    def learning(self, graph: Graph) -> Iterator[None]:
        """Record what the nodes built meanwhile require. Rewrites build on trial, so they don't."""
        self.is_learning = True
        for value in graph.inputs:
            self._inputs |= {v for v in _reachable(value.shape or ()) if not v.function}
            self.add(value)
        try:
            yield
        finally:
            self.is_learning = False
            self._dependents.clear()

    def proves(self, claim: bool | Inequality) -> bool:
        """Whether a comparison such as `n >= 1` is certain."""
        if isinstance(claim, Inequality):
            return dims.bounds_of(self.resolve(claim.margin)).low >= 0
        return claim

    def equate(self, graph: Graph, a: Dim, b: Dim) -> None:
        """Record that `graph` fails unless `a == b`.

        A subgraph may not run at all, so it constrains only the sizes that arise inside it.
        """
        if self.is_learning and not self._solve(a, b, graph.depth):
            self._likely[a, b] = None

    def assume(self, variable: Variable, dim: Dim) -> None:
        """Make `resolve` give `dim` for `variable`. For a rule's own, temporary environment."""
        if variable not in _reachable([self.resolve(dim)]):
            self._solved[variable] = dim
            self._resolved.clear()

    def note_broadcast(self, operands: Sequence[Value]) -> None:
        """Sizes that broadcast need not be equal, but `example_shapes` makes them so."""
        for x, y in pairwise(operands):
            for a, b in zip(reversed(x.shape or ()), reversed(y.shape or ()), strict=False):
                if a != b and 1 not in (a, b):
                    self._likely[a, b] = None

    def example_shapes(
        self, shapes: Sequence[Shape], choose: Callable[[Symbol], int]
    ) -> list[Shape]:
        """Sizes for the model's input `shapes` that meet the recorded equalities where possible.

        Broadcasts and what subgraphs require count too. `choose` picks each independent size.
        """
        trial = ShapeEnv()
        trial._solved, trial._inputs, trial._order = dict(self._solved), self._inputs, self._order
        for a, b in self._likely:
            trial._solve(a, b, 0)
        for dim in (dim for shape in shapes for dim in shape):
            free = [v for v in _reachable([trial.resolve(dim)]) if not v.function]
            for variable in sorted(free, key=repr):
                trial._solved[variable] = choose(variable.symbol)
            trial._resolved.clear()
        return [tuple(map(trial.resolve, shape)) for shape in shapes]

    def refine(self, graph: Graph, value: Value, shape: Sequence[Dim | None] | None) -> None:
        """Record that `value` has `shape` whenever `graph` runs. A dim of None says nothing."""
        if shape is None or value.graph is not graph:
            return
        known = value.shape if value.rank == len(shape) else None
        pairs = list(zip(known or dims.unknown_shape(len(shape)), shape, strict=True))
        if value.producer or value.shape is None:
            value.shape = tuple(
                old if new is None or isinstance(old, int) else new for old, new in pairs
            )
            self.add(value)
        for old, new in pairs if known else ():
            if new is not None and old != new:
                self.equate(graph, old, new)

    def add(self, value: Value) -> None:
        """Bring a new or changed value up to date, and keep it so while learning."""
        if value.elements is None and dims.is_static(value.shape or ()):
            return
        variables = value.place_variables()
        if (self._solved or self._exact) and not self._unaffected.issuperset(variables):
            value.shape = self.resolve_shape(value.shape)
            if value.elements is not None:
                resolved = [e and self.resolve(e) for e in value.elements.flat]
                value.elements = np.array(resolved, object).reshape(value.elements.shape)
            variables = value.place_variables()
        for variable in variables if self.is_learning else ():
            self._dependents_of(variable)[value] = None

    def resolve_shape(self, shape: Shape | None) -> Shape | None:
        """For comparing a shape that was computed from others with a value's."""
        return shape and tuple(map(self.resolve, shape))

    def resolve(self, dim: Dim) -> Dim:
        """`dim` in terms of the variables that are still unsolved."""
        if not isinstance(dim, Symbol):
            return dim
        if dim not in self._resolved:
            terms = [self._resolve_term(*term) for term in dim.terms.items()]
            self._resolved[dim] = sum(terms)
        return dims.as_size(self._resolved[dim]) if dim.is_size else self._resolved[dim]

    def _resolve_term(self, variables: Sequence[Variable], factor: int) -> Dim:
        term = dims.product([factor, *map(self._resolve_variable, variables)])
        for quotient in self._exact.intersection(variables):
            dividend, divisor = quotient.operands
            if (rest := dims.exact_quotient(term, quotient.symbol * divisor)) is not None:
                return rest * self.resolve(dividend)
        return term

    def _resolve_variable(self, variable: Variable) -> Dim:
        if variable not in self._resolved:
            self._resolved[variable] = variable.symbol  # Solutions may lead back to it.
            found = self._solved.get(variable)
            if found is None and variable.function:
                operands = tuple(map(self.resolve, variable.operands))
                found = variable.function(*operands) if operands != variable.operands else None
            if found is not None:
                self._resolved[variable] = dims.as_size(self.resolve(found))
            elif variable not in self._exact:
                self._unaffected.add(variable)
        return self._resolved[variable]

    def _solve(self, a: Dim, b: Dim, depth: int) -> bool:
        """Eliminate a variable that lies at `depth` or deeper, the newest if there is a choice."""
        zero: Any = self.resolve(a) - self.resolve(b)
        if not isinstance(zero, Symbol):
            return True
        zero = dims.exact_quotient(zero, math.gcd(*zero.terms.values()))
        variables = variables_in([zero])
        if not all(variable in self._order for variable in variables):
            return False
        for variable in sorted(variables, key=self._order.__getitem__, reverse=True):
            # A named variable stays, so that its name reaches the ONNX model, unless it is fixed.
            is_kept = variable.name and self.is_learning and len(variables) > 1
            if (variable.depth or 0) < depth or is_kept:
                continue
            if (solution := self._solution(zero, variable)) is not None:
                self._solved[variable] = solution
            elif variable.function is dims.floordiv and _is_remainder(zero, variable):
                self._exact.add(variable)
            else:
                continue
            self._update_dependents(variable)
            return True
        return False

    def _solution(self, zero: Symbol, variable: Variable) -> Dim | None:
        """`variable` as a sum of sizes that are known no later than it is."""
        sign = zero.terms.get((variable,), 0)
        solution = variable.symbol - zero * sign
        if abs(sign) != 1 or not dims.is_size(solution) or variable in _reachable([solution]):
            return None
        return solution if self._age(solution) <= self._age(variable.symbol) else None

    def _age(self, dim: Dim) -> int:
        free = (v for v in _reachable([dim]) if not v.function and v not in self._inputs)
        return max((self._order.get(variable, 0) for variable in free), default=-1)

    def _dependents_of(self, variable: Variable) -> dict[Value | Variable, None]:
        if variable not in self._dependents:
            for operand in variables_in(variable.operands if variable.function else ()):
                self._dependents_of(operand)[variable] = None
            self._dependents[variable] = {}
            self._order.setdefault(variable, len(self._order))
        return self._dependents[variable]

    def _update_dependents(self, variable: Variable) -> None:
        self._resolved.clear()
        self._unaffected.clear()
        pending: list[Value | Variable] = [variable]
        seen = set(pending)
        for each in pending:
            if isinstance(each, Value):
                self.add(each)
            else:
                pending += (new := [x for x in self._dependents.get(each, ()) if x not in seen])
                seen.update(new)


def _is_remainder(dim: Symbol, quotient: Variable) -> bool:
    """Whether the division that gives `quotient` leaves a constant multiple of `dim`."""
    dividend, divisor = quotient.operands
    return isinstance(dims.exact_quotient(dividend - quotient.symbol * divisor, dim), int)


def _reachable(roots: Iterable[Dim]) -> set[Variable]:
    """The variables in `roots`, and those that they are computed from."""
    pending, found = variables_in(roots), set[Variable]()
    while pending:
        if (variable := pending.pop()) not in found:
            found.add(variable)
            pending += variables_in(variable.operands if variable.function else ())
    return found
