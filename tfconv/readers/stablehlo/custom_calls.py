"""The custom calls and composites that JAX writes, as the ops that they stand for."""

from __future__ import annotations

import re
from typing import Any

from tfconv.readers.stablehlo.module import Op

ASSERTION = "shape_assertion"
IDENTITY = "optimization_barrier"
LAPACK = "lapack."
UNKNOWN = "custom_call @"

COMPOSITES = frozenset(
    f"chlo.{name}" for name in "acos acosh asin asinh atan atanh cosh erf erfc sinh top_k".split()
)
"""These have handlers, which do better than their decompositions."""

_ANNOTATIONS = """Sharding LayoutConstraint annotate_device_placement xla.sdy.FuncResultSharding
    sdy.sharding_constraint sdy.reshard builtin.unrealized_conversion_cast""".split()
_RENAMED = {
    **dict.fromkeys(_ANNOTATIONS, IDENTITY),
    **{op.replace("chlo", "mhlo"): op for op in COMPOSITES},
    "mhlo.tan": "tan",
    "mhlo.topk": "chlo.top_k",
    "stablehlo.dynamic_top_k": "chlo.top_k",
    "stablehlo.dynamic_reduce_window": "dynamic_reduce_window",
    "stablehlo.dynamic_approx_top_k": "ApproxTopK",
    "ApproxTopK": "ApproxTopK",
    ASSERTION: ASSERTION,
}
_ROUTINE = re.compile(r"lapack_[sd](geqrf|gesdd|getrf|orgqr|potrf|syevd|trsm)_ffi")


def resolve(op: Op) -> tuple[str, list[int], dict[str, Any]]:
    """The op's name in the opset table, its operands and its attributes."""
    name, operands, attrs = op["name"], op["operands"], op["attrs"]
    if name == "stablehlo.composite" and attrs["name"] in COMPOSITES:
        return attrs["name"], operands, attrs.get("composite_attributes", {})
    if name != "stablehlo.custom_call":
        is_annotation = name in _ANNOTATIONS
        return IDENTITY if is_annotation else name.removeprefix("stablehlo."), operands, attrs
    target = attrs["call_target_name"]
    lapack = _ROUTINE.fullmatch(target)
    name = LAPACK + lapack[1] if lapack else _RENAMED.get(target, UNKNOWN + target)
    for key in ("backend_config", "mhlo.backend_config", "mhlo.attributes"):
        attrs = attrs | attrs[key] if isinstance(attrs.get(key), dict) else attrs
    shapes = attrs.get("indices_of_shape_operands") or ()
    return name, [x for position, x in enumerate(operands) if position not in shapes], attrs
