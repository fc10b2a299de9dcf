"""Rewrite rules, and the driver that applies them in time linear in the graph."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import wraps
from types import MappingProxyType
from typing import Any, TypeAlias, TypeVar

from tfconv.ir.graph import Graph, Node, Value, discard_unused, replace
from tfconv.ir.rewrite.passes import Stage
from tfconv.ir.rewrite.pattern import Pattern

Replacement: TypeAlias = Value | Sequence[Value] | Mapping[Value, Value] | None
"""New outputs for the node, or a new value for each of any old ones. None declines."""

Rule: TypeAlias = Callable[[Any, Node], Replacement]
"""Takes the stage's builder and a node. What it builds and does not return is dropped."""

EDITED: Mapping[Value, Value] = MappingProxyType({})
"""What a rule returns after it has edited the graph in place."""

_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Replacement])


class Declined(Exception):  # noqa: N818
    """Raised by a rule to decline, with a reason for `--verbose`.

    The reason continues the sentence "Op (node 'name') ...".
    """


class Rules:
    """Rules, indexed by the op that they replace. For each node the first that accepts wins."""

    def __init__(self, *parts: Rules) -> None:
        self.by_op: dict[str, list[Rule]] = {}
        for part in parts:
            for op, rules in part.by_op.items():
                self.by_op.setdefault(op, []).extend(rules)

    def on(self, *ops: str) -> Callable[[_F], _F]:
        """Add `rule(b, node)`, which inspects the node itself."""

        def register(rule: _F) -> _F:
            for op in ops:
                self.by_op.setdefault(op, []).append(rule)
            return rule

        return register

    def matching(self, pattern: Pattern) -> Callable[[_F], _F]:
        """Add a rule that gets the captures which its parameters name. `node` is the root."""
        if not pattern.ops:
            raise ValueError("a rule's pattern must have an op at its root")
        ops = sorted(pattern.ops)

        def register(function: _F) -> _F:
            code = function.__code__
            names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]

            @wraps(function)
            def rule(b: Any, node: Node) -> Replacement:
                declined = None
                for found in pattern.search(node.outputs[0], {"node": node}):
                    try:
                        result = function(b, **{n: found[n] for n in names if n in found})
                    except Declined as reason:
                        declined = declined or reason
                        continue
                    if result is not None and not _changes_rank(node.output, result):
                        return result
                if declined:
                    raise declined
                return None

            self.on(*ops)(rule)
            return function

        return register

    def apply(self, stage: Stage) -> bool:
        """Rewrite until no rule accepts. True if anything changed."""
        return self._drive(stage, stage.nodes(), revisits=True)

    def sweep(self, stage: Stage) -> bool:
        """Visit each node once, inputs first. A replacement may hold the op that it replaces."""
        return self._drive(stage, stage.nodes(), revisits=False)

    def sweep_backward(self, stage: Stage) -> bool:
        """Visit each node once, outputs first."""
        return self._drive(stage, reversed(stage.nodes()), revisits=False)

    def _drive(self, stage: Stage, nodes: Iterable[Node], *, revisits: bool) -> bool:
        queue = deque(nodes)
        waiting = set(queue)
        rewired: set[Node] = set()
        reasons: dict[Node, str] = {}
        changed = False
        while queue:
            node = queue.popleft()
            waiting.remove(node)
            if not node.is_live or (node.op not in self.by_op and node not in rewired):
                continue
            b = stage.builder(node)
            simpler = b.simpler(node) if node in rewired else None
            rewired.discard(node)
            pairs = _paired(node, simpler) if simpler else self._first_result(b, node, reasons)
            if pairs is None:
                continue
            changed = True
            users = [user for value in pairs for user in value.users if user.outputs]
            feeders = [value.producer for value in node.inputs if value and value.producer]
            replace_all(pairs)
            discard_unused(reversed(b.made))
            if revisits:
                rewired.update(users)
                around = dict.fromkeys([*b.made, *feeders, *users])
                touched = [each for each in around if each not in waiting]
                waiting.update(touched)
                queue.extendleft(reversed(touched))
        for node, reason in reasons.items():
            if node.is_live:
                stage.details[f"{node.origin.op} (node {node.name!r}) {reason}"] = None
        if changed:
            stage.invalidate()
        return changed

    def _first_result(
        self, b: Any, node: Node, reasons: dict[Node, str]
    ) -> Mapping[Value, Value] | None:
        for rule in self.by_op.get(node.op, ()):
            try:
                result = rule(b, node)
            except Declined as reason:
                result, reasons[node] = None, str(reason)
            if result is not None and (pairs := _paired(node, result)) is not None:
                return pairs
            if b.made:
                discard_unused(reversed(b.made))
        return None


def _paired(
    node: Node, result: Value | Sequence[Value] | Mapping[Value, Value]
) -> Mapping[Value, Value] | None:
    """Each old value with its replacement. None if the rule only rebuilt what was there."""
    if not isinstance(result, Mapping):
        values = [result] if isinstance(result, Value) else result
        result = dict(zip(node.outputs, values, strict=True))
    return None if result and all(old is new for old, new in result.items()) else result


def _changes_rank(old: Value, new: Replacement) -> bool:
    """Whether the replacement has another rank than the value that it replaces.

    A number in a pattern matches a constant of any rank, whose broadcast the rule would lose.
    """
    return isinstance(new, Value) and None not in (old.rank, new.rank) and old.rank != new.rank


def replace_all(replacements: Mapping[Value, Value]) -> None:
    """Replace several values at once."""
    # A graph holds the new values, since one replacement may drop a node that a later one needs.
    holder = Graph()
    holder.outputs = replacements.values()
    for position, old in enumerate(replacements):
        replace(old, holder.outputs[position])
    holder.outputs = []


def only(items: Sequence[_T], positions: Collection[int]) -> list[_T]:
    """The items at `positions`, in their own order."""
    return [item for position, item in enumerate(items) if position in positions]
