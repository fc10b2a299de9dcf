"""A node's attributes and dtypes, resolved against its op's definition."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from tfconv.errors import ReadError
from tfconv.ir import DType
from tfconv.readers import limits
from tfconv.readers.storage import Storage
from tfconv.readers.tensorflow.graphs import op_kinds, protos
from tfconv.readers.tensorflow.graphs.protos import Message
from tfconv.readers.tensorflow.graphs.tensors import Sizes, dtype_from, sizes_from, tensor_from

MUST_COMPILE = "_XlaMustCompile"

_TYPE_OF_FIELD = {
    "s": "string",
    "i": "int",
    "f": "float",
    "b": "bool",
    "type": "type",
    "shape": "shape",
    "tensor": "tensor",
    "func": "func",
}


class Form(NamedTuple):
    """Nodes with the same op and attributes share one form. Inputs and outputs are flat."""

    attrs: dict[str, Any]
    input_dtypes: list[DType] | None
    """None for an op that has no definition."""
    output_dtypes: list[DType]
    output_starts: dict[str, int]
    """Where each named output begins, as a function's body writes `node:name:0`."""
    output_sizes: list[Sizes | None]
    """The shapes that the file declares, if it does."""
    must_compile: bool = False
    """Whether TensorFlow runs the node, and all that it calls, through XLA."""


class _Attribute(NamedTuple):
    type: str
    """As an OpDef writes it. An empty list is just `list`."""
    value: Any


class _Parameter(NamedTuple):
    name: str
    type: str
    default: _Attribute | None
    minimum: int | None
    choices: list[str]

    def checked(self, given: _Attribute | None) -> Any:
        found = given or self.default
        if found is None:
            raise ReadError(f"it lacks the attribute {self.name!r}")
        kind, value = found
        if kind != self.type and not (kind == "list" and self.type.startswith("list")):
            raise ReadError(f"its attribute {self.name!r} is a {kind}, not a {self.type}")
        if kind == "type" and value is None and found != self.default:
            raise ReadError(f"its attribute {self.name!r} is no dtype")
        if self.minimum is not None and kind.startswith(("int", "list")):
            if (value if kind == "int" else len(value)) < self.minimum:
                raise ReadError(f"its attribute {self.name!r} is below the minimum, {self.minimum}")
        elif self.choices and kind == "string" and value not in self.choices:
            raise ReadError(f"its attribute {self.name!r} is {value!r}, not one of {self.choices}")
        return value


class _Definition(NamedTuple):
    """An OpDef as plain Python objects, which are quicker to read than protobuf's."""

    parameters: list[_Parameter]
    inputs: list[Message]
    outputs: list[Message]


class Forms:
    """A cache of forms, by op and attributes."""

    def __init__(self, storage: Storage, custom_ops: Iterable[Message]) -> None:
        self.unknown_attributes: set[str] = set()
        self._storage = storage
        self._custom_ops = {definition.name: definition for definition in custom_ops}
        self._definitions: dict[str, _Definition | None] = {}
        self._attributes: dict[bytes, tuple[str, _Attribute | None]] = {}
        self._forms: dict[tuple[Any, ...], Form] = {}

    def define(self, signature: Message) -> None:
        """Let a function be used as an op."""
        if protos.op_definition(signature.name):
            raise ReadError(f"the function {signature.name!r} has the name of an op")
        self._custom_ops[signature.name] = signature

    def function_attributes(self, op: str) -> list[str]:
        definition = self._definition(op)
        return [p.name for p in definition.parameters if "func" in p.type] if definition else []

    def of(self, node: Message) -> Form:
        entries = node.attr[:]
        key = (node.op, *sorted(entries))
        form = self._forms.get(key)
        if form is None:
            try:
                form = self._forms[key] = self._form(node.op, entries)
            except ReadError as error:
                raise ReadError(f"node {node.name!r} ({node.op!r}) is invalid: {error}") from error
        return form

    def _form(self, op: str, entries: list[bytes]) -> Form:
        given = {name: found for name, found in map(self._entry, entries) if found}
        declared = given.pop("_output_shapes", None)
        sizes = declared.value if declared and declared.type == "list(shape)" else []
        must_compile = given.pop(MUST_COMPILE, None) == _Attribute("bool", True)
        definition = self._definition(op)
        if definition is None:
            return Form({name: given[name].value for name in sorted(given)}, None, [], {}, [])
        attrs = {p.name: p.checked(given.pop(p.name, None)) for p in definition.parameters}
        self.unknown_attributes.update(f"{op}.{name}" for name in given)
        inputs = [dtype for arg in definition.inputs for dtype in _dtypes(arg, attrs)]
        outputs: list[DType] = []
        starts = {}
        for arg in definition.outputs:
            starts[arg.name] = len(outputs)
            outputs += _dtypes(arg, attrs)
        sizes = sizes if len(sizes) == len(outputs) else []
        return Form(attrs, inputs, outputs, starts, sizes, must_compile)

    def _definition(self, op: str) -> _Definition | None:
        if op not in self._definitions:
            proto = protos.op_definition(op_kinds.ALIASES.get(op, op)) or self._custom_ops.get(op)
            self._definitions[op] = proto and _Definition(
                list(map(self._parameter, proto.attr)), proto.input_arg[:], proto.output_arg[:]
            )
        return self._definitions[op]

    def _parameter(self, attr: Message) -> _Parameter:
        minimum = attr.minimum if attr.has_minimum else None
        choices = [choice.decode(errors="replace") for choice in attr.allowed_values.list.s]
        return _Parameter(attr.name, attr.type, self._decode(attr.default_value), minimum, choices)

    def _entry(self, data: bytes) -> tuple[str, _Attribute | None]:
        found = self._attributes.get(data)
        if found is None:
            entry = protos.parse("NodeDef.AttrEntry", data)
            name = entry.key
            is_hint = name.startswith("_") and name not in ("_output_shapes", MUST_COMPILE)
            found = self._attributes[data] = name, None if is_hint else self._decode(entry.value)
        return found

    def _decode(self, value: Message) -> _Attribute | None:
        field = value.WhichOneof("value")
        if kind := _TYPE_OF_FIELD.get(field):
            return _Attribute(kind, self._item(kind, getattr(value, field)))
        for descriptor, items in value.list.ListFields():
            kind = _TYPE_OF_FIELD[descriptor.name]
            return _Attribute(f"list({kind})", [self._item(kind, item) for item in items])
        return _Attribute("list", []) if field == "list" else None

    def _item(self, kind: str, item: Any) -> Any:
        match kind:
            case "string":
                return item.decode(errors="surrogateescape")
            case "type":
                return dtype_from(item) if item else None
            case "shape":
                return sizes_from(item)
            case "tensor":
                return tensor_from(item, self._storage)
            case "func":
                return item.name
        return item


def _dtypes(arg: Message, attrs: dict[str, Any]) -> list[DType]:
    count = attrs.get(arg.number_attr) if arg.number_attr else 1
    if not isinstance(count, int) or not 0 <= count <= limits.NODE_OUTPUTS:
        raise ReadError(f"it has {count} of {arg.name!r}; the limit is {limits.NODE_OUTPUTS}")
    if arg.type_list_attr:
        dtypes = attrs.get(arg.type_list_attr)
    else:
        dtypes = [attrs.get(arg.type_attr) if arg.type_attr else dtype_from(arg.type)] * count
    if not isinstance(dtypes, list) or set(map(type, dtypes)) - {DType}:
        raise ReadError(f"its {arg.name!r} has no dtype")
    return [DType.RESOURCE] * count if arg.is_ref else dtypes
