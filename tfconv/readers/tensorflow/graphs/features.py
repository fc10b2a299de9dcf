"""Names the outputs of a `tf.Example` parser by their features."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from tfconv.ir import DType
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.graphs.protos import Message

_PARSERS = frozenset({"ParseExample", "ParseExampleV2", "ParseSingleExample"})
_SPARSE_PARTS = ("_indices", "_values", "_dense_shape")
_RAGGED_PARTS = ("_values", "_row_splits")


def find_features(program: Program, outputs: Iterable[str]) -> dict[str, str]:
    """The tensor of each feature, or of its components.

    A name is left out if two parsers give it, or if it is that of another tensor.
    """
    roots = [path[0].name for path in map(program.path_to, outputs) if path]
    found: dict[str, list[str]] = {}
    for prefix, scope, node in _parsers(program, program.upstream(roots), program.nodes, ""):
        for port, name in enumerate(_output_names(program, scope, node)):
            found.setdefault(name, []).append(f"{prefix}{node.name}:{port}")
    return {name: x for name, (x, *others) in found.items() if not (others or program.has(name))}


def _parsers(
    program: Program, nodes: Iterable[Message], scope: Mapping[str, Message], prefix: str
) -> Iterator[tuple[str, Mapping[str, Message], Message]]:
    for node in nodes:
        if node.op in _PARSERS:
            yield prefix, scope, node
        elif (callee := program.inlined_at(node)) and program.function(callee).ops & _PARSERS:
            inner = program.function(callee).nodes
            yield from _parsers(program, inner.values(), inner, f"{prefix}{node.name}/")


def _output_names(program: Program, scope: Mapping[str, Message], node: Message) -> list[str]:
    """Empty if the keys are not constants."""
    form, ragged = program.form_of(node), list[str]()
    if node.op == "ParseSingleExample":
        sparse, dense = form.attrs["sparse_keys"], form.attrs["dense_keys"]
    else:
        keys = [_strings(program, scope.get(x.partition(":")[0])) for x in node.input[2:]]
        if node.op == "ParseExampleV2":
            sparse, dense, ragged, *_ = [*keys, [], [], []]
        else:
            flat, count = [key for each in keys for key in each], form.attrs["Nsparse"]
            is_whole = all(keys[: count + form.attrs["Ndense"]])
            sparse, dense = flat[:count], flat[count:][: form.attrs["Ndense"] * is_whole]
    outputs = [key + part for part in _SPARSE_PARTS for key in sparse]
    outputs += dense
    outputs += [key + part for part in _RAGGED_PARTS for key in ragged]
    return outputs if len(outputs) == len(form.output_dtypes) else []


def _strings(program: Program, node: Message | None) -> list[str]:
    if node is None or node.op != "Const":
        return []
    tensor = program.form_of(node).attrs["value"]
    items = tensor.load().flat if tensor.dtype is DType.STRING else ()
    return [item.decode(errors="replace") for item in items]
