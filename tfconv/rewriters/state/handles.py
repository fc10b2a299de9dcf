"""Gives each body its own handles to the variables and tables that it uses.

TensorFlow passes a handle into a loop or a branch as an argument. After this pass none is passed,
so the op that uses a resource has the handle's node as its input.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfconv.errors import Problem, UnsupportedModelError
from tfconv.ir import DType, Graph, Node, Value
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.rewriters.editing import is_loop, redirect, restate_types, rewire

_HANDLES = op_kinds.TABLES | {"VarHandleOp"}


def localize_handles(graph: Graph, arguments: dict[Value, Value] | None = None) -> None:
    """`arguments` gives the handle that each of a body's former inputs stood for."""
    handles = {old: _copy(graph, handle) for old, handle in (arguments or {}).items()}
    for node in graph.nodes():
        redirect(node, handles)
        if node.op in ("Identity", "IdentityN"):
            pairs = zip(node.outputs, node.inputs, strict=True)
            handles.update((new, old) for new, old in pairs if old.op in _HANDLES)
        elif node.op in op_kinds.BODY_ATTRIBUTES:
            handles.update(_localize_loop(node) if is_loop(node) else _localize_branches(node))
    redirect(graph.sink, handles)


def _localize_loop(loop: Node) -> dict[Value, Value]:
    passed = {i: value for i, value in enumerate(loop.inputs) if value.op in _HANDLES}
    for body in loop.subgraphs():
        _take_arguments(body, passed)
    rewire(loop, _without(loop.inputs, passed))
    results = loop.attrs["body"].outputs
    if not all(_is_same_resource(results[index], handle) for index, handle in passed.items()):
        raise _chosen_at_run_time(loop)
    return _drop_results(loop, [loop.attrs["body"]], passed)


def _localize_branches(node: Node) -> dict[Value, Value]:
    selector, *operands = node.inputs
    passed = {i: value for i, value in enumerate(operands) if value.op in _HANDLES}
    branches = node.subgraphs()
    for branch in branches:
        _take_arguments(branch, passed)
    rewire(node, [selector, *_without(operands, passed)])
    returned = {}
    for index, results in enumerate(zip(*(branch.outputs for branch in branches), strict=True)):
        if any(result.op in _HANDLES for result in results):
            if not all(_is_same_resource(result, results[0]) for result in results):
                raise _chosen_at_run_time(node)
            returned[index] = _copy(node.graph, results[0])
    return _drop_results(node, branches, returned)


def _take_arguments(body: Graph, handles: dict[int, Value]) -> None:
    localize_handles(body, {body.inputs[index]: handle for index, handle in handles.items()})
    body.inputs = _without(body.inputs, handles)


def _drop_results(node: Node, bodies: list[Graph], handles: dict[int, Value]) -> dict[Value, Value]:
    replaced = {node.outputs[index]: handle for index, handle in handles.items()}
    for body in bodies:
        rewire(body.sink, _without(body.outputs, handles))
    node.outputs = _without(node.outputs, handles)
    node.attrs["output_shapes"] = _without(node.attrs.get("output_shapes", ()), handles)
    restate_types(node)
    return replaced


def _copy(graph: Graph, handle: Value) -> Value:
    node = handle.producer
    assert node
    return graph.add_node(node.op, [], dict(node.attrs), [DType.RESOURCE], node.name).output


def _is_same_resource(a: Value, b: Value) -> bool:
    first, second = a.producer, b.producer
    return bool(first and second and first.op in _HANDLES and first.name == second.name)


def _without(items: Sequence[Any], positions: dict[int, Value]) -> list[Any]:
    return [item for index, item in enumerate(items) if index not in positions]


def _chosen_at_run_time(node: Node) -> UnsupportedModelError:
    cause = "chooses among variables or tables at run time"
    remedy = "read each of them first, and choose among the values"
    return UnsupportedModelError([Problem(node.op, node.name, cause, remedy=remedy)])
