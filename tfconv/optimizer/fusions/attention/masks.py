"""Reduce what a layer does to its scores to one scale and one additive mask."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from tfconv.ir import Builder, DType, Value
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.rewrite import P, Var, match
from tfconv.ir.shapes import magnitude
from tfconv.optimizer.fusions.attention.layers import Layer, Step, scalar_factor
from tfconv.optimizer.fusions.attention.views import View, arranged, leaves, unfused
from tfconv.optimizer.fusions.products import Product
from tfconv.optimizer.queries import LARGEST_MODERATE
from tfconv.optimizer.simplify.measuring import SizeBuilder

# Adding this to a score gives just this, so the sum is the same as a choice between the two.
ABSORBING = -1e30
_LOWEST = np.finfo(np.float32).min
_DEEPEST_LOOK = 24
_BOOLEAN = P.Cast(Var("condition").having(dtype=DType.BOOL))
_PENALTY = Product("fill", P.Sub(1, _BOOLEAN))


class Bias(NamedTuple):
    """`view` times `factor` is added to the scores."""

    view: View
    factor: float


class Choice(NamedTuple):
    """The scores are kept where `view` equals `keeps`, and are `fill` elsewhere."""

    view: View
    keeps: bool
    fill: float


@dataclass
class Scoring:
    scale: float
    terms: list[Bias | Choice] = field(default_factory=list)
    gate: Choice | None = None
    """The choice that also zeroes the weights, so that a wholly masked row gives zeros."""


def read_scoring(layer: Layer) -> Scoring:
    """Raises Declined if no additive mask gives the layer's result."""
    scoring = Scoring(layer.scale)
    middle = [step.node.op for step in layer.steps].index("Softmax")
    for step in layer.steps[:middle]:
        if (found := scalar_factor(step.node)) and found[0] is step.node.inputs[step.position]:
            scoring.scale *= found[1]
            scoring.terms = [_scaled(term, found[1]) for term in scoring.terms]
        else:
            scoring.terms.append(_term(step))
    if not 1 / LARGEST_MODERATE < scoring.scale < LARGEST_MODERATE:
        raise unfused("its scale is extreme")
    if after := layer.steps[middle + 1 :]:
        scoring.gate = _gate(after, scoring.terms)
        scoring.terms[-1] = scoring.gate
    _make_choices_absorbing(scoring.terms)
    return scoring


def _scaled(term: Bias | Choice, factor: float) -> Bias | Choice:
    if isinstance(term, Bias):
        return term._replace(factor=term.factor * factor)
    return term._replace(fill=term.fill * factor)


def _term(step: Step) -> Bias | Choice:
    node, position, operands = step
    if node.op == "Add" or (node.op == "Sub" and position == 0):
        return Bias(operands[1 - position], 1 if node.op == "Add" else -1)
    if node.op == "Where" and (fill := node.inputs[3 - position].scalar) is not None:
        return Choice(operands[0], position == 1, fill)
    raise unfused(f"its scores go through a {node.op} that no added mask equals")


def as_choice(term: Bias | Choice) -> Choice | None:
    """The term as a Where on the scores. Only a wholly masked row gets other weights."""
    if isinstance(term, Choice):
        return term
    found = match(_PENALTY, term.view.value)
    if not found or not (fill := found["fill"] * term.factor) < -LARGEST_MODERATE:
        return None
    return Choice(term.view.operand(found["condition"]), True, fill)


def _gate(steps: list[Step], terms: list[Bias | Choice]) -> Choice:
    """The mask that zeroes weights after the Softmax. It must be the last one applied before it."""
    (node, position, operands), *later = steps
    gate = None
    if node.op == "Where" and node.inputs[3 - position].scalar == 0:
        gate = operands[0], position == 1
    elif node.op == "Mul" and (found := match(_BOOLEAN, node.inputs[1 - position])):
        gate = operands[1 - position].operand(found["condition"]), True
    last = as_choice(terms[-1]) if terms and gate and not later else None
    if gate and last and math.isfinite(last.fill) and last.keeps == gate[1]:
        (a, b), earlier = (gate[0], last.view), terms[:-1]
        if a.value is b.value and a.factors == b.factors and all(map(_is_moderate, earlier)):
            return last
    raise unfused("its weights are changed after the Softmax")


def _is_moderate(term: Bias | Choice) -> bool:
    if isinstance(term, Choice):
        return False
    return _largest(term.view.value) * abs(term.factor) <= LARGEST_MODERATE


def _make_choices_absorbing(terms: list[Bias | Choice]) -> None:
    """Change each mask's fill to one so low that adding it erases the score.

    Added to a score, -1e9 would leave a trace of it, which shows in a wholly masked row.
    """
    choices = [term for term in terms if isinstance(term, Choice)]
    fills = {choice.fill for choice in choices}
    if not all(fill < -LARGEST_MODERATE for fill in fills):
        raise unfused("it sets masked scores to a number that real scores may reach")
    is_alone = len(fills) == 1 and all(map(_is_moderate, terms[: -len(choices)]))
    if is_alone and -math.inf not in fills:
        terms[-len(choices) :] = [choice._replace(fill=ABSORBING) for choice in choices]
    elif not all(fill <= ABSORBING for fill in fills):
        raise unfused("its masks compete with each other in a row that is wholly masked")


def on_score_axes(sizer: SizeBuilder, layer: Layer, view: View) -> Value:
    """Ready to broadcast against `[batch, heads, queries, keys]`."""
    if view.value.rank == 0:
        return view.value
    return arranged(sizer, view, layer.score_axes, broadcast=range(4))


def additive_mask(sizer: SizeBuilder, layer: Layer, terms: list[Bias | Choice]) -> Value | None:
    """What the terms make of scores that are all zero."""
    b, mask = sizer.b, None
    for term in terms:
        x = on_score_axes(sizer, layer, term.view)
        if isinstance(term, Choice):
            sides = [mask or b.const(0.0), b.const(float(term.fill))]
            mask = b.Where(x, *(sides if term.keeps else sides[::-1]))
        else:
            x = x if term.factor == 1 else b.Mul(x, term.factor)
            mask = b.Add(mask, x) if mask else x
    return mask


def without_special_rows(b: Builder, mask: Value) -> Value:
    """Adjust the mask so that Attention gives a Softmax's result on a wholly masked row.

    A Softmax gives NaN for the first, and equal weights for the second.
    """
    if _largest(mask) < -float(_LOWEST):
        return mask
    raised = b.Where(b.Equal(mask, _LOWEST), np.nextafter(_LOWEST, np.float32(0)), mask)
    return b.Add(raised, b.Mul(b.ReduceMax(mask, [-1]), 0))


def has_visible_key(sizer: SizeBuilder, layer: Layer, gate: Choice) -> Value:
    """1 for each query that sees a key, else 0, as `[batch, heads, queries, 1]`."""
    b, condition = sizer.b, arranged(sizer, gate.view, layer.score_axes, broadcast=range(4))
    visible = b.Cast(condition if gate.keeps else b.Not(condition), to=DType.FLOAT32)
    return b.ReduceMax(visible, [3])


def varies_by_head(layer: Layer, term: Bias | Choice) -> bool:
    return not set(leaves(layer.heads)).isdisjoint(term.view.factors)


def _largest(value: Value) -> float:
    """A bound on the magnitude of its elements."""

    @cache
    def bound(x: Value, depth: int) -> float:
        node = x.producer
        if x.tensor:
            return float(np.abs(x.tensor.load()).max(initial=0))
        if node is None or depth == _DEEPEST_LOOK or not x.dtype.is_float:
            return magnitude(x)
        if node.op in ("Cast", "Neg", "Abs", *ops_with(Trait.MOVES_DATA)):
            return bound(node.inputs[0], depth + 1)
        if node.op in ("Add", "Sub", "Mul", "Where", "Concat", "Max", "Min"):
            parts = [bound(each, depth + 1) for each in node.inputs]
            if node.op == "Mul":
                return math.inf if math.inf in parts else math.prod(parts)
            return sum(parts) if node.op in ("Add", "Sub") else float(reduce(np.maximum, parts))
        return magnitude(x)

    return bound(value, 0)
