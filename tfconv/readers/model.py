"""The types that all readers share: a format, a located source, and a source that was read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from importlib import import_module
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from tfconv.config import InputSpec, Options
from tfconv.ir import Array, Graph
from tfconv.readers.initializers import Fold


class Runner(Enum):
    """How verification runs a source: in LiteRT, or in TensorFlow from this protobuf message."""

    LITERT = "LiteRT"
    SAVED_MODEL = "SavedModel"
    META_GRAPH = "MetaGraphDef"
    GRAPH_DEF = "GraphDef"


class Match(NamedTuple):
    """What a format recognized. The fields are those of `Location`."""

    path: Path | None = None
    name: str = ""
    live: Any = None
    notes: tuple[str, ...] = ()
    other_files: tuple[Path, ...] = ()


def lazy_reader(module: str) -> Callable[[Location, Options], SourceModel]:
    """The `read` of a module that is imported only when its format is read."""
    return partial(_read_with, module)


def _read_with(module: str, location: Location, options: Options) -> SourceModel:
    return import_module(module).read(location, options)


def _no_match(source: Any) -> None:
    return None


def _any_file(file: Path) -> Match:
    return Match(file, file.stem)


@dataclass(frozen=True)
class Format:
    """An entry of the registry in `formats.py`."""

    name: str
    read: Callable[[Location, Options], SourceModel]
    """It may unpack or translate the source, and pass the result to another format's reader."""
    runner: Runner
    magic: bytes = b""
    """A regular expression for the start of the model's main file."""
    suffixes: tuple[str, ...] = ()
    needs_magic: bool = True
    """Whether a file with one of `suffixes` and without `magic` is damaged."""
    find_file: Callable[[Path], Match | None] = _no_match
    """The main file, for a path that is a model's folder, its prefix or another of its files."""
    match_file: Callable[[Path], Match | None] = _any_file
    """Looks closer at a main file. None leaves it to the next format, as among zip archives."""
    match_object: Callable[[Any], Match | None] = _no_match
    missing_variable_remedy: str = "save the model with that variable"


@dataclass(frozen=True)
class Location:
    """A source whose format is known and which is not yet parsed."""

    format: Format
    path: Path | None
    """The SavedModel's folder, the checkpoint's `.meta`, or the file. None for a Python object."""
    name: str
    """What to call the model, and by default its file."""
    live: Any = None
    """The Python object, if the source is one. A GraphDef or a tf.Graph is held serialized."""
    notes: tuple[str, ...] = ()
    """Which model was chosen, where a folder holds several."""
    other_files: tuple[Path, ...] = ()
    """The model's files beside `path`, which no output may replace."""


@dataclass(frozen=True)
class Original:
    """How the source's own runtime runs the part that was read."""

    location: Location
    """What is run. For a Keras model that is the SavedModel it was traced to."""
    feeds: dict[str, str]
    """For each input's name, the tensor that it feeds in the source's top-level graph."""
    fetches: dict[str, str]
    """For each output's name, its tensor there. Exposed state is in neither."""
    tags: tuple[str, ...] = ()
    signature: str | None = None
    initializers: tuple[str, ...] = ()
    """Nodes to run before a call, where loading does not run them: a GraphDef's tables."""
    hazard: str = ""
    """If it must not be run, the reason: an op that writes files or calls Python is reachable."""
    concrete_function: int | None = None
    """The trace of the root's `__call__` that was read. Then a feed is `__call___ARGUMENT:0`,
    and a fetch is `__call__:N`, the trace's flat result N."""
    remark: str = ""
    """For the summary of a verified model, where what was run is not the user's own file."""
    fixed: Mapping[str, Array] = field(default_factory=dict)
    """The values of those of `feeds` that are constants in the graph that was read."""


class Hints(NamedTuple):
    """What a reader knows of other ways to choose the inputs and outputs."""

    features: Mapping[str, str] = MappingProxyType({})
    """The name of the feature that each output of a `tf.Example` parser holds."""
    is_prediction: bool = False
    """Whether the outputs were picked from a graph that also trains."""
    switches: tuple[str, ...] = ()
    """There, the scalars with a default or a saved value that may mean training."""


@dataclass
class SourceModel:
    """A source as one graph: calls are inlined, and weights are constants.

    The graph's inputs have their final names. A node's name is its path through the calls.
    """

    graph: Graph
    output_names: list[str]
    original: Original
    signatures: tuple[str, ...] = ()
    """The names of all the file's signatures."""
    aliases: dict[str, str] = field(default_factory=dict)
    """Inputs and outputs by what a function's graph calls them, such as `Identity:0`."""
    hints: Hints = field(default_factory=Hints)
    asked: dict[str, InputSpec] = field(default_factory=dict)
    """The entry of the option `inputs` for each input that has one."""
    state: dict[str, tuple[str, Any]] = field(default_factory=dict)
    """For each input that exposes state: the output with its next value, and its saved Tensor."""
    reset_state: list[str] = field(default_factory=list)
    """The variables that the source carries from call to call, and that are not exposed."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about how it was read, a sentence each."""
    details: dict[str, None] = field(default_factory=dict)
    """What only `--verbose` shows: why a rewriter declined."""
    initialize: Callable[[Fold], None] = lambda fold: None
    """Fills the variables and tables. That may take the handlers, so the pipeline calls it."""
    keep_alive: list[Any] = field(default_factory=list)
    """Objects that must outlive the lazy weights, such as their `Scratch` folder."""
