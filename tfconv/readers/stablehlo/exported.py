"""A `jax.export` result, read as the GraphDef of one XlaCallModule. TensorFlow can run that."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tfconv.config import Options
from tfconv.errors import ReadError
from tfconv.ir import DType, Symbol, dims
from tfconv.readers.keras.failures import as_read_error
from tfconv.readers.model import Location, SourceModel
from tfconv.readers.stablehlo.module import Module, dtype_of, parse, require
from tfconv.readers.tensorflow.formats import GRAPHDEF
from tfconv.readers.tensorflow.graphs import protos
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.graphs.tensors import code_of

_CALL = "XlaCallModule"
_SCALARS_SINCE = 22  # In an older GraphDef, the shape [] is an unknown one.


def read(location: Location, options: Options) -> SourceModel:
    exported = _deserialized(location.path) if location.path else location.live
    module = parse(exported.mlir_module_serialized)
    avals = [exported.in_avals[index] for index in exported.module_kept_var_idx]
    # Before the inputs come the platform's index and the tokens.
    arguments = module.functions["main"]["arguments"][::-1][: len(avals)][::-1]
    given = [*_input_names(module, len(avals)), *_output_names(exported)]
    names = [f"{x}_{i}" if x in (_CALL, *given[:i]) else x for i, x in enumerate(given)]
    inputs, outputs = names[: len(avals)], names[len(avals) :]

    graph_def = protos.parse("GraphDef", b"")
    graph_def.versions.producer = _SCALARS_SINCE
    codes = [code_of(dtype_of(element)) for _, element, _ in arguments]
    for name, code, (_, _, sizes) in zip(inputs, codes, arguments, strict=False):
        attrs = _Attributes()
        attrs["dtype"].type = code
        _set_shape(attrs["shape"].shape, sizes)
        graph_def.node.add(name=name, op="Placeholder", attr=attrs.serialized())
    results = [code_of(_result_dtype(aval)) for aval in exported.out_avals]
    attrs = _call_attributes(exported, codes, results)
    graph_def.node.add(name=_CALL, op=_CALL, input=inputs, attr=attrs.serialized())
    for port, (name, code) in enumerate(zip(outputs, results, strict=True)):
        attrs = _Attributes()
        attrs["T"].type = code
        source = [f"{_CALL}:{port}"]
        graph_def.node.add(name=name, op="Identity", input=source, attr=attrs.serialized())

    asked = {spec.name.removesuffix(":0"): spec for spec in options.inputs or ()}
    if unknown := asked.keys() - set(inputs):
        raise ReadError(f"the function has no input {min(unknown)!r}; it has {', '.join(inputs)}")
    every = Options(inputs=inputs).inputs if inputs else ()
    ends = replace(
        options,
        inputs=tuple(asked.get(spec.name, spec) for spec in every or ()) or None,
        outputs=options.outputs or tuple(outputs),
    )
    as_graph = replace(location, format=GRAPHDEF, path=None, live=graph_def.SerializeToString())
    model = _without_ports(GRAPHDEF.read(as_graph, ends))
    _name_dims(model, dict(zip(inputs, avals, strict=True)))
    return model


def _without_ports(model: SourceModel) -> SourceModel:
    """The model with `x` in place of the tensor name `x:0`."""
    for value in model.graph.inputs:
        value.name = value.name.removesuffix(":0")
    feeds, fetches = (
        {name.removesuffix(":0"): tensor for name, tensor in ends.items()}
        for ends in (model.original.feeds, model.original.fetches)
    )
    original = replace(model.original, feeds=feeds, fetches=fetches)
    return replace(model, output_names=list(fetches), original=original)


def _deserialized(path: Path) -> Any:
    require("jax")
    from jax import export

    with as_read_error(f"JAX cannot read {path}", "copy or export it again"):
        return export.deserialize(bytearray(path.read_bytes()))


def _result_dtype(aval: Any) -> DType:
    """A random key is stored as its words."""
    name = str(aval.dtype)
    if name.upper() not in DType.__members__ and not name.startswith("key<"):
        raise ReadError(f"the function returns {name}, which is not supported")
    return DType.UINT32 if name.startswith("key<") else DType[name.upper()]


def _input_names(module: Module, count: int) -> list[str]:
    """The parameters' names, which a module with dynamic sizes keeps on an inner function."""
    inner = module.functions.get("_wrapped_jax_export_main", module.functions["main"])
    names = [""] * count + inner["names"]
    return [_identifier(name) or f"input_{i}" for i, name in enumerate(names[len(names) - count :])]


def _output_names(exported: Any) -> list[str]:
    """A result in a dict or a named tuple goes by its keys."""
    from jax import tree_util

    results = exported.out_tree.unflatten(range(len(exported.out_avals)))
    paths = [tree_util.keystr(path) for path, _ in tree_util.tree_leaves_with_path(results)]
    names = map(_identifier, paths)
    return [name if name[:1].isalpha() else f"output_{i}" for i, name in enumerate(names)]


def _identifier(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", path).strip("_")


def _name_dims(model: SourceModel, avals: dict[str, Any]) -> None:
    """Give each dynamic dim that is one dimension variable its name."""
    symbols: dict[str, Symbol] = {}
    for value in model.graph.inputs:
        names = [*map(str, avals[value.name].shape), ""]
        value.shape = value.shape and tuple(
            symbols.setdefault(name, dims.unknown(name))
            if isinstance(dim, Symbol) and name.isidentifier()
            else dim
            for dim, name in zip(value.shape, names, strict=False)
        )
        value.place_variables()


class _Attributes:
    def __init__(self) -> None:
        self._entries: list[Message] = []

    def __getitem__(self, key: str) -> Message:
        """The value of a new attribute."""
        self._entries.append(entry := protos.parse("NodeDef.AttrEntry", b""))
        entry.key = key
        return entry.value

    def serialized(self) -> list[bytes]:
        return [entry.SerializeToString() for entry in self._entries]


def _call_attributes(exported: Any, inputs: list[int], results: list[int]) -> _Attributes:
    attrs = _Attributes()
    attrs["version"].i = exported.calling_convention_version
    attrs["module"].s = exported.mlir_module_serialized
    attrs["platforms"].list.s.extend(name.upper().encode() for name in exported.platforms)
    attrs["Tin"].list.type.extend(inputs)
    attrs["Tout"].list.type.extend(results)
    shapes = attrs["Sout"].list.shape
    for _ in results:
        shapes.add(unknown_rank=True)
    return attrs


def _set_shape(shape: Message, sizes: Sequence[int]) -> None:
    shape.SetInParent()
    for size in sizes:
        shape.dim.add(size=size)
