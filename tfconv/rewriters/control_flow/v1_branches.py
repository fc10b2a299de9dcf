"""Raise TensorFlow 1's conditions to If and Case nodes.

A Switch sends its input to one output and leaves the others dead. What uses a dead value is
dead too, until a Merge passes on whichever of its inputs is alive.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tfconv.ir import DType, Graph, Node, Value
from tfconv.rewriters.editing import (
    SWITCHES,
    ancestors,
    fill,
    pass_on,
    producers,
    through_identities,
)
from tfconv.rewriters.stage import SourceStage


class _Side(NamedTuple):
    predicate: Value
    port: int
    ports: int


_Guard = tuple[_Side, ...]
"""The sides on which something is alive, outermost first."""


def run(stage: SourceStage) -> None:
    raise_branches(stage.graph)


def raise_branches(graph: Graph) -> None:
    """Raise the conditions of a graph that has no cycles, and then those of its subgraphs."""
    nodes = graph.nodes()
    if any(node.op in SWITCHES for node in nodes):
        _follow_constant_predicates(nodes)
        _Conditions(graph.nodes()).raise_outermost()
        nodes = graph.nodes()
    for node in nodes:
        for subgraph in node.subgraphs():
            raise_branches(subgraph)


def _follow_constant_predicates(nodes: Sequence[Node]) -> None:
    dead: set[Node | Value] = set()
    for node in nodes:
        alive = [value for value in node.inputs if value not in dead]
        if node.op == "Merge" and len(alive) == 1:
            position = _index(node.inputs.index(alive[0]))
            pass_on(node, [alive[0], position], [n for n in node.after if n not in dead])
        elif len(alive) < len(node.inputs) or not dead.isdisjoint(node.after):
            dead.update([node, *node.outputs])
        elif node.op == "Switch":
            taken = through_identities(node.inputs[1]).scalar
            if taken is not None:
                dead.add(node.outputs[not taken])
                pass_on(node, [node.inputs[0]] * 2, node.after)


class _Conditions:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.guards: dict[Node | Value, _Guard] = {}
        self.merges: list[Node] = []
        """Those that close an outermost condition."""
        for node in nodes:
            earlier: list[Node | Value] = [*node.inputs, *node.after]
            inner = max(map(self._guard, earlier), key=len, default=())
            guard = self.guards[node] = inner[:-1] if self._closes_a_condition(node) else inner
            self.guards.update(dict.fromkeys(node.outputs, guard))
            if node.op in SWITCHES:
                predicate = through_identities(node.inputs[1])
                for port, value in enumerate(node.outputs):
                    self.guards[value] = (*guard, _Side(predicate, port, len(node.outputs)))
            if inner and not guard:
                self.merges.append(node)

    def raise_outermost(self) -> None:
        for merges in self._grouped():
            self._raise(merges)

    def _guard(self, item: Node | Value) -> _Guard:
        return self.guards.get(item, ())

    def _closes_a_condition(self, node: Node) -> bool:
        """Whether it merges each side of one condition, and nothing else."""
        guards = [self._guard(value) for value in node.inputs if node.op == "Merge"]
        if not guards or not guards[0]:
            return False
        *outer, side = guards[0]
        sides = [(*outer, side._replace(port=port)) for port in range(side.ports)]
        return len(guards) == len(sides) and set(guards) == set(sides)

    def _inside(self, values: Sequence[Value]) -> list[Node]:
        """The nodes of the branch that computes `values`."""
        found = ancestors(producers(values), lambda node: not self._guard(node))
        return [node for node in found if self._guard(node)]

    def _grouped(self) -> list[list[Node]]:
        """Merges whose branches share work, which one If must serve so that it is done once."""
        groups = {merge: [merge] for merge in self.merges}
        first_user: dict[Node, Node] = {}
        for merge in self.merges:
            for node in self._inside(merge.inputs):
                mine, other = groups[merge], groups[first_user.setdefault(node, merge)]
                if other is not mine and not self._is_pivot(node):
                    other += mine
                    groups.update(dict.fromkeys(mine, other))
        return [group for merge, group in groups.items() if group[0] is merge]

    def _is_pivot(self, node: Node) -> bool:
        """Whether it is the Identity that marks a branch. Unrelated conditions may share one."""
        return node.op == "Identity" and not any(map(self._guard, producers(node.inputs)))

    def _raise(self, merges: list[Node]) -> None:
        predicate, _, ports = self._guard(merges[0].inputs[0])[0]
        results: list[list[Value]] = [[] for _ in range(ports)]
        for merge in merges:
            for position, value in enumerate(merge.inputs):
                results[self._guard(value)[0].port] += [value, _index(position)]
        insides = [self._inside(values) for values in results]
        nodes = [*(node for inside in insides for node in inside), *merges]
        outer = {
            value: self._unswitched(value)
            for node in nodes
            for value in node.inputs
            if not value.is_constant and not (value.producer and self._guard(value.producer))
        }
        captured = [value for value in dict.fromkeys(outer.values()) if not value.is_constant]
        branches = [Graph() for _ in results]
        for branch, inside, outputs in zip(branches, insides, results, strict=True):
            arguments = {value: branch.add_input(value.dtype, None) for value in captured}
            given = {value: arguments.get(data, data) for value, data in outer.items()}
            fill(branch, inside, given, outputs)

        op, attrs = _choice_among(branches, predicate)
        name = merges[0].name.rpartition("/")[0] or merges[0].name
        dtypes = [value.dtype for value in results[0]]
        choice = merges[0].graph.add_node(op, [predicate, *captured], attrs, dtypes, name)
        awaited = (earlier for node in (*nodes, *producers(outer)) for earlier in node.after)
        choice.after = [node for node in dict.fromkeys(awaited) if not self._guard(node)]
        for position, merge in enumerate(merges):
            pass_on(merge, choice.outputs[2 * position : 2 * position + 2])

    def _unswitched(self, value: Value) -> Value:
        return value.producer.inputs[0] if value.producer and self._guard(value) else value


def _choice_among(branches: list[Graph], predicate: Value) -> tuple[str, dict[str, Any]]:
    if predicate.dtype is DType.BOOL:
        return "If", {"then_branch": branches[1], "else_branch": branches[0]}
    return "Case", {"branches": branches}


def _index(position: int) -> Value:
    """A Merge's second output, which says which input was alive."""
    return Value.of(position, DType.INT32)
