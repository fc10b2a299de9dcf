"""TensorFlow 1 checkpoints: a `.meta` graph beside a tensor bundle."""

from __future__ import annotations

import os
from functools import partial

from tfconv.config import Options
from tfconv.errors import ReadError
from tfconv.readers.folder import Folder
from tfconv.readers.model import Location, Original, SourceModel
from tfconv.readers.storage import File
from tfconv.readers.tensorflow.graphs import wire
from tfconv.readers.tensorflow.graphs.assembly import assemble
from tfconv.readers.tensorflow.graphs.endpoints import named_endpoints
from tfconv.readers.tensorflow.graphs.hazards import hazard
from tfconv.readers.tensorflow.graphs.meta_graphs import restore_ops
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.resources.bundle import Bundle
from tfconv.readers.tensorflow.resources.contents import Resources, table_initializers
from tfconv.readers.tensorflow.resources.default_saver import add_default_saver


def read(location: Location, options: Options) -> SourceModel:
    path = location.path
    assert path
    meta_graph, storage = wire.load("MetaGraphDef", File(path))
    has_bundle = os.path.lexists(path.with_suffix(".index"))
    if has_bundle:
        add_default_saver(meta_graph)
    program = Program(meta_graph.graph_def, storage, meta_graph.meta_info_def.stripped_op_list.op)
    restore = restore_ops(meta_graph)
    if restore and not has_bundle:
        raise ReadError(
            f"{path.with_suffix('.index')} is missing; copy the .index and .data files too or, "
            "if the checkpoint is one file from before TensorFlow 1.0, restore and save it again"
        )
    folder = Folder(path, options.allow_outside_files)
    bundle = Bundle(folder, path.stem) if restore else None
    endpoints = named_endpoints(program, options)
    graph, nodes, feeds, fetches, notes = assemble(program, endpoints, options)
    initializers = table_initializers(program, nodes)
    fill = partial(Resources(program, folder, restore, initializers, bundle).fill, nodes)
    danger = hazard(program, feeds, fetches, restore + initializers)
    original = Original(location, feeds, fetches, initializers=tuple(initializers), hazard=danger)
    return SourceModel(
        graph, list(fetches), original, hints=endpoints.hints, notes=notes, initialize=fill
    )
