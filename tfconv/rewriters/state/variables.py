"""Turns variables into dataflow: a read gives the value that was last written, or saved.

So a variable that is only read is a constant, and one that a loop or a branch writes is carried
through it. `exposure` deals with what a call leaves in a variable.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from tfconv.config import Options
from tfconv.errors import ReadError
from tfconv.ir import DType, Graph, Node, Value
from tfconv.readers.model import SourceModel
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.rewriters.editing import is_loop, redirect, restate_types, rewire
from tfconv.rewriters.state import variable_ops
from tfconv.rewriters.state.exposure import expose, placeholder

State = dict[str, Value]
"""The value of each variable that has one, by the variable's shared name."""

_NEEDS_NO_VALUE = ("AssignVariableOp", "DisableCopyOnRead", "VarIsInitializedOp")


def resolve_variables(model: SourceModel, nodes: Sequence[Node], options: Options) -> None:
    """`nodes` are all of the model's graph, whose handles are local."""
    handles = {node.attrs["shared_name"]: node for node in nodes if node.op == "VarHandleOp"}
    if not handles:
        return
    saved = {name: node.attrs["saved"] for name, node in handles.items() if node.attrs["saved"]}
    state = {name: Value.constant(tensor, name) for name, tensor in saved.items()}
    writes = Counter(_variable(node) for node in nodes if op_kinds.writes_state(node.op))
    if options.expose_state is not False:
        _require_initial_values(nodes, writes)
    before = {name: placeholder(handles[name]) for name in sorted(saved) if name in writes}
    state |= before
    _Threader(model.original.location.format.missing_variable_remedy).thread(model.graph, state)
    expose(model, handles, before, state, options.expose_state)


def _require_initial_values(nodes: Sequence[Node], writes: Counter[str]) -> None:
    """Refuse a variable that the first call initializes and a later call would find changed."""
    for node in nodes:
        name = _variable(node)
        is_changed = node.attrs.get("is_initializer") and writes[name] > 1
        is_lazy = node.op == "VarIsInitializedOp" and writes[name]
        handle = node.inputs[0].producer if name else None
        if handle and (is_changed or is_lazy) and not handle.attrs["saved"]:
            raise ReadError(
                f"the variable {name!r} changes from call to call, and its first value is not "
                "a constant; --no-expose-state converts the first call"
            )


class _Threader:
    def __init__(self, remedy: str) -> None:
        self._remedy = remedy

    def thread(self, graph: Graph, state: State) -> None:
        """Rewrite `graph` to start from `state`, which becomes the state that it ends in."""
        results: dict[Value, Value] = {}
        for node in graph.nodes():
            redirect(node, results)
            if node.op in op_kinds.BODY_ATTRIBUTES:
                self._thread_bodies(node, state)
            elif name := _variable(node):
                results.update(zip(node.outputs, self._run(node, name, state), strict=True))
        redirect(graph.sink, results)

    def _run(self, node: Node, name: str, state: State) -> list[Value]:
        if node.op == "AssignVariableOp":
            state[name] = node.inputs[1]
        if node.op in _NEEDS_NO_VALUE:
            return [Value.of(name in state, DType.BOOL) for _ in node.outputs]
        value = self._value(name, state)
        outputs = variable_ops.read(node, value)
        if outputs is None:
            outputs, state[name] = variable_ops.write(node, value)
        return outputs

    def _thread_bodies(self, node: Node, state: State) -> None:
        """Pass in what the bodies use, constants aside, and pass out what they change."""
        bodies = node.subgraphs()
        inner = [each for body in bodies for each in body.walk()]
        changed = _written(inner)
        used = dict.fromkeys(filter(None, map(_variable, inner)))
        passed = [n for n in used if n in changed or (n in state and not state[n].is_constant)]
        returned = passed if is_loop(node) else changed
        values = [self._value(name, state) for name in passed]
        for body in bodies:
            local = {name: state[name] for name in used if name in state}
            for name, value in zip(passed, values, strict=True):
                local[name] = body.add_input(value.dtype, None, name)
            before = dict(local)
            self.thread(body, local)
            if body is not node.attrs.get("cond"):
                rewire(body.sink, [*body.outputs, *(local[name] for name in returned)])
            elif local != before:
                raise ReadError(f"the condition of the loop {node.name!r} writes to a variable")
        rewire(node, [*node.inputs, *values])
        for name in returned:
            result = Value(state[name].dtype)
            result.graph, result.producer = node.graph, node
            node.outputs.append(result)
            if name in changed:
                state[name] = result
        if node.attrs.get("output_shapes"):
            node.attrs["output_shapes"] = node.attrs["output_shapes"] + [None] * len(returned)
        restate_types(node)

    def _value(self, name: str, state: State) -> Value:
        if name not in state:
            raise ReadError(f"the variable {name!r} has no saved value: {self._remedy}")
        return state[name]


def _variable(node: Node) -> str:
    """The name of the variable that `node` works on, if there is one."""
    handle = node.inputs[0].producer if node.inputs and node.inputs[0] else None
    if handle and handle.op == "VarHandleOp" and node.op not in ("Identity", "IdentityN"):
        return handle.attrs["shared_name"]
    return ""


def _written(nodes: Sequence[Node]) -> list[str]:
    names = (_variable(node) for node in nodes if op_kinds.writes_state(node.op))
    return list(dict.fromkeys(filter(None, names)))
