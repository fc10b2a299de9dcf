"""Parse lists of tensor names, such as `x:0[batch,-1,3], y`."""

from __future__ import annotations

import json
import numbers
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

from tfconv.errors import UsageError
from tfconv.text import valid_utf8

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")
_NAME_AND_SHAPE = re.compile(r"(?P<name>[^\[\]]+?)\s*(?:\[(?P<dims>[^\[\]]*)\])?", re.DOTALL)
_DIM_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_ANY_SIZE = ("-1", "?", "none")
_LARGEST_SIZE = 2**31 - 1

Names: TypeAlias = str | Iterable[Any]
"""One string with commas, or a list of names or tensors."""


class InputSpec(NamedTuple):
    """An input as the user named it. In `shape`, -1 is any size."""

    name: str
    shape: tuple[int, ...] | None = None
    dim_names: tuple[tuple[int, str], ...] = ()
    """Each axis that was given a name, with that name. Its size in `shape` is -1."""


def parse_names(names: Names) -> tuple[str, ...]:
    if not isinstance(names, str):
        return tuple(map(_name_of, names))
    if valid_utf8(names) != names:
        raise UsageError(f"{names!r} is not UTF-8, as the names in a model must be")
    items = tuple(item.strip() for item in _COMMA_OUTSIDE_BRACKETS.split(names.strip(" ,")))
    if "" in items:
        raise UsageError(f"{names!r} holds an empty name; write a list such as 'x:0,y:0'")
    return items


def parse_inputs(inputs: Names | Mapping[str, Any]) -> tuple[InputSpec, ...]:
    """Names with optional shapes: in one string, in a list, or as a dict of names to shapes."""
    if isinstance(inputs, str) and re.search(r"\(-?\w+,[-\w, ]*\)", inputs):
        raise UsageError(f"in {inputs!r}, put each shape in square brackets: 'x:0[1,-1,3]'")
    if isinstance(inputs, Mapping):
        return tuple(_spec(name, shape) for name, shape in inputs.items())
    items = parse_names(inputs) if isinstance(inputs, str) else inputs
    return tuple(x if isinstance(x, InputSpec) else _parse_input(_name_of(x)) for x in items)


def parse_values(values: str | Mapping[Any, Any]) -> dict[str, Any]:
    """`is_training=false,sizes=[2,3]`. A value is JSON, `True` or `False`, or else plain text."""
    if isinstance(values, Mapping):
        return {_name_of(name): value for name, value in values.items()}
    parsed = {}
    for entry in re.split(r",(?=[^,=\[\]]*=)", values.strip(" ,")):
        name, equals, text = (part.strip() for part in entry.partition("="))
        if not (name and equals and text) or "," in name or name in parsed:
            raise UsageError(f"cannot read {entry!r}; give each input once, as in 'a=false,b=0.5'")
        parsed[name] = _value(text)
    return parsed


def _value(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for parse in (json.loads, float):
        with suppress(ValueError):
            return parse(text)
    return text


def _name_of(item: object) -> str:
    name = getattr(item, "name", item)
    if not isinstance(name, str):
        raise UsageError(f"{item!r} is neither a name nor a tensor")
    return name


def _parse_input(text: str) -> InputSpec:
    found = _NAME_AND_SHAPE.fullmatch(text)
    if found is None:
        raise UsageError(f"cannot read the input {text!r}; write it like 'x:0[1,-1,3]'")
    dims = found["dims"]
    if dims is None:
        return InputSpec(found["name"])
    return _spec(found["name"], dims.rstrip(" ,").split(",") if dims.strip() else [])


def _spec(name: str, shape: Iterable[Any] | None) -> InputSpec:
    if shape is None:
        return InputSpec(name)
    if isinstance(shape, str):  # Its letters would pass for names.
        raise UsageError(f"the shape of {name!r} must be a list, such as ['batch', 3]")
    dims = [str(int(dim) if isinstance(dim, numbers.Integral) else dim).strip() for dim in shape]
    named = [
        (axis, text)
        for axis, text in enumerate(dims)
        if _DIM_NAME.fullmatch(text) and text.lower() not in _ANY_SIZE
    ]
    return InputSpec(name, tuple(_size(name, text) for text in dims), tuple(named))


def _size(name: str, text: str) -> int:
    if text in _ANY_SIZE or _DIM_NAME.fullmatch(text):
        return -1
    if re.fullmatch(r"[0-9]{1,10}", text) and int(text) <= _LARGEST_SIZE:
        return int(text)
    raise UsageError(
        f"the shape of {name!r} holds {text!r}; a dim is a size, -1 for any size, "
        "or a name of ASCII letters, digits and _"
    )
