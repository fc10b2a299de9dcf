"""What a conversion did, in a few lines."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import onnx

from tfconv.ir import DType
from tfconv.pipeline.result import Conversion
from tfconv.text import printable


def describe(conversion: Conversion, written: list[Path], *, verbose: bool) -> str:
    model = conversion.onnx_model
    size = sum(path.stat().st_size for path in written)
    rows = [("input", _signature(value)) for value in model.inputs]
    rows += [("output", _signature(value)) for value in model.outputs]
    rows += [("note", note) for note in conversion.notes]
    if verbose:
        counts = Counter(node.op_type for node in model.skeleton.graph.node)
        rows += [("detail", detail) for detail in conversion.details]
        rows += [("ops", ", ".join(f"{n} {op}" for op, n in counts.most_common()))]
    count = model.node_count
    files = " and ".join(map(str, written))
    facts = f"opset {conversion.opset}, {count} node{'s' * (count != 1)}, {byte_count(size)}"
    rows += [("wrote", f"{files} ({facts})"), ("check", str(conversion.verification))]
    return "\n".join(f"{label:7}{printable(text)}" for label, text in rows)


def _signature(value: onnx.ValueInfoProto) -> str:
    tensor = value.type.tensor_type
    dims = ", ".join(dim.dim_param or str(dim.dim_value) for dim in tensor.shape.dim)
    return f"{value.name}  {DType(tensor.elem_type)}[{dims}]"


def byte_count(count: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} bytes"
