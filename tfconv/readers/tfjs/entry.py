"""Reads a graph model or a layers model."""

from __future__ import annotations

from dataclasses import replace

from tfconv.config import Options
from tfconv.readers.model import Location, SourceModel
from tfconv.readers.tfjs import graph_models, layers_models
from tfconv.readers.tfjs.description import Description
from tfconv.readers.tfjs.weights import read_weights


def read(location: Location, options: Options) -> SourceModel:
    assert location.path
    description = Description(location.path)
    with description.interpreting():
        weights = read_weights(description, options.allow_outside_files)
    is_graph = "node" in description.topology
    reader, kind = (graph_models, "graph") if is_graph else (layers_models, "Keras model")
    model = reader.read(description, weights, location.name, options)
    remark = f"it ran the {kind} restored from the TensorFlow.js files"
    return replace(model, original=replace(model.original, remark=remark), signatures=())
