"""Lets a session fetch inside an XlaCallModule, by giving its module more results."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from tfconv.ir import DType
from tfconv.readers.names import split_tensor_name
from tfconv.readers.stablehlo.module import Module, callees, dtype_of, with_more_results
from tfconv.readers.tensorflow.graphs import protos
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.graphs.tensors import code_of

_STEP = re.compile(r"(.+)/[^/]+\.(\d+)")


class Place(NamedTuple):
    call: str
    """The name of the XlaCallModule."""
    positions: list[int]
    """In its module: of each call, of the op, and then of the result."""


def locate(program: Program, tensor: str) -> Place | None:
    """Where a tensor is, if its name leads into an XlaCallModule."""
    name, port = split_tensor_name(tensor)
    positions = [port]
    while step := _STEP.fullmatch(name):
        name, positions = step[1], [int(step[2]), *positions]
        if (path := program.path_to(name)) and path[-1].op == "XlaCallModule":
            return Place(name, positions)
    return None


def dtype_at(program: Program, place: Place) -> DType | None:
    """None if the op has no such result, as a shape assertion has not."""
    module = _parsed(program.forms.of(program.path_to(place.call)[-1]).attrs["module"])
    block, (*calls, position, port) = module.functions["main"], place.positions
    for call in calls:
        block = module.functions[callees(block["ops"][call])[0]]
    results = block["ops"][position]["results"]
    return dtype_of(results[port][1]) if port < len(results) else None


@cache
def _parsed(module: str) -> Module:
    return Module(module.encode(errors="surrogateescape"))


def expose(program: Program, graph_def: Message, tensors: Iterable[str]) -> dict[str, str]:
    """Edit `graph_def`, a copy of the program's. Returns the new output for each inner tensor."""
    places = {tensor: place for tensor in tensors if (place := locate(program, tensor))}
    if not places:
        return {}
    # Calls of one function reach the same node, which then gets the outputs of them all.
    by_node: dict[tuple[str, str], list[str]] = {}
    for tensor, place in places.items():
        *callers, node = program.path_to(place.call)
        function = program.inlined_at(callers[-1]) if callers else ""
        by_node.setdefault((function, node.name), []).append(tensor)
    library = graph_def.library.function
    owners = [protos.parse("FunctionDef", data) for data in library]
    scopes = {"": graph_def.node} | {owner.signature.name: owner.node_def for owner in owners}
    outputs: dict[str, str] = {}
    for (function, name), wanted in by_node.items():
        node = next(each for each in scopes[function] if each.name == name)
        first = _extend(program, node, [places[tensor] for tensor in wanted])
        outputs |= {x: f"{places[x].call}:{port}" for port, x in enumerate(wanted, first)}
    library[:] = [owner.SerializeToString() for owner in owners]
    return outputs


def _extend(program: Program, node: Message, places: list[Place]) -> int:
    """Returns the port of the first new output."""
    attrs = {e.key: e for e in (protos.parse("NodeDef.AttrEntry", data) for data in node.attr)}
    module, dtypes = attrs["module"].value, attrs["Tout"].value.list.type
    first = len(dtypes)
    module.s = with_more_results(module.s, [place.positions for place in places])
    for dtype in filter(None, (dtype_at(program, place) for place in places)):
        dtypes.append(code_of(dtype))
        attrs["Sout"].value.list.shape.add(unknown_rank=True)
    attrs.pop("_output_shapes", None)
    node.attr[:] = [entry.SerializeToString() for entry in attrs.values()]
    return first
