"""Turns a module into source nodes, with its calls inlined.

A node's name is the path of calls to its op, and each part ends in a position in its block:
`main.4/relu.27/maximum.3`. Loops and branches become TensorFlow's While, If and Case.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfconv.errors import ReadError
from tfconv.ir import DType, Graph, Node, Origin, Value
from tfconv.ir.dialects import STABLEHLO, qualified
from tfconv.ir.dims import shape_from
from tfconv.ir.regions import Region
from tfconv.readers import limits
from tfconv.readers.stablehlo import custom_calls
from tfconv.readers.stablehlo.module import Block, Module, Op, callees, dtype_of

_TOKEN = "!stablehlo.token"
_WRAPPER = "_wrapped_jax_export_"
_TAKE_THEIR_SHAPE = ("broadcast_in_dim", "iota", "reshape")
_CONTROL_FLOW = {"while": "While", "if": "If", "case": "Case"}


class _Scope(NamedTuple):
    graph: Graph
    prefix: str
    values: dict[int, Any]
    """By their numbers in the module. A tuple is a list of values."""
    depth: int
    location: str = ""
    """That of the call, for the ops of a library function, which have none."""


class Importer:
    def __init__(self, module: Module, *, asserts_shapes: bool = True) -> None:
        self._module = module
        self._asserts_shapes = asserts_shapes
        self._sizes: dict[str, int] = {}
        self.hazards: list[str] = []
        """Why TensorFlow must not, or cannot, run what has been imported."""

    def call_main(self, graph: Graph, name: str, arguments: Sequence[Value]) -> list[Value]:
        """Add the nodes of `main` to `graph`. Tokens are neither passed nor returned."""
        main = self._function("main")
        self._function_size("main", 0)
        wanted = [dtype_of(element) for _, element, _ in main["arguments"] if element != _TOKEN]
        if wanted != [value.dtype for value in arguments]:
            raise ReadError("its inputs are not those of its StableHLO module; export it again")
        supply, token = iter(arguments), Value.of(False, DType.BOOL)
        given = [
            token if element == _TOKEN else _with_shape(graph, name, next(supply), sizes)
            for _, element, sizes in main["arguments"]
        ]
        results = self._block(_Scope(graph, f"{name}/", {}, 0), main, given)
        return [value for value in results if value is not token]

    def _function(self, name: str) -> Block:
        if name not in self._module.functions:
            raise ReadError(f"its StableHLO module calls {name!r}, which it does not define")
        return self._module.functions[name]

    def _function_size(self, name: str, depth: int) -> int:
        """How many ops inlining gives. A function that calls itself passes the nesting limit."""
        if name not in self._sizes:
            self._sizes[name] = self._block_size(self._function(name), name, depth)
            limits.check_inlined_size(self._sizes[name], name)
        return self._sizes[name]

    def _block_size(self, block: Block, function: str, depth: int) -> int:
        limits.check_nesting(depth, function)
        size = len(block["ops"])
        for op in block["ops"]:
            size += sum(self._block_size(region, function, depth + 1) for region in op["regions"])
            size += sum(self._function_size(name, depth + 1) for name in callees(op))
        return size

    def _block(self, scope: _Scope, block: Block, arguments: Sequence[Any]) -> list[Any]:
        limits.check_nesting(scope.depth, scope.prefix)
        values = scope.values
        values.update((x[0], given) for x, given in zip(block["arguments"], arguments, strict=True))
        *ops, ending = block["ops"]
        for position, op in enumerate(ops):
            kind, numbers, attrs = custom_calls.resolve(op)
            label = callees(op)[0].removeprefix(_WRAPPER) if kind == "func.call" else kind
            name = f"{scope.prefix}{label.replace('/', '_')}.{position}"
            operands = [values[number] for number in numbers]
            if kind == custom_calls.ASSERTION:
                if self._asserts_shapes:
                    _assert(scope, block, name, operands[0], attrs)
                continue
            results = self._apply(scope, op, kind, name, operands, attrs)
            if len(results) != len(op["results"]):
                raise ReadError(f"{name!r} has the wrong number of results; export it again")
            values.update((y[0], value) for y, value in zip(op["results"], results, strict=True))
        return [values[number] for number in ending["operands"]]

    def _apply(
        self,
        scope: _Scope,
        op: Op,
        kind: str,
        name: str,
        operands: list[Any],
        attrs: dict[str, Any],
    ) -> list[Any]:
        location = op["location"] or scope.location
        inner = scope._replace(prefix=f"{name}/", depth=scope.depth + 1, location=location)
        if kind in ("func.call", "composite"):
            return self._block(inner._replace(values={}), self._function(callees(op)[0]), operands)
        if kind in ("constant", "chlo.constant"):
            return [self._constant(scope.graph, op, name)]
        if kind == custom_calls.IDENTITY:
            return operands
        if kind == "tuple":
            return [operands]
        if kind == "get_tuple_element":
            return [operands[0][attrs["index"]]]
        if not all(isinstance(operand, Value) for operand in operands):
            raise ReadError(f"{name!r} takes a tuple, which is not supported; export it again")
        if kind == "case" and (index := _known_index(operands[0])) is not None:  # The platform.
            chosen = op["regions"][index if 0 <= index < len(op["regions"]) else -1]
            return self._block(inner._replace(prefix=f"{name}/taken/"), chosen, [])
        if kind.startswith(custom_calls.UNKNOWN):
            target = op["attrs"]["call_target_name"]
            self.hazards.append(f"running it would run the custom call {target!r}")
        elif kind.startswith(custom_calls.LAPACK):
            self.hazards.append("TensorFlow cannot run JAX's calls to LAPACK")
        blocks = op["regions"] or [self._function(callee) for callee in callees(op)]
        is_decomposed = op["name"] == "stablehlo.composite"
        bodies = [] if is_decomposed else [self._body(inner, *each) for each in enumerate(blocks)]
        outputs = [_typed(element, sizes) for _, element, sizes in op["results"]]
        origin = Origin(kind, name)
        if kind in _CONTROL_FLOW:
            return _control_flow(scope.graph, origin, operands, bodies, outputs)
        attrs = attrs | {"location": location}
        if kind in _TAKE_THEIR_SHAPE:
            attrs["shape"] = op["results"][0][2]
        if bodies:
            attrs["body"] = Region(bodies[-1])
            attrs.update({"select": Region(bodies[0])} if len(bodies) == 2 else {})
            if _close(bodies):
                kind += " with a body that uses outer values"
        return Node(
            scope.graph, qualified(STABLEHLO, kind), operands, attrs, outputs, origin
        ).outputs

    def _body(self, scope: _Scope, number: int, block: Block) -> Graph:
        graph = Graph()
        typed = [_typed(element, sizes) for _, element, sizes in block["arguments"]]
        arguments = [graph.add_input(value.dtype, value.shape) for value in typed]
        inner = scope._replace(graph=graph, prefix=f"{scope.prefix}region{number}/")
        graph.outputs = self._block(inner, block, arguments)
        return graph

    def _constant(self, graph: Graph, op: Op, name: str) -> Value:
        """A splat is a broadcast, so a small file cannot ask for much memory."""
        _, element, sizes = op["results"][0]
        result = _typed(element, sizes)
        if op["attrs"]["size"] != result.dtype.numpy.itemsize or math.prod(sizes) == 1:
            return Value.constant(self._module.tensor(op, result.dtype, tuple(sizes)), name)
        scalar = Value.constant(self._module.tensor(op, result.dtype, ()), name)
        attrs, origin = {"broadcast_dimensions": [], "shape": sizes}, Origin("constant", name)
        return Node(graph, "stablehlo.broadcast_in_dim", [scalar], attrs, [result], origin).output


def _typed(element: str, sizes: list[int] | None) -> Value:
    if element == _TOKEN:
        return Value(DType.BOOL, ())
    if len(sizes or ()) > limits.RANK:
        raise ReadError(f"its StableHLO module has a tensor of more than {limits.RANK} dims")
    return Value(dtype_of(element), shape_from(sizes))


def _with_shape(graph: Graph, name: str, x: Value, sizes: list[int]) -> Value:
    """An argument, with the sizes that the module requires of it."""
    if x.op in (None, "ReadVariableOp"):
        return x
    result, attrs = Value(x.dtype, shape_from(sizes)), {"shape": tuple(sizes), "T": x.dtype}
    return Node(graph, "EnsureShape", [x], attrs, [result], Origin("XlaCallModule", name)).output


def _known_index(index: Value) -> int | None:
    if index.producer and index.op == "stablehlo.convert" and index.dtype.bits >= 32:
        index = index.producer.inputs[0]
    is_small = index.dtype.is_integer and index.scalar is not None and abs(index.scalar) < 2**31
    return index.scalar if is_small else None


def _assert(scope: _Scope, block: Block, name: str, claim: Value, attrs: dict[str, Any]) -> None:
    """Pass the block's dynamic arguments through a node, since one without results is dead."""
    numbers = [number for number, _, sizes in block["arguments"] if -1 in (sizes or ())]
    attrs = {"message": attrs.get("error_message") or ""}
    for number in numbers:
        x = scope.values[number]
        op, origin = qualified(STABLEHLO, custom_calls.ASSERTION), Origin("shape_assertion", name)
        node = Node(scope.graph, op, [x, claim], attrs, [Value(x.dtype, x.shape)], origin)
        scope.values[number] = node.output


def _close(bodies: Sequence[Graph]) -> list[Value]:
    """Give every body a further input for each outer value that one of them uses."""
    captured = list(dict.fromkeys(value for body in bodies for value in body.captures()))
    for body in bodies:
        own = {value: body.add_input(value.dtype, value.shape) for value in captured}
        for node in [*body.nodes(), body.sink]:
            for value in own.keys() & set(node.inputs):
                del value.users[node]
                node.swap_input(value, own[value])
                own[value].users[node] = None
    return captured


def _control_flow(
    graph: Graph, origin: Origin, operands: list[Value], bodies: list[Graph], outputs: list[Value]
) -> list[Value]:
    captured, count = _close(bodies), len(outputs)
    attrs: dict[str, Any] = {"branches": bodies}
    if origin.op == "if":
        attrs = {"then_branch": bodies[0], "else_branch": bodies[1]}
    elif origin.op == "while":
        cond, body = bodies
        attrs = {"cond": cond, "body": body}
        body.outputs = [*body.outputs, *body.inputs[count:]]
        outputs = [*outputs, *(Value(value.dtype, value.shape) for value in captured)]
    Node(graph, _CONTROL_FLOW[origin.op], [*operands, *captured], attrs, outputs, origin)
    return outputs[:count]
