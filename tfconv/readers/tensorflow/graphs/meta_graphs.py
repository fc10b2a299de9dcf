"""What a MetaGraphDef adds to a graph: how to restore it, initialize it and find its assets."""

from __future__ import annotations

from tfconv.readers.tensorflow.graphs import protos
from tfconv.readers.tensorflow.graphs.protos import Message


def restore_ops(meta_graph: Message) -> list[str]:
    name = meta_graph.saver_def.restore_op_name
    return [name] if name else []


def init_ops(meta_graph: Message) -> list[str]:
    """The nodes that TensorFlow runs when it has restored a SavedModel."""
    key = "__saved_model_init_op"
    if key in meta_graph.signature_def:
        return sorted(info.name for info in meta_graph.signature_def[key].outputs.values())
    return _listed_nodes(meta_graph, "saved_model_main_op") or _listed_nodes(
        meta_graph, "legacy_init_op"
    )


def asset_paths(meta_graph: Message) -> dict[str, str]:
    """For each tensor that holds an asset's path, that path inside the SavedModel's folder."""
    assets = list(meta_graph.asset_file_def)
    if not assets and "saved_model_assets" in meta_graph.collection_def:
        packed = meta_graph.collection_def["saved_model_assets"].any_list.value
        assets = [protos.parse("AssetFileDef", item.value) for item in packed]
    return {asset.tensor_info.name: f"assets/{asset.filename}" for asset in assets}


def _listed_nodes(meta_graph: Message, collection: str) -> list[str]:
    if collection not in meta_graph.collection_def:
        return []
    return list(meta_graph.collection_def[collection].node_list.value)
