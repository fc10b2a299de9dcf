"""Decodes a TFLite flatbuffer into plain dicts, checking every offset on the way."""

from __future__ import annotations

import json
import struct
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from tfconv.errors import ReadError
from tfconv.readers.storage import DAMAGED, SparseCopy, Storage

Table: TypeAlias = dict[str, Any]
"""Every field of a table. An absent vector is empty, and an absent table is None."""

_Reader: TypeAlias = Callable[[int], Any]

# Offsets may share a target, so a small file could otherwise decode to a vast one.
_MOST_ITEMS_PER_BYTE = 4
_LARGEST_TABLE = 2**16 + 8  # A field's offset in its table has 16 bits.

_unsigned_at = struct.Struct("<I").unpack_from
_signed_at = struct.Struct("<i").unpack_from


class Span(NamedTuple):
    """A vector of bytes, which stays in the file."""

    offset: int = 0
    size: int = 0


class _Layout(NamedTuple):
    defaults: Table
    fields: list[tuple[str, int, _Reader]]
    unions: list[tuple[str, int, dict[str, str]]]


@cache
def schema() -> dict[str, Any]:
    return json.loads(Path(__file__).with_name("schema.json").read_text("ascii"))


def decode_model(storage: Storage) -> Table:
    try:
        return _Decoder(SparseCopy(storage)).table("Model", 0)
    except struct.error as error:
        raise ReadError(f"an offset points outside the file: {DAMAGED}") from error


class _Decoder:
    """Each method takes the position of a field: of a scalar, or of the offset to anything else."""

    def __init__(self, file: SparseCopy) -> None:
        self._data, self._fetch = file.data, file.fetch
        self._fetch(0, 4)
        self._items_left = _MOST_ITEMS_PER_BYTE * len(file.data)
        self._layouts: dict[tuple[str, int], _Layout] = {}

    def table(self, kind: str, field: int) -> Table:
        start = field + _unsigned_at(self._data, field)[0]
        self._fetch(start, _LARGEST_TABLE)
        key = kind, start - _signed_at(self._data, start)[0]
        layout = self._layouts.get(key) or self._layouts.setdefault(key, self._layout(*key))
        self._spend(len(layout.defaults) + 1)
        table = layout.defaults.copy()
        for name, offset, read in layout.fields:
            table[name] = read(start + offset)
        for name, offset, members in layout.unions:
            if member := members.get(str(table[f"{name}_type"])):
                table[name] = self.table(member, start + offset)
        return table

    def _layout(self, kind: str, vtable: int) -> _Layout:
        if vtable < 0:
            raise ReadError(f"a {kind} points outside the file: {DAMAGED}")
        self._fetch(vtable, _LARGEST_TABLE)
        slots = struct.unpack_from("<H", self._data, vtable)[0] // 2 - 2
        layout = _Layout({}, [], [])
        for name, (slot, type_, default) in schema()["tables"][kind].items():
            empty = Span() if type_ == "[B]" else () if type_[0] == "[" else default
            layout.defaults[name] = "" if type_ == "string" else empty
            offset = slot < slots and struct.unpack_from("<H", self._data, vtable + 4 + 2 * slot)[0]
            if offset and type_ in schema()["unions"]:
                layout.unions.append((name, offset, schema()["unions"][type_]))
            elif offset:
                layout.fields.append((name, offset, self._reader(type_)))
        return layout

    def _reader(self, type_: str) -> _Reader:
        item = type_.strip("[]")
        if type_ == "string":
            return self._string
        if type_ == "[B]":
            return self._span
        if type_ in schema()["enums"]:
            return partial(self._enum, schema()["enums"][type_])
        if item in schema()["tables"]:
            return partial(self.table if item == type_ else self._tables, item)
        if item != type_:
            return partial(self._scalars, item)
        unpack, data = struct.Struct(f"<{type_}").unpack_from, self._data
        return lambda field: unpack(data, field)[0]

    def _enum(self, names: dict[str, str], field: int) -> str:
        code = str(struct.unpack_from("b", self._data, field)[0])
        return names.get(code, f"number {code}")

    def _span(self, field: int) -> Span:
        start = field + _unsigned_at(self._data, field)[0]
        self._fetch(start, 4)
        (count,) = _unsigned_at(self._data, start)
        if start + 4 + count > len(self._data):
            raise ReadError(f"a vector ends outside the file: {DAMAGED}")
        return Span(start + 4, count)

    def _string(self, field: int) -> str:
        start, size = self._span(field)
        self._spend(size // 16)
        self._fetch(start, size)
        return str(self._data[start : start + size], "utf-8", "replace")

    def _scalars(self, code: str, field: int) -> tuple[Any, ...]:
        start, count = self._span(field)
        self._spend(count)
        self._fetch(start, 8 * count)
        return struct.unpack_from(f"<{count}{code}", self._data, start)

    def _tables(self, kind: str, field: int) -> list[Table]:
        start, count = self._span(field)
        self._fetch(start, 4 * count)
        return [self.table(kind, start + 4 * index) for index in range(count)]

    def _spend(self, items: int) -> None:
        self._items_left -= items
        if self._items_left < 0:
            raise ReadError(f"its tables overlap: {DAMAGED}")
