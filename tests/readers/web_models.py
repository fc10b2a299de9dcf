"""Writes models in the layout of TensorFlow.js's converter."""

import json

import tensorflow as tf
from google.protobuf.json_format import MessageToDict

_HELD_AS = {"f": "float32", "i": "int32", "u": "int32", "b": "bool", "O": "string"}


def entry(name, array):
    """A weight's entry in the manifest, and its bytes."""
    dtype = _HELD_AS[array.dtype.kind]
    spec = {"name": name, "shape": list(array.shape), "dtype": dtype}
    if dtype == "string":
        return spec, b"".join(len(text).to_bytes(4, "little") + text for text in array.flat)
    return spec, array.astype(dtype).tobytes()


def write(folder, fields, entries, shard_size=50):
    """Shards end in the middle of weights, and of numbers."""
    folder.mkdir(exist_ok=True)
    data = b"".join(content for _, content in entries)
    starts = range(0, len(data), shard_size)
    paths = [f"group1-shard{number + 1}of{len(starts)}.bin" for number in range(len(starts))]
    for path, start in zip(paths, starts, strict=True):
        (folder / path).write_bytes(data[start : start + shard_size])
    manifest = [{"paths": paths, "weights": [spec for spec, _ in entries]}]
    (folder / "model.json").write_text(json.dumps(fields | {"weightsManifest": manifest}))
    return folder / "model.json"


def split(graph_def):
    """The graph as JSON, and the values of its constants. Those of functions get a prefix."""
    entries = []
    scopes = [("", graph_def.node)]
    scopes += [(f"{f.signature.name}/", f.node_def) for f in graph_def.library.function]
    for prefix, nodes in scopes:
        constants = {node.name for node in nodes if node.op == "Const"}
        for node in nodes:
            node.input[:] = [prefix * (x.split(":")[0] in constants) + x for x in node.input]
            if node.op == "Const":
                node.name = prefix + node.name
                tensor = node.attr["value"].tensor
                entries.append(entry(node.name, tf.make_ndarray(tensor)))
                tensor.CopyFrom(type(tensor)(dtype=tensor.dtype, tensor_shape=tensor.tensor_shape))
    return MessageToDict(graph_def), entries


def signature(inputs, outputs):
    sides = {"inputs": inputs, "outputs": outputs}
    return {side: {key: {"name": x} for key, x in ends.items()} for side, ends in sides.items()}


def graph_model(folder, graph_def, **fields):
    topology, entries = split(graph_def)
    return write(folder, {"format": "graph-model", "modelTopology": topology, **fields}, entries)


def layers_model(folder, model, version="2.15.0", rename=lambda name: name):
    """The weights are in reverse, since their order means nothing."""
    topology = {"keras_version": version, "model_config": json.loads(model.to_json())}
    entries = [
        entry(rename(getattr(weight, "path", weight.name).removesuffix(":0")), weight.numpy())
        for weight in reversed(model.weights)
    ]
    return write(folder, {"format": "layers-model", "modelTopology": topology}, entries, 500)


def edit(path, change):
    fields = json.loads(path.read_text())
    change(fields)
    path.write_text(json.dumps(fields))
