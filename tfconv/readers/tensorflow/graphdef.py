"""Frozen GraphDefs: binary or text files, and objects in memory."""

from __future__ import annotations

from functools import partial

from tfconv.config import Options
from tfconv.readers.folder import Folder
from tfconv.readers.model import Location, Original, SourceModel
from tfconv.readers.storage import File, Memory
from tfconv.readers.tensorflow.graphs import wire
from tfconv.readers.tensorflow.graphs.assembly import assemble
from tfconv.readers.tensorflow.graphs.endpoints import named_endpoints
from tfconv.readers.tensorflow.graphs.hazards import hazard
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.resources.contents import Resources, table_initializers


def read(location: Location, options: Options) -> SourceModel:
    storage = File(location.path) if location.path else Memory(location.live)
    program = Program(*wire.load("GraphDef", storage))
    endpoints = named_endpoints(program, options)
    graph, nodes, feeds, fetches, notes = assemble(program, endpoints, options)
    initializers = table_initializers(program, nodes)
    folder = Folder(location.path, options.allow_outside_files)
    fill = partial(Resources(program, folder, [], initializers).fill, nodes)
    danger = hazard(program, feeds, fetches, initializers)
    original = Original(location, feeds, fetches, initializers=tuple(initializers), hazard=danger)
    return SourceModel(
        graph, list(fetches), original, hints=endpoints.hints, notes=notes, initialize=fill
    )
