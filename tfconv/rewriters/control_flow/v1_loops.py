"""Raise TensorFlow 1's loops, which are cycles in the graph, to While nodes.

Each variable of such a loop follows this cycle, and an invariant is an Enter alone:

    Enter ─▶ Merge ─▶ Switch ─▶ body ─▶ NextIteration ─▶ the same Merge
               │        ▲  └─▶ Exit
               └─▶ condition ─▶ LoopCond
"""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.errors import ReadError
from tfconv.ir import Graph, Node, Value
from tfconv.rewriters.editing import ancestors, fill, pass_on, producers, through_identities
from tfconv.rewriters.stage import SourceStage


def run(stage: SourceStage) -> None:
    raise_loops(stage.graph)


def raise_loops(graph: Graph) -> None:
    """Raise the loops of `graph` and of its subgraphs, from the inside out."""
    nodes = ancestors([graph.sink])
    for node in nodes:
        for subgraph in node.subgraphs():
            raise_loops(subgraph)
    switches: dict[Node, list[Node]] = {}
    for node in nodes:
        if node.op == "Switch" and (test := node.inputs[1].producer) and test.op == "LoopCond":
            switches.setdefault(test, []).append(node)
    exits: dict[Node, list[Node]] = {}
    for node in nodes:
        if node.op == "Exit" and node.inputs[0].producer:
            exits.setdefault(node.inputs[0].producer, []).append(node)
    while switches:
        frames = [_Frame(test, its_switches) for test, its_switches in switches.items()]
        innermost = [frame for frame in frames if not frame.holds_a_loop]
        if not innermost:
            raise _malformed(frames[0].test)
        for frame in innermost:
            frame.raise_to_while(exits)
            del switches[frame.test]


class _Frame:
    """The nodes of one loop."""

    def __init__(self, test: Node, switches: list[Node]) -> None:
        members = ancestors([test, *switches], lambda node: node.op in ("Enter", "Exit"))
        self.test = test
        self.switches = switches
        self.holds_a_loop = any(node.op == "Exit" for node in members)
        self.merges = [node for node in members if _input_from(node, "NextIteration")]
        self.enters = [node for node in members if node.op == "Enter"]

    def raise_to_while(self, exits: dict[Node, list[Node]]) -> None:
        initial = [_input_from(merge, "Enter") for merge in self.merges]
        if None in initial or any(s.inputs[0].producer not in self.merges for s in self.switches):
            raise _malformed(self.test)
        invariants = [enter.output for enter in self.enters if enter.output not in initial]
        # A constant is put straight in, so that a branch on it can be seen to be constant.
        constants = {v: c for v in invariants if (c := _entering(v)).is_constant}
        invariants = [value for value in invariants if value not in constants]
        variables = [merge.output for merge in self.merges] + invariants
        following = [_back_edge(merge) for merge in self.merges]
        cond = self._function(variables, constants, [self.test])
        body = self._function(variables, constants, following)
        body.outputs = [*body.outputs, *body.inputs[len(following) :]]

        for enter in self.enters:
            pass_on(enter, enter.inputs, enter.after)
        name = self.test.name.rpartition("/")[0] or self.test.name
        attrs, dtypes = {"cond": cond, "body": body}, [value.dtype for value in variables]
        loop = self.test.graph.add_node("While", [*initial, *invariants], attrs, dtypes, name)
        loop.after = [value.producer for value in constants if value.producer]
        results = dict(zip(variables, loop.outputs, strict=True))
        for switch in self.switches:
            for leaving in exits.get(switch, ()):
                pass_on(leaving, [results[switch.inputs[0]]])

    def _function(
        self, variables: Sequence[Value], constants: dict[Value, Value], ends: Sequence[Node]
    ) -> Graph:
        """A subgraph that computes the outputs of `ends` from the loop's variables."""
        graph = Graph()
        arguments = {value: graph.add_input(value.dtype, None) for value in variables}
        arguments.update(
            (switch.outputs[1], arguments[switch.inputs[0]]) for switch in self.switches
        )
        border = {*self.merges, *self.switches, *self.enters}
        nodes = [node for node in ancestors(ends, border.__contains__) if node not in border]
        copies = fill(graph, nodes, arguments | constants, [end.output for end in ends])
        for end in ends:
            pass_on(copies[end], copies[end].inputs, copies[end].after)
        return graph


def _input_from(node: Node, op: str) -> Value | None:
    inputs = node.inputs if node.op == "Merge" else []
    return next((value for value in inputs if value.op == op), None)


def _back_edge(merge: Node) -> Node:
    return next(node for node in producers(merge.inputs) if node.op == "NextIteration")


def _entering(value: Value) -> Value:
    """Trace a loop invariant back through its Enter nodes."""
    while value.producer and value.op == "Enter" and value.producer.attrs.get("is_constant"):
        value = through_identities(value.producer.inputs[0])
    return value


def _malformed(test: Node) -> ReadError:
    return ReadError(f"the loop of node {test.name!r} (LoopCond) is not well formed")
