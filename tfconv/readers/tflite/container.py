"""A TFLite or Circle file: its operators' names, its subgraphs and its buffers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from tfconv.errors import ReadError
from tfconv.ir.dialects import STABLEHLO, TFLITE, qualified
from tfconv.readers.names import not_found
from tfconv.readers.storage import DAMAGED, File
from tfconv.readers.tflite.flatbuffer import Span, Table, decode_model, schema
from tfconv.readers.tflite.op_kinds import STABLEHLO_PREFIX

_T = TypeVar("_T")

FLEX_PREFIX = "Flex"
CUSTOM_PREFIX = "Custom:"
"""Keeps a custom operator apart from any builtin or TensorFlow op of the same name."""

DETECTION = "TFLite_Detection_PostProcess"

SCHEMA_VERSION = 3
_CONVERTER_DESCRIPTION = "MLIR Converted."
_CIRCLE_OPERATORS = {-2: "INSTANCE_NORM", -3: "BCQ_FULLY_CONNECTED", -4: "BCQ_GATHER", -5: "GRU"}


class ModelFile:
    def __init__(self, path: Path) -> None:
        self.storage = File(path)
        self.is_circle = bytes(self.storage.scan(0, min(8, self.storage.size))[4:]) == b"CIR0"
        try:
            model = decode_model(self.storage)
        except ReadError as error:
            raise ReadError(f"cannot read {path}: {error}") from error
        self.subgraphs: list[Table] = model["subgraphs"]
        if not self.subgraphs or not (self.is_circle or model["version"] == SCHEMA_VERSION):
            raise ReadError(f"{path} holds no graph of schema version {SCHEMA_VERSION}: {DAMAGED}")
        if self.is_circle and any(subgraph["circle_data_format"] for subgraph in self.subgraphs):
            raise ReadError(
                f"{path} has its channels first, which ONE has given up; export it again"
            )
        self.is_from_tensorflow = model["description"] == _CONVERTER_DESCRIPTION
        self.signatures = {entry["signature_key"]: entry for entry in model["signature_defs"]}
        self.codes = [self._code(entry) for entry in model["operator_codes"]]
        self.versions: list[int] = [entry["version"] for entry in model["operator_codes"]]
        self._names = list(map(_operator_name, self.codes, model["operator_codes"]))
        self._buffers = [
            self._checked(buffer["data"], buffer["offset"], buffer["size"])
            for buffer in model["buffers"]
        ] or [Span()]

    def operator_name(self, operator: Table) -> str:
        return item(self._names, operator["opcode_index"], "operator code")

    def buffer(self, index: int) -> Span:
        return item(self._buffers, index, "buffer") if index else Span()

    def custom_options(self, operator: Table) -> bytes:
        large = operator["large_custom_options_offset"], operator["large_custom_options_size"]
        return bytes(self.storage.read(*self._checked(operator["custom_options"], *large)))

    def signature(self, key: str | None) -> Table | None:
        """By default `serving_default`, or else the first. None if the file has none."""
        if key is None:
            key = "serving_default" if "serving_default" in self.signatures else None
            return next((s for k, s in self.signatures.items() if key in (k, None)), None)
        if key not in self.signatures:
            raise not_found("signature", key, self.signatures)
        return self.signatures[key]

    def _checked(self, inside: Span, offset: int, size: int) -> Span:
        """Where a buffer's bytes are: in the flatbuffer or, if `offset` is above 1, after it."""
        if offset <= 1:
            return inside
        if offset + size > self.storage.size:
            raise ReadError(f"{self.storage.path} ends before its weights do: {DAMAGED}")
        return Span(offset, size)

    def _code(self, entry: Table) -> int:
        """The code of a builtin, from the old field or the new. Those of Circle are negative."""
        codes = entry["deprecated_builtin_code"], entry["builtin_code"]
        return min(codes) if self.is_circle and min(codes) < 0 else max(codes)


def _operator_name(code: int, entry: Table) -> str:
    name = schema()["enums"]["BuiltinOperator"].get(str(code)) or _CIRCLE_OPERATORS.get(code)
    if name != "CUSTOM":
        return name or f"Builtin:{code}"
    custom: str = entry["custom_code"]
    is_known = custom == DETECTION or custom.startswith(FLEX_PREFIX)
    return custom if is_known else CUSTOM_PREFIX + custom


def item(items: Sequence[_T], index: int, what: str) -> _T:
    if not 0 <= index < len(items):
        raise ReadError(f"the model refers to {what} {index}, and has {len(items)}: {DAMAGED}")
    return items[index]


def count_operators(path: Path) -> Counter[str]:
    """How often each source op occurs. A Flex op counts as TensorFlow's."""
    file = ModelFile(path)
    names = (file.operator_name(op) for subgraph in file.subgraphs for op in subgraph["operators"])
    return Counter(map(_source_op, names))


def _source_op(name: str) -> str:
    if name.startswith(STABLEHLO_PREFIX):
        return qualified(STABLEHLO, name.removeprefix(STABLEHLO_PREFIX).lower())
    return (
        name.removeprefix(FLEX_PREFIX) if name.startswith(FLEX_PREFIX) else qualified(TFLITE, name)
    )
