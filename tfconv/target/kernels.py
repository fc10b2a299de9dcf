"""What onnxruntime can run on a CPU, from the table that scripts/probe_kernels.py makes."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any

from tfconv.ir import DType
from tfconv.ir.schemas import schema_at

_TABLE = Path(__file__).parent / "profiles" / "onnxruntime_kernels.json"
_OLDEST_RUNNABLE = 7


def has_kernel(op: str, opset: int, types: dict[str, DType]) -> bool:
    """`types` binds the op's type variables. An opset below 7 is run as 7."""
    schema = schema_at(op, max(opset, _OLDEST_RUNNABLE))
    kernels = _table()["kernels"].get(f"{op}-{schema.since}", []) if schema else []
    names = {variable: str(dtype) for variable, dtype in types.items()}
    # onnxruntime itself casts float16 to float32 for an op that has no kernel for it.
    widened = {v: "float32" if name == "float16" else name for v, name in names.items()}
    return any(_serves(kernel, names) or _serves(kernel, widened) for kernel in kernels)


def _serves(kernel: dict[str, str], names: dict[str, str]) -> bool:
    return all(name in kernel.get(variable, name).split() for variable, name in names.items())


def probed_release() -> str:
    """The release of onnxruntime whose kernels the table lists."""
    return _table()["generated_by"].split()[-1]


@cache
def _table() -> dict[str, Any]:
    return json.loads(_TABLE.read_bytes())
