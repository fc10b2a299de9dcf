"""Lets a session feed and fetch inside functions, through more arguments and results of calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tfconv.readers.names import split_tensor_name
from tfconv.readers.storage import Memory
from tfconv.readers.tensorflow.graphs import protos
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.verify.runtimes import xla_modules
from tfconv.verify.runtimes.c_api import DTYPE_CODES

ARGUMENT_PREFIX = "tfconv_fed_"

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


class _Wanted(NamedTuple):
    tensor: str
    path: list[Message]
    """The calls that are left to go through, then the node."""
    dtype: int
    argument: str
    """If it is fed: the name of its placeholder, and of its argument in each function."""

    @property
    def port(self) -> int:
        return split_tensor_name(self.tensor)[1]


def is_hidden(program: Program, tensor: str) -> bool:
    return len(program.path_to(tensor)) > 1 or xla_modules.locate(program, tensor) is not None


def can_expose(program: Program, tensor: str, op: str, attrs: Mapping[str, object]) -> bool:
    """Whether the program has `tensor`, from just such a node: a rewriter may reuse a name.

    An empty `op` stands for any.
    """
    if place := xla_modules.locate(program, tensor):
        is_reached = can_expose(program, f"{place.call}:0", "", {})
        return is_reached and xla_modules.dtype_at(program, place) is not None
    path = program.path_to(tensor)
    if not path or op not in ("", path[-1].op) or any(call.op not in _CALLS for call in path[:-1]):
        return False
    form = program.forms.of(path[-1])
    is_same = all(form.attrs.get(name) == value for name, value in attrs.items())
    return is_same and split_tensor_name(tensor)[1] < len(form.output_dtypes)


def expose(
    program: Program, graph_def: Message, feeds: Sequence[str], fetches: Sequence[str]
) -> dict[str, str]:
    """Edit `graph_def`, a copy of the program's. Returns each hidden tensor's top-level name."""
    if outputs := xla_modules.expose(program, graph_def, fetches):
        edited = Program(graph_def, Memory(b""))
        renamed = {tensor: outputs.get(tensor, tensor) for tensor in fetches}
        hidden = [tensor for tensor in renamed.values() if is_hidden(edited, tensor)]
        names = expose(edited, graph_def, feeds, hidden)
        return names | {tensor: names.get(new, new) for tensor, new in renamed.items()}
    arguments = {tensor: f"{ARGUMENT_PREFIX}{index}" for index, tensor in enumerate(feeds)}
    wanted = []
    for tensor in dict.fromkeys([*feeds, *fetches]):
        if not can_expose(program, tensor, "", {}):
            raise LookupError(f"{tensor!r} is inside a function that cannot be opened")
        path = program.path_to(tensor)
        dtype = program.forms.of(path[-1]).output_dtypes[split_tensor_name(tensor)[1]]
        wanted.append(
            _Wanted(tensor, path, DTYPE_CODES[dtype.numpy.name], arguments.get(tensor, ""))
        )
    ports = _Exposer(program, graph_def.library.function).through_calls(graph_def.node, wanted)
    names = {}
    for each in wanted:
        if each.argument:
            entry = protos.parse("NodeDef.AttrEntry", b"")
            entry.key, entry.value.type = "dtype", each.dtype
            graph_def.node.add(
                name=each.argument, op="Placeholder", attr=[entry.SerializeToString()]
            )
        names[each.tensor] = f"{each.argument or each.path[0].name}:{ports.get(each.tensor, 0)}"
    return names


class _Exposer:
    def __init__(self, program: Program, library: list[bytes]) -> None:
        self._program = program
        self._library = library

    def through_calls(self, nodes: Iterable[Message], wanted: Sequence[_Wanted]) -> dict[str, int]:
        """For each fetched tensor, the port at which the first node of its path now gives it."""
        ports = {}
        by_call: dict[str, list[_Wanted]] = {}
        for each in wanted:
            if rest := each.path[1:]:
                by_call.setdefault(each.path[0].name, []).append(each._replace(path=rest))
            elif not each.argument:
                ports[each.tensor] = each.port
        for node in nodes:
            if node.name in by_call:
                ports |= self._extend(node, by_call[node.name])
        return ports

    def _extend(self, call: Message, wanted: Sequence[_Wanted]) -> dict[str, int]:
        """Have `call` run a copy of its function, with more arguments and results."""
        original = self._program.function(self._program.inlined_at(call)).proto
        function = protos.parse("FunctionDef", original.SerializeToString())
        inner_ports = self.through_calls(function.node_def, wanted)
        signature, ports = function.signature, {}
        signature.name += f"_exposed_{len(self._library)}"
        function.attr.pop("_input_shapes", None)
        for each in wanted:
            if each.argument:
                call.input.insert(len(signature.input_arg), each.argument)
                signature.input_arg.add(name=each.argument, type=each.dtype)
            else:
                ports[each.tensor] = port = len(signature.output_arg)
                signature.output_arg.add(name=f"tfconv_fetched_{port}", type=each.dtype)
                result = self._reference(each.path[0], inner_ports[each.tensor])
                function.ret[f"tfconv_fetched_{port}"] = result
        cuts = [each for each in wanted if each.argument and len(each.path) == 1]
        _reroute(function, {self._reference(x.path[0], x.port): x.argument for x in cuts})
        self._library.append(function.SerializeToString())
        _retarget(call, signature)
        return ports

    def _reference(self, node: Message, port: int) -> str:
        """How a function's body names a port."""
        starts = self._program.forms.of(node).output_starts
        output = [name for name, start in starts.items() if start <= port][-1]
        return f"{node.name}:{output}:{port - starts[output]}"


def _reroute(function: Message, renamed: Mapping[str, str]) -> None:
    for node in function.node_def if renamed else ():
        node.input[:] = [renamed.get(tensor, tensor) for tensor in node.input]
    for name, tensor in list(function.ret.items()):
        function.ret[name] = renamed.get(tensor, tensor)


def _retarget(call: Message, signature: Message) -> None:
    attrs = {e.key: e for e in (protos.parse("NodeDef.AttrEntry", data) for data in call.attr)}
    attrs["f"].value.func.name = signature.name
    attrs["Tin"].value.list.type[:] = [argument.type for argument in signature.input_arg]
    attrs["Tout"].value.list.type[:] = [result.type for result in signature.output_arg]
    attrs.pop("_output_shapes", None)
    call.attr[:] = [entry.SerializeToString() for entry in attrs.values()]
