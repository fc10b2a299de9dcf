"""Helpers for version adapters."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfconv.errors import Unsupported
from tfconv.ir import DType, Tensor, Value
from tfconv.target.form import Form

OLD_BINARY = tuple("Add And Div Equal Greater Less Mul Or Pow Sub Xor".split())
OLD_VARIADIC = ("Max", "Mean", "Min", "Sum")
SOFTMAXES = ("Hardmax", "LogSoftmax", "Softmax")


def constant(dtype: DType, shape: tuple[int, ...], *elements: float) -> Value:
    return Value.constant(Tensor.of(np.array(elements, dtype.numpy).reshape(shape)))


def elements_of(form: Form, index: int, what: str, opset: int) -> list[Any] | None:
    """The elements of an input that an older opset takes as an attribute. None if absent."""
    value = form.input(index)
    if value is not None and value.tensor is None:
        raise Unsupported(f"takes only a constant for {what} before opset {opset}")
    return value.tensor.load().ravel().tolist() if value and value.tensor else None


def to_attributes(form: Form, opset: int, *names: str) -> None:
    """Turn all inputs but the first into attributes."""
    for index, name in enumerate(names, 1):
        if (elements := elements_of(form, index, name, opset)) is not None:
            form.attrs[name] = elements
    del form.inputs[1 : 1 + len(names)]


def require(condition: object, cause: str) -> None:
    if not condition:
        raise Unsupported(cause)
