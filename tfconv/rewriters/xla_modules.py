"""Replace each XlaCallModule with the nodes of the StableHLO module that it holds."""

from __future__ import annotations

from dataclasses import replace

from tfconv.errors import ReadError
from tfconv.ir import Node, Value
from tfconv.readers.stablehlo.importer import Importer
from tfconv.readers.stablehlo.module import dtype_of, parse
from tfconv.rewriters.editing import all_nodes, producers, redirect, rewire
from tfconv.rewriters.stage import SourceStage

_NEWEST_VERSION = 10  # Each version may change how `main` is called.


def run(stage: SourceStage) -> None:
    model = stage.model
    for node in all_nodes(stage.graph):
        if node.op != "XlaCallModule":
            continue
        try:
            hazards = _inline(node)
        except ReadError as error:
            raise ReadError(f"XlaCallModule (node {node.name!r}): {error}") from error
        if hazards and not model.original.hazard:
            model.original = replace(model.original, hazard=hazards[0])


def _inline(call: Node) -> list[str]:
    """Returns the reasons not to run it."""
    if call.attrs["dim_args_spec"]:
        raise ReadError("it passes sizes as JAX did before 0.4.6; export it with a newer JAX")
    if (version := call.attrs["version"]) > _NEWEST_VERSION:
        raise ReadError(
            f"it has version {version} of JAX's calling convention; export it with "
            f"JAX_EXPORT_CALLING_CONVENTION_VERSION={_NEWEST_VERSION}, or upgrade tfconv"
        )
    module = parse(call.attrs["module"].encode(errors="surrogateescape"))
    arguments, platforms = list(call.inputs), call.attrs["platforms"]
    if len(platforms) > 1 and (parameters := module.functions["main"]["arguments"]):
        index = platforms.index("CPU") if "CPU" in platforms else 0
        arguments.insert(0, Value.of(index, dtype_of(parameters[0][1])))
    importer = Importer(
        module, asserts_shapes="shape_assertions" not in call.attrs["disabled_checks"]
    )
    results = importer.call_main(call.graph, call.name, arguments)
    if [y.dtype for y in results] != [y.dtype for y in call.outputs]:
        raise ReadError("its outputs are not those of its StableHLO module; export it again")
    for old, new in zip(call.outputs, results, strict=True):
        for user in list(old.users):
            redirect(user, {old: new})
    # Other nodes may wait for the call, and so for its reads of variables.
    call.op, call.attrs, call.outputs = "NoOp", {}, []
    call.after = (*call.after, *producers(call.inputs))
    rewire(call, [])
    return importer.hazards
