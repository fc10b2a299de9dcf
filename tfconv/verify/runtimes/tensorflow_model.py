"""A SavedModel, a checkpoint or a GraphDef, as TensorFlow loads and runs it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from tfconv.ir import Array
from tfconv.ir.tensor import strings
from tfconv.readers.model import Original, Runner
from tfconv.readers.storage import Memory
from tfconv.readers.tensorflow.formats import SAVED_MODEL_FILES
from tfconv.readers.tensorflow.graphs import op_kinds, protos, wire
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.resources.default_saver import add_default_saver
from tfconv.readers.tensorflow.staging import STAGED_PREFIX, stage_checkpoint, stage_saved_model
from tfconv.verify.outcome import CannotVerify, brief
from tfconv.verify.runtimes import exposing
from tfconv.verify.runtimes.objects import ObjectSession
from tfconv.verify.runtimes.pruning import pruned, set_constants
from tfconv.verify.runtimes.sessions import Session, new_session

# The restore op of a tf.Module that holds Keras 3 layers fills copies of their variables.
_SIGN_OF_A_BROKEN_RESTORE = "Could not find variable"


def warm_up() -> None:
    """Load TensorFlow, but not yet the model: that may turn out to be unsafe to run."""
    new_session()


class TensorFlowModel:
    """Lives in a `Worker`'s process. The location's path is absolute.

    It loads from the working directory, which it changes: a graph may name a vocabulary beside it,
    and TensorFlow would take a path with `[1]` in it for a glob pattern.
    """

    def __init__(self, original: Original, op_libraries: Sequence[Path]) -> None:
        self._original, self._op_libraries = original, op_libraries
        self._runner, self._path = original.location.format.runner, original.location.path or Path()
        self._folder = self._path.parent if self._path.is_file() else self._path
        self._data = original.location.live or self._read()
        message, graph_def = self._parse()
        self._saver = message.saver_def if self._runner is Runner.META_GRAPH else None
        self._program = Program(graph_def, Memory(b""))
        roots = [self._program.path_to(tensor)[:1] for tensor in original.fetches.values()]
        is_hidden = bool(self._hidden([*original.feeds.values(), *original.fetches.values()]))
        nodes = self._program.upstream([n.name for p in roots for n in p], original.feeds.values())
        self._is_stateful = original.concrete_function is not None or self._writes_state(nodes)
        self._stand_ins = self._zeros_for_placeholders(nodes) if is_hidden else {}
        self._constants = self._set_constants()
        self._exposed: dict[str, str] = {}
        self._session: Session | ObjectSession | None = None
        self._needs_objects = original.concrete_function is not None
        self._earlier: Sequence[Mapping[str, Array]] = ()

    def start_after(self, calls: Sequence[Mapping[str, Array]]) -> None:
        """Have each run start from the state that calls with these feeds leave."""
        self._earlier = calls

    def can_show(self, tensors: Sequence[tuple[str, str, dict[str, object]]]) -> list[bool]:
        """Whether `run` can fetch each tensor, which comes with its node's op and attributes."""
        return [exposing.can_expose(self._program, *tensor) for tensor in tensors]

    def run(self, feed: Mapping[str, Array], fetches: Sequence[str]) -> list[Array]:
        """Every run starts from the same state: the saved one, unless `start_after` moved it."""
        try:
            return self._run(feed, fetches)
        except RuntimeError as error:
            can_load_objects = self._original.signature and not self._needs_objects
            if not (can_load_objects and _SIGN_OF_A_BROKEN_RESTORE in str(error)):
                raise
        self._needs_objects, self._session = True, None
        return self._run(feed, fetches)

    def _run(self, feed: Mapping[str, Array], fetches: Sequence[str]) -> list[Array]:
        outputs = list(self._original.fetches.values()) if self._earlier else []
        hidden = self._hidden(dict.fromkeys([*fetches, *outputs]))
        if self._session is None or self._is_stateful or set(hidden) - self._exposed.keys():
            self._session = self._reload(self._hidden(feed), hidden)
        for earlier in self._earlier:
            self._call(self._session, earlier, outputs)
        return self._call(self._session, feed, fetches)

    def _call(
        self, session: Session | ObjectSession, feed: Mapping[str, Array], fetches: Sequence[str]
    ) -> list[Array]:
        feed = {tensor: x for tensor, x in feed.items() if tensor not in self._constants}
        feed = self._stand_ins | {self._exposed.get(name, name): x for name, x in feed.items()}
        names = [self._exposed.get(tensor, tensor) for tensor in fetches]
        computed = [name for name in dict.fromkeys(names) if name not in feed]
        results = dict(feed)
        if computed:
            results.update(zip(computed, session.run(feed, computed), strict=True))
        return [results[name] for name in names]

    def _hidden(self, tensors: Iterable[str]) -> list[str]:
        return [tensor for tensor in tensors if exposing.is_hidden(self._program, tensor)]

    def _reload(self, feeds: Sequence[str], fetches: Sequence[str]) -> Session | ObjectSession:
        """A new session, which can reach these tensors inside functions."""
        if self._session:
            self._session.close()
        self._session, self._exposed, data = None, {}, self._data
        try:
            os.chdir(self._folder)
            if feeds or fetches:
                message, graph_def = self._parse()
                self._exposed = exposing.expose(self._program, graph_def, feeds, fetches)
                data = message.SerializeToString()
            if self._needs_objects:
                return ObjectSession(self._original, data, self._op_libraries)
            session = new_session(self._op_libraries)
            self._load(session, data)
        except Exception as error:
            raise CannotVerify(f"TensorFlow cannot load the source: {brief(str(error))}") from error
        return session

    def _load(self, session: Session, data: bytes) -> None:
        if self._runner is Runner.GRAPH_DEF:
            session.load_graph(self._needed_part(protos.parse("GraphDef", data)))
        elif self._saver is not None:
            session.load_graph(self._needed_part(protos.parse("MetaGraphDef", data).graph_def))
            if self._saver.restore_op_name:
                os.chdir(self._staged)
                feed = {self._saver.filename_tensor_name: strings(f"./{STAGED_PREFIX}")}
                session.run(feed, [], [self._saver.restore_op_name])
                os.chdir(self._folder)
        else:
            if data is not self._data:
                (self._staged / SAVED_MODEL_FILES[0]).write_bytes(data)
                os.chdir(self._staged)
            session.load_saved_model(Path(), self._original.tags)
        if self._original.initializers:
            session.run({}, [], self._original.initializers)

    def _set_constants(self) -> dict[str, Array]:
        """The fixed inputs that replace a Const. In a loop, TensorFlow cannot be fed one."""
        fixed = {self._original.feeds[name]: x for name, x in self._original.fixed.items()}
        return {
            tensor: x
            for tensor, x in fixed.items()
            if self._runner is not Runner.SAVED_MODEL and x.dtype.kind != "O"
            if [node.op for node in self._program.path_to(tensor)] == ["Const"]
        }

    def _needed_part(self, graph_def: Message) -> bytes:
        """The rest, such as the training, may have ops that this TensorFlow lacks."""
        original, saver = self._original, self._saver
        tensors = [*original.feeds.values(), *original.fetches.values()]
        roots = [path[0].name for path in map(self._program.path_to, tensors) if path]
        restoring = [saver.restore_op_name, saver.filename_tensor_name] if saver else []
        set_constants(graph_def, self._constants)
        return pruned(graph_def, [*roots, *restoring, *original.initializers])

    @cached_property
    def _staged(self) -> Path:
        """A folder with links to the model's variables. The `Worker` removes it."""
        stage = stage_saved_model if self._runner is Runner.SAVED_MODEL else stage_checkpoint
        folder = Path(mkdtemp())
        stage(self._path, folder)
        return folder

    def _read(self) -> bytes:
        files = [self._path / name for name in SAVED_MODEL_FILES]
        data = next(filter(Path.exists, files), self._path).read_bytes()
        is_text = wire.is_text(data[:4096])
        data = protos.binary_from_text(self._runner.value, data) if is_text else data
        if self._runner is Runner.META_GRAPH and self._path.with_suffix(".index").exists():
            meta_graph = protos.parse(self._runner.value, data)
            add_default_saver(meta_graph)
            data = meta_graph.SerializeToString()
        return data

    def _parse(self) -> tuple[Message, Message]:
        """The file's message, and the GraphDef within it."""
        message = protos.parse(self._runner.value, self._data)
        if self._runner is not Runner.SAVED_MODEL:
            return message, getattr(message, "graph_def", message)
        tags = set(self._original.tags)
        chosen = next(g for g in message.meta_graphs if set(g.meta_info_def.tags) == tags)
        return message, chosen.graph_def

    def _zeros_for_placeholders(self, nodes: Sequence[Message]) -> dict[str, Array]:
        """A call needs all of its arguments, even those that a cut inside it leaves unused."""
        zeros = {}
        for node in nodes:
            if node.op == "Placeholder":
                attrs = self._program.forms.of(node).attrs
                shape, dtype = [abs(size) for size in attrs["shape"] or ()], attrs["dtype"]
                zero = dtype.blank
                zeros[f"{node.name}:0"] = np.full(shape, zero, dtype.numpy)
        return zeros

    def _writes_state(self, nodes: Sequence[Message]) -> bool:
        ops = self._program.ops_run(nodes)
        return any(op_kinds.writes_state(op_kinds.MODERN_NAMES.get(op, op)) for op in ops)
