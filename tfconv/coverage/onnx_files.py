"""The report on an ONNX file: its contents, and whether each target can run it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from tfconv.config import Options
from tfconv.coverage.facts import declared_facts, verdict_facts
from tfconv.coverage.product import profiles_for
from tfconv.errors import Problem, ReadError
from tfconv.target import Target
from tfconv.target.inspection import check_model


def onnx_facts(path: Any, options: Options) -> dict[str, Any]:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except (OSError, DecodeError) as error:
        raise ReadError(f"cannot read {path} as an ONNX model: {error}") from error
    opset = next((e.version for e in model.opset_import if e.domain in ("", "ai.onnx")), None)
    if opset is None or not model.graph.output:
        raise ReadError(f"{path} is no whole ONNX model; copy or export it again")

    def verdict(name: Any, newest: int | str | None = None) -> dict[str, Any]:
        target = Target(None, name)
        problems = check_model(model, target)
        if isinstance(newest, int) and opset > Target(newest).opset:
            problems.append(Problem("Model", model.graph.name, f"has opset {opset}, not {newest}"))
        return verdict_facts(target.profile, opset, problems)

    weights = {tensor.name for tensor in model.graph.initializer}
    counts = Counter(node.op_type for node in _nodes(model.graph))
    is_asked = options.opset is not None or options.target is not None
    return {
        "kind": "onnx",
        "name": Path(path).stem,
        "opset": opset,
        "inputs": [declared_facts(x) for x in model.graph.input if x.name not in weights],
        "outputs": [declared_facts(y) for y in model.graph.output],
        "ops": [{"op": op, "count": count} for op, count in sorted(counts.items())],
        "targets": [verdict(n) for n, p in profiles_for(options).items() if p.format == "onnx"],
        "required": verdict(options.target, options.opset) if is_asked else None,
    }


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)
