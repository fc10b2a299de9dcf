"""Writes options as the flags that set them, for advice that can be pasted into a shell."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping
from typing import Any

from tfconv.config.names import InputSpec


def as_flags(options: Mapping[str, Any]) -> str:
    return " ".join(f"--{name.replace('_', '-')} {_text(value)}" for name, value in options.items())


def _text(value: Any) -> str:
    if isinstance(value, int):
        return str(value)
    if isinstance(value, Mapping):
        value = [f"{name}={json.dumps(each)}" for name, each in value.items()]
    text = ",".join(map(_item, value))
    return shlex.quote(text) if "'" in text else f"'{text}'"


def _item(item: str | InputSpec) -> str:
    if isinstance(item, str):
        return item
    if item.shape is None:
        return item.name
    names = dict(item.dim_names)
    return f"{item.name}[{','.join(names.get(i, str(n)) for i, n in enumerate(item.shape))}]"
