"""The registry of source formats: how each is recognized, read, and run for verification."""

from __future__ import annotations

from functools import partial
from importlib import import_module

from tfconv.config import Options
from tfconv.readers.keras import detection as keras
from tfconv.readers.model import Format, Location, Runner, SourceModel
from tfconv.readers.tensorflow import detection as tensorflow

_TEXT_START = rb"(\xef\xbb\xbf)?(\s|#[^\n]*\n)*"


def _read_with(module: str, location: Location, options: Options) -> SourceModel:
    """Import a reader only when its format is read."""
    return import_module(f"tfconv.readers.{module}").read(location, options)


TFLITE = Format(
    "tflite",
    partial(_read_with, "tflite"),
    Runner.LITERT,
    magic=rb"(?s).{4}TFL3",
    suffixes=(".tflite",),
)
CIRCLE = Format(
    "circle",
    partial(_read_with, "tflite"),
    Runner.LITERT,
    magic=rb"(?s).{4}CIR0",
    suffixes=(".circle",),
)
SAVED_MODEL = Format(
    "saved_model",
    partial(_read_with, "tensorflow.saved_model"),
    Runner.SAVED_MODEL,
    # The schema version, which is optional, comes before the first MetaGraphDef.
    magic=rb"(\x08\x01)?\x12|" + _TEXT_START + rb"(saved_model_schema_version|meta_graphs)\b",
    find_file=tensorflow.find_saved_model,
    match_file=tensorflow.match_saved_model,
    missing_variable_remedy="the SavedModel's variables folder is missing or lacks it; "
    "copy the whole model",
)
CHECKPOINT = Format(
    "checkpoint",
    partial(_read_with, "tensorflow.checkpoint"),
    Runner.META_GRAPH,
    # A MetaGraphDef opens with its list of ops, where a GraphDef opens with a node's name.
    magic=rb"\n[\x80-\xff]+[\x00-\x7f]\x12|" + _TEXT_START + rb"meta_info_def\b",
    suffixes=(".meta",),
    needs_magic=False,
    find_file=tensorflow.find_checkpoint,
    match_file=tensorflow.match_checkpoint,
)
KERAS = Format(
    "keras",
    partial(_read_with, "keras.keras_models"),
    Runner.SAVED_MODEL,
    magic=rb"\x89HDF\r\n|PK\x03\x04",
    suffixes=(".keras", ".h5"),
    find_file=keras.refuse_unzipped,
    match_file=keras.match_file,
    match_object=keras.match_model,
)
FUNCTION = Format(
    "function",
    partial(_read_with, "keras.functions"),
    Runner.SAVED_MODEL,
    match_object=keras.match_function,
)
GRAPHDEF = Format(
    "graphdef",
    partial(_read_with, "tensorflow.graphdef"),
    Runner.GRAPH_DEF,
    suffixes=(".pb", ".pbtxt"),
    needs_magic=False,
    match_object=tensorflow.match_graph,
    missing_variable_remedy="the GraphDef is not frozen; freeze it with "
    "convert_variables_to_constants, or pass its SavedModel or checkpoint",
)

FORMATS = [TFLITE, CIRCLE, SAVED_MODEL, CHECKPOINT, KERAS, FUNCTION, GRAPHDEF]
"""In the order in which they are tried."""
