"""Lets one dataclass declare the keywords of a function, for Python and for type checkers."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Generic, ParamSpec, TypeVar

_Given = TypeVar("_Given")
_Stored = TypeVar("_Stored")
_Result = TypeVar("_Result")
_Fields = ParamSpec("_Fields")


class Parsed(Generic[_Given, _Stored]):
    """A dataclass field that is given in a loose form and stored parsed.

    None stands for the default. `parse` must accept its own result, which `dataclasses.replace`
    passes to it.
    """

    def __init__(self, parse: Callable[[Any], _Stored], default: _Stored) -> None:
        self._parse, self._default = parse, default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> _Stored:
        return self._default if instance is None else vars(instance)[self._name]

    def __set__(self, instance: object, value: _Given) -> None:
        vars(instance)[self._name] = self._default if value is None else self._parse(value)


def takes_fields_of(
    kind: Callable[_Fields, _Stored],
) -> Callable[[Callable[[_Stored], _Result]], Callable[_Fields, _Result]]:
    """Turn a function of one dataclass into a function of that class's fields."""

    def decorate(function: Callable[[_Stored], _Result]) -> Callable[_Fields, _Result]:
        @wraps(function)
        def call(*args: _Fields.args, **kwargs: _Fields.kwargs) -> _Result:
            return function(kind(*args, **kwargs))

        result = function.__annotations__["return"]
        vars(call)["__signature__"] = inspect.signature(kind).replace(return_annotation=result)
        return call

    return decorate
