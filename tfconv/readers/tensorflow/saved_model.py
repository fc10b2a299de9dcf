"""SavedModels of TensorFlow 1 and 2, and so of Keras 2 and 3."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial

from tfconv.config import Options
from tfconv.errors import ReadError
from tfconv.readers.folder import Folder
from tfconv.readers.model import Location, Original, SourceModel
from tfconv.readers.names import not_found, other_signatures
from tfconv.readers.storage import DAMAGED, File
from tfconv.readers.tensorflow.formats import SAVED_MODEL_FILES, graph_file
from tfconv.readers.tensorflow.graphs import meta_graphs, wire
from tfconv.readers.tensorflow.graphs.assembly import assemble
from tfconv.readers.tensorflow.graphs.endpoints import named_endpoints
from tfconv.readers.tensorflow.graphs.hazards import hazard
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.graphs.signatures import (
    choose_signature,
    public_signatures,
    signature_endpoints,
)
from tfconv.readers.tensorflow.object_graph import ObjectGraph
from tfconv.readers.tensorflow.resources.bundle import Bundle
from tfconv.readers.tensorflow.resources.contents import Resources, table_initializers
from tfconv.readers.tensorflow.traces import inference_trace

_VARIABLES = "variables/variables"


def read(location: Location, options: Options) -> SourceModel:
    assert location.path
    path = graph_file(location.path) or location.path / SAVED_MODEL_FILES[0]
    saved_model, storage = wire.load("SavedModel", File(path))
    meta_graph = _choose_meta_graph(saved_model.meta_graphs, options.tag)
    program = Program(meta_graph.graph_def, storage, meta_graph.meta_info_def.stripped_op_list.op)
    folder = Folder(path, options.allow_outside_files)
    has_variables = os.path.lexists(location.path / f"{_VARIABLES}.index")
    bundle = Bundle(folder, _VARIABLES) if has_variables else None
    objects, signatures = ObjectGraph(meta_graph, program, bundle), public_signatures(meta_graph)
    signature, trace = None, options.concrete_function
    if trace is None and not (signatures or options.signature or options.outputs):
        trace = inference_trace(objects.traces())
    if trace is not None:
        added = objects.add_signature(trace)
        endpoints = signature_endpoints(program, added, options)
    elif (signature := choose_signature(signatures, options)) is not None:
        endpoints = signature_endpoints(program, meta_graph.signature_def[signature], options)
    else:
        endpoints = named_endpoints(program, options)
    graph, nodes, feeds, fetches, notes = assemble(program, endpoints, options)
    notes[:0] = _what_was_read(objects, trace, signature, signatures)

    restore, init = meta_graphs.restore_ops(meta_graph), meta_graphs.init_ops(meta_graph)
    unlisted = [] if init else table_initializers(program, nodes)
    assets, keys = meta_graphs.asset_paths(meta_graph), objects.variable_keys()
    fill = partial(
        Resources(program, folder, restore, init + unlisted, bundle, assets, keys).fill, nodes
    )
    on_loading = [*restore, *init, *unlisted]
    danger = hazard(program, feeds, fetches, on_loading, objects.functions_run(signature))
    tags = tuple(meta_graph.meta_info_def.tags)
    original = Original(location, feeds, fetches, tags, signature, tuple(unlisted), danger, trace)
    aliases = {
        endpoints.graph_names.get(t, t): name for name, t in (*feeds.items(), *fetches.items())
    }
    return SourceModel(
        graph,
        list(fetches),
        original,
        signatures,
        aliases,
        endpoints.hints,
        notes=notes,
        initialize=fill,
    )


def _what_was_read(
    objects: ObjectGraph, trace: int | None, signature: str | None, signatures: Sequence[str]
) -> list[str]:
    notes = []
    if trace is not None:
        arguments, is_training, _ = objects.traces()[trace]
        mode = ", which is for training: dropout and the like are on" * is_training
        notes.append(f"Read trace {trace}, __call__({arguments}){mode}.")
    if others := [name for name in signatures if name != signature]:
        notes.append(other_signatures(signature, others))
    return notes


def _choose_meta_graph(graphs: Sequence[Message], tags: tuple[str, ...] | None) -> Message:
    if not graphs:
        raise ReadError(f"the SavedModel has no graph: {DAMAGED}")
    if tags is None and len(graphs) == 1:
        return graphs[0]
    wanted = ",".join(sorted(set(("serve",) if tags is None else tags)))
    by_tags = {",".join(sorted(set(graph.meta_info_def.tags))): graph for graph in graphs}
    if wanted not in by_tags:
        raise ReadError(f"{not_found('tag set', wanted, by_tags)}; pick with --tag")
    return by_tags[wanted]
