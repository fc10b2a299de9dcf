"""Put a new node in canonical form, and detect one that does nothing.

In normal form an axis is not negative if the rank is known, and a Reshape's shape is a constant
whenever one can say the same.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfconv.ir.dims import Shape, Symbol, narrowed_broadcasts
from tfconv.ir.graph import Value
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.ops.operands import checked_axis, constant_ints, listed
from tfconv.ir.ops.reshaping import reshaped

_DEFAULT_AXIS = {"Concat": 0, "Hardmax": -1, "LogSoftmax": -1, "Softmax": -1, "TopK": -1} | (
    dict.fromkeys(["ArgMax", "ArgMin", "Gather", "GatherElements", "ScatterElements", "Split"], 0)
)
_AXES_INPUT = {"Pad": 3, "Slice": 3, "Squeeze": 1, "Unsqueeze": 1} | dict.fromkeys(
    ops_with(Trait.REDUCES), 1
)
# If these give their input's shape, they give their input.
_SHAPE_CHANGING = ops_with(Trait.RESHAPES) | set(
    "Expand Tile ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum".split()
)


def normalize(
    op: str, inputs: list[Any], attrs: dict[str, Any], constant: Callable[[list[int]], Value]
) -> None:
    """Put `inputs` and `attrs` in normal form, in place."""
    if op == "Reshape":
        _normalize_reshape(inputs, attrs, constant)
        return
    rank = inputs[0].rank if inputs else None
    if op in _DEFAULT_AXIS:
        axis = attrs.get("axis", _DEFAULT_AXIS[op])
        attrs["axis"] = axis if rank is None else checked_axis(axis, rank)
    position = _AXES_INPUT.get(op, len(inputs))
    if rank is not None and position < len(inputs) and (axes := constant_ints(inputs[position])):
        axes = [checked_axis(axis, rank + len(axes) * (op == "Unsqueeze")) for axis in axes]
        inputs[position] = constant(sorted(set(axes)) if position == 1 else axes)


def _normalize_reshape(
    inputs: list[Any], attrs: dict[str, Any], constant: Callable[[list[int]], Value]
) -> None:
    x, shape = inputs
    result = reshaped(x, shape, **attrs)
    sizes = None if result is None else _as_constant_shape(x.shape, result, listed(shape) or [])
    if sizes is None:
        return
    inputs[1] = constant(sizes)
    attrs.clear()
    if 0 in (result or ()):
        attrs["allowzero"] = 1


def _as_constant_shape(before: Shape | None, after: Shape, asked: list[Any]) -> list[int] | None:
    """`after` as a Reshape's constant shape, in which -1 is the rest and 0 copies a dim."""
    dynamic = [axis for axis, dim in enumerate(after) if isinstance(dim, Symbol)]
    sizes = [-1 if isinstance(dim, Symbol) else dim for dim in after]
    if not dynamic or 0 in sizes:
        return None if dynamic else sizes
    if narrowed_broadcasts(before or (), after):
        return None  # A -1 would drop the check.
    if len(dynamic) == 1:
        return sizes
    for axis in dynamic:
        if before is not None and before[axis : axis + 1] == after[axis : axis + 1]:
            sizes[axis] = 0
        elif asked[axis : axis + 1] != [-1]:
            return None  # A new -1 beside a dynamic dim would fail on an empty tensor.
    return sizes


def passed_through(
    op: str, inputs: list[Any], attrs: dict[str, Any], outputs: list[Value]
) -> Value | None:
    """The input that the node gives back unchanged, if it does."""
    if not inputs or len(outputs) > 1:
        return None
    x, shape = inputs[0], outputs[0].shape
    same_shape = shape is not None and shape == x.shape
    if op == "Where":
        chosen = None if x.scalar is None else inputs[1 if x.scalar else 2]
        return chosen if chosen and shape is not None and chosen.shape == shape else None
    if op == "Slice":
        steps = constant_ints(inputs[4]) if len(inputs) > 4 else [1]
        idle = same_shape and steps is not None and all(step > 0 for step in steps)
    elif op == "Pad":
        idle = inputs[1].is_constant and not inputs[1].array.any()
    elif op == "Transpose":
        idle = attrs["perm"] == sorted(attrs["perm"])
    elif op == "Cast":
        idle = attrs["to"] is x.dtype
    elif op in ("Concat", "Identity", "Max", "Min", "Sum"):
        idle = len(inputs) == 1
    else:
        idle = op == "Split" or (same_shape and op in _SHAPE_CHANGING)
    return x if idle else None
