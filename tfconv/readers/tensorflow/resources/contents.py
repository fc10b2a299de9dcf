"""Gives variables and tables the contents that TensorFlow would give them on loading a model.

That is worked out by following the graph's own restore step and initializers.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from tfconv.errors import ReadError
from tfconv.ir import Array, DType, Node, Tensor, Value
from tfconv.ir.tensor import strings
from tfconv.readers.folder import Folder
from tfconv.readers.initializers import Fold, evaluate
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.readers.tensorflow.graphs.endpoints import declared_type
from tfconv.readers.tensorflow.graphs.importer import Importer
from tfconv.readers.tensorflow.graphs.program import Program
from tfconv.readers.tensorflow.resources.bundle import Bundle
from tfconv.readers.tensorflow.resources.vocabularies import read_vocabulary

_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
"""The `shared_name` that TensorFlow writes for a resource that is not shared."""

_DEFAULT_CONTAINER = "localhost"
_LOOKS = frozenset(
    {"ReadVariableOp", "VarIsInitializedOp", "DisableCopyOnRead", "LookupTableSizeV2"}
)
_FILE_READS = frozenset({"InitializeTableFromTextFile", "InitializeTableFromTextFileV2"})
_INITIALIZERS = op_kinds.TABLE_INITIALIZERS | _FILE_READS | {"InitializeTable", "LookupTableImport"}
_DEEPEST_INITIALIZER = 50
"""How many variables may each be initialized from the next."""


@dataclass
class Resources:
    program: Program
    folder: Folder
    restore: Sequence[str]
    initializers: Sequence[str]
    """Loading runs the top-level nodes of `restore`, and then these."""
    bundle: Bundle | None = None
    assets: Mapping[str, str] = field(default_factory=dict)
    """For each tensor that holds an asset's path, that path."""
    keys: Mapping[str, bytes] = field(default_factory=dict)
    """The variables whose keys in the bundle are known without following the restore step."""

    def __post_init__(self) -> None:
        self._entries: dict[Value, tuple[bytes, str]] = {}
        self._known: dict[Value, Tensor] = {}

    def fill(self, nodes: Sequence[Node], fold: Fold) -> None:
        """Set `saved` on each variable among `nodes`, and `keys` and `values` on each table."""
        self._fold = fold
        self._check_files()
        for node in nodes:
            if node.op == "VarHandleOp":
                node.attrs["saved"] = self._variable(node, 0)
                node.attrs["shared_name"] = (
                    node.name if node.name in self.keys else shared_name(node)
                )
            elif node.op in op_kinds.TABLES:
                node.attrs["keys"], node.attrs["values"] = map(Tensor.of, self._table(node))

    def _check_files(self) -> None:
        """Refuse vocabulary files outside the folder. Verification fills even unused tables."""
        if _FILE_READS & self.program.ops_run(self.program.upstream(self.initializers)):
            for write in itertools.chain(*self._writes.values()):
                if write.op in _FILE_READS:
                    self._vocabulary_path(write, needed=False)

    def _vocabulary_path(self, write: Node, *, needed: bool = True) -> Path:
        name = self._evaluate(write.inputs[1], 0)
        if name.size != 1:
            raise _cannot_follow(write)
        path = self.folder.file(os.fsdecode(name.load().item()))
        if needed and not path.exists():
            raise ReadError(f"the vocabulary {path} is missing; copy the whole model")
        return path

    @cached_property
    def _writes(self) -> dict[tuple[bool, str], list[Node]]:
        """What loading does to each resource. Nothing is evaluated until it is needed."""
        writes: dict[tuple[bool, str], list[Node]] = {}
        for names in (self.restore, self.initializers):
            importer = Importer(self.program, self._unfed)
            for tensor, path in self.assets.items():
                importer.feed(tensor, Value.constant(Tensor.of(strings(os.fsencode(path)))))
            importer.run(names)
            for node in importer.created:
                for value in node.inputs if node.op not in _LOOKS else ():
                    if value.dtype is DType.RESOURCE and value.producer:
                        writes.setdefault(_identity(value.producer), []).append(node)
        return writes

    def _variable(self, handle: Node, depth: int) -> Tensor | None:
        if self.bundle and handle.name in self.keys:
            tensor = self.bundle.tensor(self.keys[handle.name])
        elif not (writes := self._writes.get(_identity(handle))):
            return None
        elif writes[-1].op == "AssignVariableOp":
            tensor = self._evaluate(writes[-1].inputs[1], depth + 1)
        else:
            raise _cannot_follow(writes[-1])
        sizes = handle.attrs.get("shape") or tensor.shape
        fits = len(sizes) == len(tensor.shape) and all(
            size in (-1, saved) for size, saved in zip(sizes, tensor.shape, strict=True)
        )
        if tensor.dtype is not handle.attrs.get("dtype") or not fits:
            raise ReadError(
                f"the variable {handle.name!r} is {handle.attrs.get('dtype')}{list(sizes)}, but "
                f"its saved value is {tensor.dtype}{list(tensor.shape)}; they are not of one model"
            )
        return tensor

    def _table(self, table: Node) -> tuple[Array, Array]:
        writes = self._writes.get(_identity(table), [])
        if not writes and table.op == "HashTableV2":
            raise ReadError(
                f"nothing in the model fills the table {table.name!r}; export it as a SavedModel, "
                "or keep the table's initializer among the outputs when you freeze it"
            )
        entries: dict[Any, Any] = {}
        for write in writes:
            if write.op == "LookupTableImportV2":
                entries.clear()
            for key, value in zip(*self._written(table, write), strict=True):
                if table.op == "HashTableV2" and entries.get(key, value) != value:
                    raise ReadError(f"the table {table.name!r} has two values for {key!r}")
                entries[key] = value
        for marker in table.inputs:  # A dense table marks its empty and deleted places.
            entries.pop(next(self._evaluate(marker, 0).load().flat, None), None)
        keys = np.array(list(entries), table.attrs["key_dtype"].numpy)
        values = np.array(list(entries.values()), table.attrs["value_dtype"].numpy)
        return keys, values.reshape(len(keys), *_value_shape(table))

    def _written(self, table: Node, write: Node) -> tuple[list[Any], list[Any]]:
        dtypes = table.attrs["key_dtype"], table.attrs["value_dtype"]
        if write.op not in (*op_kinds.TABLE_INITIALIZERS, "LookupTableInsertV2"):
            raise _cannot_follow(write)
        if write.op in _FILE_READS:
            keys, values = read_vocabulary(self._vocabulary_path(write), write.attrs, *dtypes)
            return keys.tolist(), values.tolist()
        operands = [self._evaluate(value, 0) for value in write.inputs[1:]]
        shape = (operands[0].size, *_value_shape(table))
        if tuple(t.dtype for t in operands) != dtypes or operands[1].size != np.prod(shape):
            raise ReadError(f"the keys and values for the table {table.name!r} do not fit it")
        return operands[0].load().ravel().tolist(), operands[1].load().reshape(shape).tolist()

    def _evaluate(self, value: Value, depth: int) -> Tensor:
        result = evaluate(value, self._fold, self._known, partial(self._stored, depth=depth))
        if isinstance(result, Tensor):
            return result
        if result.producer:
            raise _cannot_follow(result.producer)
        raise ReadError(f"an initializer needs {result.name!r}, for which the file has no value")

    def _stored(self, value: Value, depth: int) -> Tensor | None:
        """What an initializer reads from the bundle or from another variable."""
        node = value.producer
        if node is None or node.op not in ("RestoreV2", "ReadVariableOp"):
            return None
        if depth > _DEEPEST_INITIALIZER:
            raise _cannot_follow(node)
        if node.op == "RestoreV2":
            return self._restored(value, depth)
        handle = node.inputs[0].producer
        return self._variable(handle, depth) if handle and handle.op == "VarHandleOp" else None

    def _restored(self, value: Value, depth: int) -> Tensor:
        if self.bundle is None:
            raise ReadError(
                "the model's variables/variables.index is missing; copy its whole folder"
            )
        return self.bundle.tensor(*self._entry(value, depth))

    def _entry(self, value: Value, depth: int) -> tuple[bytes, str]:
        """The key and the slice that one output of a RestoreV2 reads."""
        restore = value.producer
        assert restore
        if value not in self._entries:
            keys, specs = (self._evaluate(x, depth + 1).load().ravel() for x in restore.inputs[1:])
            if not len(keys) == len(specs) == len(restore.outputs):
                raise _cannot_follow(restore)
            for output, key, spec in zip(restore.outputs, keys, specs, strict=True):
                self._entries[output] = key, spec.decode(errors="replace")
        return self._entries[value]

    def _unfed(self, tensor: str) -> Value:
        return Value(declared_type(self.program, tensor)[0], None, tensor)


def table_initializers(program: Program, nodes: Sequence[Node]) -> list[str]:
    """The top-level nodes that fill the tables among `nodes`, in a graph that lists none."""
    tables = {name for n in nodes if n.op in op_kinds.TABLES for name in (n.name, shared_name(n))}
    found = []
    for name, node in program.nodes.items() if tables else ():
        if node.input and _INITIALIZERS & program.ops_run([node]):
            handle = program.node_of(node.input[0])
            names = {handle.name, _qualified(handle.name, program.form_of(handle).attrs)}
            if names & tables and "RestoreV2" not in program.ops_run(program.upstream([name])):
                found.append(name)
    return found


def shared_name(handle: Node) -> str:
    """Handles with one container and one shared name stand for one resource."""
    return _qualified(handle.name, handle.attrs)


def _qualified(node_name: str, attrs: Mapping[str, Any]) -> str:
    name, container = attrs.get("shared_name"), attrs.get("container")
    name = name if isinstance(name, str) and name not in ("", _ANONYMOUS) else node_name
    return name if container in (None, "", _DEFAULT_CONTAINER) else f"{container}:{name}"


def _identity(handle: Node) -> tuple[bool, str]:
    """A key for a resource. A table and a variable may have the same name."""
    return handle.op in op_kinds.TABLES, shared_name(handle)


def _value_shape(table: Node) -> tuple[int, ...]:
    shape = table.attrs.get("value_shape", ()) if table.op != "HashTableV2" else ()
    if not isinstance(shape, tuple) or -1 in shape:
        raise ReadError(f"the values of the table {table.name!r} have no fixed shape")
    return shape


def _cannot_follow(node: Node) -> ReadError:
    return ReadError(
        f"a variable or table is initialized by {node.op} (node {node.name!r}), which tfconv "
        "cannot evaluate; initialize it from constants, saved values or a vocabulary file"
    )
