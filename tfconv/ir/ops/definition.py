"""The record that defines an ONNX op, and the table of these records."""

from __future__ import annotations

from collections.abc import Callable, Iterable, KeysView
from enum import Flag, auto
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from tfconv.ir.dims import Dim
from tfconv.ir.graph import Node, Value
from tfconv.ir.intervals import Bounds
from tfconv.ir.schemas import is_custom

BoundsOf: TypeAlias = Callable[[Value], Bounds | None]
Equalities: TypeAlias = Iterable[tuple[Dim, Dim]]


class Trait(Flag):
    NONE = 0
    POINTWISE = auto()
    """Maps each element of its first input on its own."""
    BROADCASTING = auto()
    """Combines corresponding elements of its inputs, which it broadcasts."""
    ELEMENTWISE = POINTWISE | BROADCASTING
    COMMUTATIVE = auto()
    MOVES_DATA = auto()
    """Each output element is an element of its first input."""
    RESHAPES = auto()
    """Changes only the shape: the elements and their order stay."""
    REDUCES = auto()
    """Reduces the axes that its second input lists."""
    SELECTS = auto()
    """Does no arithmetic: each result is an input element, or follows from their order."""
    SIGN_BLIND = auto()
    """Gives the same bits whether its integers are signed or unsigned."""
    DISCONTINUOUS = auto()
    """The smallest change in a float input can make its result jump."""
    RANDOM = auto()


class Op(NamedTuple):
    """Unless noted, a rule takes the op's inputs, and its attributes as keywords."""

    traits: Trait = Trait.NONE
    shape: Callable[..., Any] | None = None
    """One shape for all outputs, or a list. Without it, onnx's own inference is used."""
    requires: Callable[..., Equalities] | None = None
    """Pairs of dims that must be equal for the op to run. Takes the output's shape first."""
    fold: Callable[..., Any] | None = None
    """The op in numpy."""
    elements: Callable[..., Any] | None = None
    """For small integer and bool outputs: each element as a Dim, or None where it is unknown."""
    bounds: Callable[[Node, Value, BoundsOf], Bounds | None] | None = None
    """The range of one output, given a function for the range of any other value."""


OPS: dict[str, Op] = {}
_UNDEFINED = Op()


def define(names: str, traits: Trait = Trait.NONE, **rules: Any) -> None:
    """Define each op of the space-separated `names`. `rules` are the fields of `Op`."""
    for name in names.split():
        assert name not in OPS, f"{name} is defined twice"
        OPS[name] = Op(traits, **rules)


def definition(op: str) -> Op:
    return OPS.get(op, _UNDEFINED)


@cache
def ops_with(traits: Trait) -> KeysView[str]:
    """The ops that have any of `traits`, as an ordered set."""
    return dict.fromkeys(name for name, op in OPS.items() if op.traits & traits).keys()


def is_pure(node: Node) -> bool:
    """Whether an ONNX node's outputs follow from its inputs alone."""
    return not (node.op in ops_with(Trait.RANDOM) or is_custom(node.op) or node.subgraphs())
