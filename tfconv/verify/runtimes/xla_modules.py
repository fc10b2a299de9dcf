"""Lets a session fetch inside an XlaCallModule, by giving its module more results."""

from __future__ import annotations

import re
from collections.abc import Mapping

from tfconv.ir import DType
from tfconv.readers.names import split_tensor_name
from tfconv.readers.stablehlo.module import with_more_results
from tfconv.readers.tensorflow.graphs import protos
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.graphs.tensors import code_of
from tfconv.verify.runtimes.exposing import can_expose

_STEP = re.compile(r"(.+)/[^/]+\.(\d+)")


def locate(program: Program, tensor: str) -> tuple[str, list[int]] | None:
    """The XlaCallModule that a tensor's name leads into, and the tensor's place in its module."""
    name, port = split_tensor_name(tensor)
    place = [port]
    while step := _STEP.fullmatch(name):
        name, place = step[1], [int(step[2]), *place]
        if can_expose(program, f"{name}:0", "XlaCallModule", {}):
            return name, place
    return None


def expose(program: Program, graph_def: Message, tensors: Mapping[str, DType]) -> dict[str, str]:
    """Edit `graph_def`, a copy of the program's. Returns the new outputs that give `tensors`."""
    # Calls of one function reach the same node, which then gets the outputs of them all.
    by_node: dict[tuple[str, str], list[tuple[str, str, list[int]]]] = {}
    for tensor in tensors:
        call, place = locate(program, tensor) or ("", [])
        *callers, node = program.path_to(call)
        function = program.inlined_at(callers[-1]) if callers else ""
        by_node.setdefault((function, node.name), []).append((tensor, call, place))
    library = graph_def.library.function
    owners = [protos.parse("FunctionDef", data) for data in library]
    scopes = {"": graph_def.node} | {owner.signature.name: owner.node_def for owner in owners}
    outputs: dict[str, str] = {}
    for (function, name), wanted in by_node.items():
        node = next(each for each in scopes[function] if each.name == name)
        first = _extend(node, [(place, tensors[tensor]) for tensor, _, place in wanted])
        outputs |= {
            tensor: f"{call}:{port}" for port, (tensor, call, _) in enumerate(wanted, first)
        }
    library[:] = [owner.SerializeToString() for owner in owners]
    return outputs


def _extend(node: Message, wanted: list[tuple[list[int], DType]]) -> int:
    """Returns the port of the first new output."""
    attrs = {e.key: e for e in (protos.parse("NodeDef.AttrEntry", data) for data in node.attr)}
    module, dtypes = attrs["module"].value, attrs["Tout"].value.list.type
    first = len(dtypes)
    module.s = with_more_results(module.s, [place for place, _ in wanted])
    for _, dtype in wanted:
        dtypes.append(code_of(dtype))
        attrs["Sout"].value.list.shape.add(unknown_rank=True)
    attrs.pop("_output_shapes", None)
    node.attr[:] = [entry.SerializeToString() for entry in attrs.values()]
    return first
