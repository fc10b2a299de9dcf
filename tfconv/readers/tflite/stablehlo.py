"""TFLite's STABLEHLO_* builtins, as the StableHLO ops that they are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfconv.errors import ReadError
from tfconv.ir import Graph
from tfconv.ir.dialects import STABLEHLO
from tfconv.ir.regions import Region
from tfconv.readers.storage import DAMAGED
from tfconv.readers.tflite.computations import Operator
from tfconv.readers.tflite.op_kinds import STABLEHLO_PREFIX

_BODIES = ("body", "comparator", "update_computation")
_ENUMS = {
    "comparison_direction": dict(enumerate(["EQ", "NE", "GE", "GT", "LE", "LT"])),
    "compare_type": {2: "TOTALORDER"},
}


def as_stablehlo(operator: Operator, body_of: Callable[[int], Graph]) -> Operator:
    """`body_of` imports a subgraph. LiteRT follows the specification where XLA does not."""
    op = operator.op.removeprefix(STABLEHLO_PREFIX).lower()
    attrs: dict[str, Any] = operator.options | {"follows_specification": True}
    for name in _BODIES:
        if (index := attrs.get(f"{name}_subgraph_index")) is not None:
            attrs["body"] = Region(body_of(index))
    for name, members in _ENUMS.items():
        attrs |= {name: members.get(attrs[name], "")} if name in attrs else {}
    if len(flat := attrs.get("padding", ())) % 2:
        raise ReadError(f"node {operator.name!r} has an odd number of paddings: {DAMAGED}")
    attrs["padding"] = list(zip(flat[::2], flat[1::2], strict=True))
    attrs["scattered_dims_to_operand_dims"] = attrs.get("scatter_dims_to_operand_dims")
    attrs["shape"] = operator.outputs[0].shape
    if op == "custom_call":
        op = f"custom_call @{attrs.get('call_target_name')}"
    return operator._replace(op=op, options=attrs, dialect=STABLEHLO)
