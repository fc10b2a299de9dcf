"""Match trees of nodes, in source graphs and ONNX graphs alike.

    swish = P.Mul("x", P.Sigmoid("x"))
    if found := match(swish, value):
        found["x"]

docs/rewrite-rules.md lists the forms that a pattern can take.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import EllipsisType
from typing import Any, NamedTuple, TypeAlias

from tfconv.ir.graph import Node, Value
from tfconv.ir.ops import Trait, ops_with

Captures: TypeAlias = dict[str, Any]

_COMMUTATIVE = ops_with(Trait.COMMUTATIVE) | {"AddV2", "Maximum", "Minimum"}  # And TensorFlow's.
_FLOAT32_ROUNDING = 1e-6


class Pattern:
    """A test of a value, which may capture parts of the graph behind it."""

    ops: frozenset[str] | None = None
    """The ops that can produce a matching value. None if any value may match."""

    def search(self, value: Value, found: Captures) -> list[Captures]:
        """Each way in which `value` matches, given the captures so far."""
        raise NotImplementedError

    def __or__(self, other: Term) -> Pattern:
        return _Either(self, _compiled(other))

    def where(self, predicate: Callable[[Value], object]) -> Pattern:
        """Match only a value for which `predicate` is true."""
        return _Guarded(self, predicate)

    def having(self, **properties: object) -> Pattern:
        """Match only a value with these properties, as in `having(rank=4, dtype=FLOAT32)`."""
        wanted = list(properties.items())
        return self.where(lambda x: all(getattr(x, name) == each for name, each in wanted))

    def single_use(self) -> Pattern:
        """Match only a value that one node uses, so that a rule can redo its work for free."""
        return self.where(has_single_use)

    def through(self, *ops: str) -> Pattern:
        """Also match behind any number of `ops`, following their first inputs."""
        return _Through(self, frozenset(ops))


Term: TypeAlias = Pattern | str | float | list[int]


class Match(dict[str, Any]):
    """The captures of a match. It is true even if there are none."""

    def __bool__(self) -> bool:
        return True


def match(pattern: Pattern, value: Value) -> Match | None:
    """The first way in which `value` matches."""
    return next(map(Match, pattern.search(value, {})), None)


def has_single_use(value: Value) -> bool:
    """A use inside a loop does not count as single, since it repeats."""
    return len(value.users) == 1 and next(iter(value.users)).graph is value.graph


class Var(Pattern):
    """Capture any value. A plain string is short for this, and "_" captures nothing."""

    def __init__(self, name: str = "_") -> None:
        self.name = name

    def search(self, value: Value, found: Captures) -> list[Captures]:
        captured = self.read(value)
        return [] if captured is None else _bound(found, self.name, captured)

    def read(self, value: Value) -> Any:
        """What to capture, or None if `value` does not match."""
        return value


class Constant(Var):
    """Capture a constant."""

    def read(self, value: Value) -> Value | None:
        return value if value.is_constant else None


class Scalar(Var):
    """Capture the number in a constant of one element."""

    def read(self, value: Value) -> Any:
        return value.scalar


class Ints(Var):
    """Capture the elements of an integer constant, as a list."""

    def read(self, value: Value) -> list[int] | None:
        tensor = value.tensor
        return tensor.load().ravel().tolist() if tensor and value.dtype.is_integer else None


class Maybe(Pattern):
    """An input that may be absent. If it is present, it must match `term`."""

    def __init__(self, term: Term) -> None:
        self.inner = _compiled(term)

    def search(self, value: Value, found: Captures) -> list[Captures]:
        return self.inner.search(value, found)


class Attr(NamedTuple):
    """Capture an attribute, as in `P.Transpose("x", perm=Attr("perm"))`."""

    name: str
    default: Any = None


class Op(Pattern):
    """An output of a node. `name` captures that output, and `node` the node.

    The last input may be `...` to allow more inputs, or "*name" to capture them as a list.
    """

    def __init__(
        self,
        ops: Iterable[str],
        /,
        *inputs: Term | EllipsisType,
        name: str = "_",
        node: str = "_",
        **attrs: Any,
    ) -> None:
        self.ops: frozenset[str] = frozenset(ops)
        self.name, self.node, self.attrs = name, node, attrs
        self.inputs: list[Pattern] = []
        self.rest: str | None = None
        for term in inputs:
            if isinstance(term, EllipsisType):
                self.rest = "_"
            elif isinstance(term, str) and term.startswith("*"):
                self.rest = term[1:]
            else:
                self.inputs.append(_compiled(term))
        self._producers = [(i, term.ops) for i, term in enumerate(self.inputs) if term.ops]

    def optional(self) -> Pattern:
        """Also match where this node is absent and its first input stands in its place."""
        return self | self.inputs[0]

    def search(self, value: Value, found: Captures) -> list[Captures]:
        node = value.producer
        if node is None or node.op not in self.ops:
            return []
        if self.rest is None and len(node.inputs) > len(self.inputs):
            return []
        ways = self._search_inputs(node, node.inputs, value, found)
        if node.op in _COMMUTATIVE and len(node.inputs) == 2 and len(set(node.inputs)) == 2:
            return ways + self._search_inputs(node, node.inputs[::-1], value, found)
        return ways

    def _search_inputs(
        self, node: Node, inputs: Sequence[Any], output: Value, found: Captures
    ) -> list[Captures]:
        count = len(inputs)
        for position, ops in self._producers:  # Most candidates fail here, before any allocation.
            x = inputs[position] if position < count else None
            if x is None or x.producer is None or x.producer.op not in ops:
                return []
        ways = _bound(found, self.name, output)
        for name, wanted in self.attrs.items():
            actual = node.attrs.get(name)
            if isinstance(wanted, Attr):
                ways = _all_bound(ways, wanted.name, wanted.default if actual is None else actual)
            elif not (wanted(actual) if callable(wanted) else actual == wanted):
                return []
        for position, term in enumerate(self.inputs):
            if position < count and (x := inputs[position]) is not None:
                ways = [extended for way in ways for extended in term.search(x, way)]
            elif not isinstance(term, Maybe):
                return []
            if not ways:
                return []
        ways = _all_bound(ways, self.rest or "_", inputs[len(self.inputs) :])
        return _all_bound(ways, self.node, node)


class _Either(Pattern):
    def __init__(self, first: Pattern, second: Pattern) -> None:
        self.first, self.second = first, second
        self.ops = first.ops | second.ops if first.ops and second.ops else None

    def search(self, value: Value, found: Captures) -> list[Captures]:
        return self.first.search(value, found) + self.second.search(value, found)


class _Guarded(Pattern):
    def __init__(self, inner: Pattern, predicate: Callable[[Value], object]) -> None:
        self.inner, self.predicate, self.ops = inner, predicate, inner.ops

    def search(self, value: Value, found: Captures) -> list[Captures]:
        ways = self.inner.search(value, found)
        return ways if ways and self.predicate(value) else []


class _Through(Pattern):
    def __init__(self, inner: Pattern, skipped: frozenset[str]) -> None:
        self.inner, self.skipped = inner, skipped
        self.ops = inner.ops and inner.ops | skipped

    def search(self, value: Value, found: Captures) -> list[Captures]:
        ways = self.inner.search(value, found)
        while value.producer and value.producer.op in self.skipped:
            value = value.producer.inputs[0]
            ways = self.inner.search(value, found) + ways
        return ways


def _compiled(term: Term) -> Pattern:
    if isinstance(term, Pattern):
        return term
    if isinstance(term, str):
        return Var(term)
    if isinstance(term, list):
        return Var().where(lambda value: Ints().read(value) == term)
    return Var().where(partial(_holds, term))


def _holds(number: float, value: Value) -> bool:
    held = value.scalar
    if isinstance(held, float):
        return math.isclose(held, number, rel_tol=_FLOAT32_ROUNDING)
    return bool(held == number)


def _bound(found: Captures, name: str, captured: Any) -> list[Captures]:
    """Add a capture. A name that recurs in a pattern must capture the same thing each time."""
    if name == "_":
        return [found]
    if name in found:
        return [found] if found[name] == captured else []
    return [{**found, name: captured}]


def _all_bound(ways: list[Captures], name: str, captured: Any) -> list[Captures]:
    return ways if name == "_" else [new for way in ways for new in _bound(way, name, captured)]


class _Ops:
    """`P.Add("x", 1)` matches one op, and `P["Add", "Sub"]("x", 1)` any of several."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix

    def __getattr__(self, op: str) -> Callable[..., Op]:
        return self[op]

    def __getitem__(self, ops: str | Iterable[str]) -> Callable[..., Op]:
        return partial(Op, [self._prefix + op for op in ([ops] if isinstance(ops, str) else ops)])


P = _Ops()
TFL = _Ops("tflite.")
"""Like `P`, for the ops of the TFLite dialect."""
