"""The SavedModel, checkpoint and GraphDef formats, and how they are recognized."""

from __future__ import annotations

import glob
import os
import re
from pathlib import Path
from typing import Any

from tfconv.errors import ReadError
from tfconv.readers.model import Format, Match, Runner, lazy_reader
from tfconv.readers.storage import read_file

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")

_TEXT_START = rb"(\xef\xbb\xbf)?(\s|#[^\n]*\n)*"
_SAVED_MODEL_PARTS = re.compile(r"fingerprint\.pb|keras_metadata\.pb|variables(\.(index|data-.*))?")


def graph_file(folder: Path) -> Path | None:
    """The graph of the SavedModel in `folder`, if there is one."""
    return next(filter(os.path.lexists, (folder / name for name in SAVED_MODEL_FILES)), None)


def _find_saved_model(path: Path) -> Match | None:
    """The graph in a SavedModel's folder, or in the newest of a folder's numbered versions."""
    if not path.is_dir():
        owner = path.parents[1] if path.parent.name == "variables" else path.parent
        if _SAVED_MODEL_PARTS.fullmatch(path.name) and graph_file(owner):
            raise ReadError(f"{path} is only a part of a SavedModel; pass the folder {owner}")
        return None
    if file := graph_file(path):
        return Match(file)
    versions = [child for child in path.iterdir() if child.name.isdecimal() and graph_file(child)]
    if not versions:
        return None
    newest = max(versions, key=lambda child: int(child.name))
    note = f"Read version {newest.name}, the newest of {len(versions)} in the folder."
    return Match(graph_file(newest), _absolute(path).name, notes=(note,))


def _match_saved_model(file: Path) -> Match | None:
    if file.name in SAVED_MODEL_FILES:
        folder = _absolute(file.parent)
        return Match(file.parent, (folder.parent if folder.name.isdecimal() else folder).name)
    if read_file(file, 1) == b"\x12":  # Other messages can start so too.
        return None
    raise ReadError(f"{file} is a SavedModel's graph; name it saved_model{file.suffix}")


def _find_checkpoint(path: Path) -> Match | None:
    """The `.meta` for a checkpoint's folder, its prefix or any of its other files."""
    if path.name == "checkpoint" and path.is_file():
        path = path.parent
    if path.is_dir():
        if metas := sorted(path.glob("*.meta")):
            return _newest_checkpoint(metas, _absolute(path).name)
        indices = sorted(path.glob("*.index"))
        return _find_checkpoint(indices[-1]) if indices else None
    prefix = re.sub(r"\.(index|data-\d+-of-\d+)$", "", str(path))
    if prefix == str(path) and path.exists():
        return None
    if Path(f"{prefix}.meta").exists():
        return Match(Path(f"{prefix}.meta"))
    if Path(f"{prefix}.index").exists():
        raise ReadError(
            f"the checkpoint {prefix} holds weights but no graph (.meta); "
            "restore it into its model and save that as a SavedModel"
        )
    steps = sorted(path.parent.glob(f"{glob.escape(path.name)}-[0-9]*.meta"))
    return _newest_checkpoint(steps, path.stem) if steps else None


def _match_checkpoint(file: Path) -> Match:
    return Match(file, file.stem.removesuffix(".ckpt"))


def _match_graph(source: Any) -> Match | None:
    """A GraphDef or a tf.Graph. It is serialized now, so later changes to it have no effect."""
    kinds = {kind.__name__ for kind in type(source).__mro__}
    if "Graph" in kinds and hasattr(source, "as_graph_def"):
        return _match_graph(source.as_graph_def(add_shapes=True))
    return Match(live=source.SerializeToString()) if "GraphDef" in kinds else None


def _newest_checkpoint(metas: list[Path], name: str) -> Match:
    """The one that the `checkpoint` file names, else the one of the highest step."""
    candidates, state_file = metas, metas[0].with_name("checkpoint")
    if state_file.is_file():
        state = read_file(state_file, 4096).decode("utf-8-sig", "replace")
        if named := re.match(r'\s*model_checkpoint_path: *"(?:.*[/\\])?(.*)"', state):
            candidates = [meta for meta in metas if meta.stem == named[1]] or metas
    newest = max(candidates, key=lambda meta: [int(n) for n in re.findall(r"\d+", meta.name)])
    note = f"Read {newest.name!r}, the last saved of {len(metas)} checkpoints in the folder."
    return Match(newest, name, notes=(note,) if len(metas) > 1 else ())


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


SAVED_MODEL = Format(
    "saved_model",
    lazy_reader("tfconv.readers.tensorflow.saved_model"),
    Runner.SAVED_MODEL,
    # The schema version, which is optional, comes before the first MetaGraphDef.
    magic=rb"(\x08\x01)?\x12|" + _TEXT_START + rb"(saved_model_schema_version|meta_graphs)\b",
    find_file=_find_saved_model,
    match_file=_match_saved_model,
    missing_variable_remedy=(
        "the SavedModel's variables folder is missing or lacks it; copy the whole model"
    ),
)
CHECKPOINT = Format(
    "checkpoint",
    lazy_reader("tfconv.readers.tensorflow.checkpoint"),
    Runner.META_GRAPH,
    # A MetaGraphDef opens with its list of ops, where a GraphDef opens with a node's name.
    magic=rb"\n[\x80-\xff]+[\x00-\x7f]\x12|" + _TEXT_START + rb"meta_info_def\b",
    suffixes=(".meta",),
    needs_magic=False,
    find_file=_find_checkpoint,
    match_file=_match_checkpoint,
)
GRAPHDEF = Format(
    "graphdef",
    lazy_reader("tfconv.readers.tensorflow.graphdef"),
    Runner.GRAPH_DEF,
    suffixes=(".pb", ".pbtxt"),
    needs_magic=False,
    match_object=_match_graph,
    missing_variable_remedy=(
        "the GraphDef is not frozen; freeze it with convert_variables_to_constants, "
        "or pass its SavedModel or checkpoint"
    ),
)
