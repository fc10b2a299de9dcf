"""TensorFlow's messages and op definitions, in a private pool that clashes with no TensorFlow."""

from __future__ import annotations

from base64 import b64decode
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import DecodeError

from tfconv.errors import ReadError
from tfconv.readers.storage import DAMAGED

Message: TypeAlias = Any

# These fields stay bytes until someone asks. Most functions are never called, and most attributes
# occur many times, so that saves most of the time and memory of parsing.
_DEFERRED = {
    "FunctionDefLibrary": "function",
    "NodeDef": "attr",
    "MetaGraphDef": "object_graph_def",
}

FILE_RANGE_FIELD = 1000
"""A field that we add to TensorProto: the offset and size of content left in the file."""


def parse(kind: str, data: bytes) -> Message:
    try:
        return message_class(kind, deferred=True).FromString(data)
    except (DecodeError, UnicodeDecodeError) as error:
        raise ReadError(f"cannot parse a {kind}: {DAMAGED}") from error


def binary_from_text(kind: str, data: bytes) -> bytes:
    from google.protobuf import text_format

    message = message_class(kind, deferred=False)()
    try:
        text_format.Parse(data.decode("utf-8-sig"), message, descriptor_pool=_pool(False))
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise ReadError(
            f"cannot parse the text as a {kind} ({str(error)[:300].rstrip('.')}); "
            "the file is damaged, or is not a model"
        ) from error
    return message.SerializeToString()


def op_names() -> list[str]:
    return list(_generated("ops.txt"))


def op_definition(op: str) -> Message | None:
    """The OpDef of one of TensorFlow's own ops."""
    encoded = _generated("ops.txt").get(op)
    return None if encoded is None else parse("OpDef", b64decode(encoded))


def is_like_an_op(name: str) -> bool:
    """Whether a node would get this name by default, as `MatMul` and `strided_slice` do."""
    return name.replace("_", "").lower() in map(str.lower, _generated("ops.txt"))


@cache
def _generated(name: str) -> dict[str, str]:
    lines = (Path(__file__).parent / "generated" / name).read_text("ascii").splitlines()
    return dict(line.split() for line in lines if not line.startswith("#"))


@cache
def message_class(kind: str, *, deferred: bool) -> Any:
    descriptor = _pool(deferred).FindMessageTypeByName(f"tensorflow.{kind}")
    return message_factory.GetMessageClass(descriptor)


@cache
def _pool(deferred: bool) -> Any:
    pool = descriptor_pool.DescriptorPool()
    for encoded in _generated("messages.txt").values():
        file = FileDescriptorProto.FromString(b64decode(encoded))
        if deferred:
            for message in file.message_type:
                _defer(message)
        pool.Add(file)
    return pool


def _defer(message: Message) -> None:
    for field in message.field:
        if field.name == _DEFERRED.get(message.name):
            field.type = FieldDescriptorProto.TYPE_BYTES
            field.ClearField("type_name")
    if message.name == "NodeDef":
        message.nested_type[0].options.map_entry = False
    if message.name == "TensorProto":
        message.field.add(
            name="file_range",
            number=FILE_RANGE_FIELD,
            type=FieldDescriptorProto.TYPE_UINT64,
            label=FieldDescriptorProto.LABEL_REPEATED,
        )
