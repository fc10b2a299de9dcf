"""Recognize the formulas of an LSTM, a GRU or a plain recurrent cell."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfconv.ir import Builder, Value
from tfconv.optimizer.recurrent.algebra import (
    Activated,
    Activation,
    Algebra,
    Complement,
    Fixed,
    Formula,
    Linear,
    Product,
    Sum,
    width_of,
)

_NO_ACTIVATION = Activation("Affine", 1.0, 0.0)


@dataclass
class _Gate:
    """activation(sum of source @ weights + bias + products)."""

    activation: Activation
    bias: Value
    weights: dict[Value, Value] = field(default_factory=dict)
    products: list[Formula] = field(default_factory=list)


@dataclass
class Cell:
    """All that an ONNX node needs to take the cell's place, for one direction."""

    op: str
    source: Value
    """The cell's input at each step."""
    states: list[Value]
    """The body's inputs that hold the hidden state and, for an LSTM, the cell state."""
    weights: list[Value]
    """W, R and B."""
    attrs: dict[str, Any]
    peepholes: Value | None = None


class Recognizer:
    """`updates` gives the next value of each of a body's states, before any mask."""

    def __init__(self, b: Builder, algebra: Algebra, updates: Mapping[Value, Value]) -> None:
        self._b = b
        self._algebra = algebra
        self._updates = updates

    def cell(self, hidden: Value) -> Cell | None:
        """The cell whose hidden state this is."""
        if not width_of(hidden) or width_of(hidden) != width_of(self._updates[hidden]):
            return None
        update = self._algebra.of(self._updates[hidden])
        candidates = (*self._lstms(hidden, update), *self._grus(hidden, update))
        return next(filter(None, candidates), None) or self._plain(hidden, update)

    def _plain(self, hidden: Value, update: Formula) -> Cell | None:
        """h = f(x W + h R + b)"""
        gate = self._gate(update, hidden)
        return None if gate.products else self._cell("RNN", [hidden], [gate], [gate.activation])

    def _lstms(self, hidden: Value, update: Formula) -> Iterator[Cell | None]:
        """c = f * c + i * g, and then h = o * activation(c)"""
        for show, squashed in _factors(update):
            squash, new_memory = _unwrapped(squashed)
            memories = [
                c for c, new in self._updates.items() if self._algebra.of(new) is new_memory
            ]
            for memory in memories:
                old_memory = self._algebra.of(memory)
                for keep, (admit, proposal) in _blends(new_memory, old_memory):
                    gates = [self._gate(each, hidden) for each in (admit, show, keep, proposal)]
                    seen = [old_memory, new_memory, old_memory]
                    yield self._lstm([hidden, memory], gates, squash, seen)

    def _lstm(
        self, states: list[Value], gates: list[_Gate], squash: Activation, seen: list[Formula]
    ) -> Cell | None:
        *switches, proposal = gates
        peepholes = [self._peephole(g, memory) for g, memory in zip(switches, seen, strict=True)]
        if None in peepholes or proposal.products or len({g.activation for g in switches}) > 1:
            return None
        activations = [switches[0].activation, proposal.activation, squash]
        cell = self._cell("LSTM", states, gates, activations)
        if cell and any(gate.products for gate in switches):
            cell.peepholes = self._b.Unsqueeze(self._b.Concat(*peepholes, axis=0), [0])
        return cell

    def _peephole(self, gate: _Gate, memory: Formula) -> Value | None:
        """A gate's peephole weights, or None if it has any other elementwise product."""
        weights = self._zeros(gate.bias)
        for product in gate.products:
            factor = _other_factor(product, memory)
            if not isinstance(factor, Fixed):
                return None
            weights = self._b.Add(weights, factor.value)
        return weights

    def _grus(self, hidden: Value, update: Formula) -> Iterator[Cell | None]:
        """h = z * h + (1 - z) * n, where the candidate n takes h through the reset gate r"""
        for keep, (rest, proposal) in _blends(update, self._algebra.of(hidden)):
            if isinstance(rest, Complement) and rest.of is keep:
                yield from self._gru_resetting_after(hidden, keep, proposal)
                yield from self._gru_resetting_before(hidden, keep, proposal)

    def _gru_resetting_after(
        self, hidden: Value, keep: Formula, proposal: Formula
    ) -> Iterator[Cell | None]:
        """n = g(x W + b + r * (h R + b'))"""
        gate = self._gate(proposal, hidden)
        if len(gate.products) != 1 or hidden in gate.weights:
            return
        for reset, recalled in _factors(gate.products[0]):
            inner = self._gate(recalled, hidden)
            if (
                inner.activation is _NO_ACTIVATION
                and [*inner.weights] == [hidden]
                and not inner.products
            ):
                whole = _Gate(gate.activation, gate.bias, gate.weights | inner.weights)
                yield self._gru(hidden, keep, reset, whole, inner.bias)

    def _gru_resetting_before(
        self, hidden: Value, keep: Formula, proposal: Formula
    ) -> Iterator[Cell | None]:
        """n = g(x W + (r * h) R + b)"""
        gate = self._gate(proposal, hidden)
        for source in [] if gate.products or hidden in gate.weights else gate.weights:
            if reset := _other_factor(self._algebra.of(source), self._algebra.of(hidden)):
                weights = {hidden if x is source else x: w for x, w in gate.weights.items()}
                whole = _Gate(gate.activation, gate.bias, weights)
                yield self._gru(hidden, keep, reset, whole, None)

    def _gru(
        self,
        hidden: Value,
        keep: Formula,
        reset: Formula,
        proposal: _Gate,
        inner_bias: Value | None,
    ) -> Cell | None:
        z, r = self._gate(keep, hidden), self._gate(reset, hidden)
        if z.products or r.products or z.activation != r.activation:
            return None
        activations = [z.activation, proposal.activation]
        cell = self._cell("GRU", [hidden], [z, r, proposal], activations, inner_bias)
        if cell:
            cell.attrs["linear_before_reset"] = int(inner_bias is not None)
        return cell

    def _cell(
        self,
        op: str,
        states: list[Value],
        gates: list[_Gate],
        activations: list[Activation],
        inner_bias: Value | None = None,
    ) -> Cell | None:
        """`gates` are in ONNX's order, and each may read only the hidden state and one input."""
        b, hidden = self._b, states[0]
        sources = [source for source in gates[0].weights if source is not hidden]
        if len(sources) != 1 or any({*gate.weights} != {*sources, hidden} for gate in gates):
            return None
        matrices = [
            b.Transpose(b.Concat(*(gate.weights[x] for gate in gates), axis=1), perm=[1, 0])
            for x in (*sources, hidden)
        ]
        zeros = self._zeros(gates[0].bias)
        biases = [gate.bias for gate in gates] + [zeros] * (len(gates) - 1) + [inner_bias or zeros]
        weights = [b.Unsqueeze(each, [0]) for each in (*matrices, b.Concat(*biases, axis=0))]
        attrs = {
            "hidden_size": width_of(hidden),
            "activations": [each.name for each in activations],
            "activation_alpha": [a.alpha for a in activations if a.alpha is not None] or None,
            "activation_beta": [a.beta for a in activations if a.beta is not None] or None,
        }
        return Cell(op, sources[0], states, weights, attrs)

    def _gate(self, formula: Formula, hidden: Value) -> _Gate:
        b = self._b
        activation, argument = _unwrapped(formula)
        gate = _Gate(activation, b.const(np.zeros(width_of(hidden) or 0), hidden.dtype))
        pending = [argument]
        while pending:
            term = pending.pop()
            if isinstance(term, Sum):
                pending += term.terms
            elif isinstance(term, Fixed):
                gate.bias = b.Add(gate.bias, term.value)
            elif isinstance(term, Linear) and term.source not in gate.weights:
                gate.weights[term.source] = term.weights
            else:
                gate.products.append(term)
        return gate

    def _zeros(self, like: Value) -> Value:
        return self._b.const(np.zeros(like.static_shape or ()), like.dtype)


def _unwrapped(formula: Formula) -> tuple[Activation, Formula]:
    if isinstance(formula, Activated):
        return formula.activation, formula.argument
    return _NO_ACTIVATION, formula


def _factors(formula: Formula) -> list[tuple[Formula, Formula]]:
    return formula.both_ways() if isinstance(formula, Product) else []


def _other_factor(formula: Formula, factor: Formula) -> Formula | None:
    return next((other for one, other in _factors(formula) if one is factor), None)


def _blends(formula: Formula, old: Formula) -> Iterator[tuple[Formula, tuple[Formula, Formula]]]:
    """Each way to read `formula` as a * old + b * c, as a and (b, c)."""
    if isinstance(formula, Sum) and len(formula.terms) == 2:
        for kept, added in (formula.terms, formula.terms[::-1]):
            if share := _other_factor(kept, old):
                yield from ((share, pair) for pair in _factors(added))
