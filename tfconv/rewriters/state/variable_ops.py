"""What each op on a variable computes, in TensorFlow's pure ops."""

from __future__ import annotations

from typing import Any

from tfconv.ir import DType, Node, Value

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
_PHILOX_STATE = (3,)
_COUNTS_PER_SKIP = 256


def read(node: Node, value: Value) -> list[Value] | None:
    """The outputs of an op that only looks at a variable. None if it is not such an op."""
    match node.op:
        case "ReadVariableOp":
            return [value]
        case "VariableShape":
            dtype = node.output.dtype
            return [_make(node, "Shape", [value], dtype, T=value.dtype, out_type=dtype)]
        case "ResourceGather":
            return [_gather(node, value, node.inputs[1], node.attrs["batch_dims"])]
        case "ResourceGatherNd":
            policy = node.attrs.get("bad_indices_policy", "")
            return [_make(node, "GatherNd", [value, node.inputs[1]], bad_indices_policy=policy)]
    return None


def write(node: Node, value: Value) -> tuple[list[Value], Value]:
    """The outputs of an op that changes a variable, and the variable's next value."""
    operands = node.inputs[1:]
    kind = node.op.removeprefix("ResourceScatter")
    match kind:
        case "AssignAddVariableOp":
            return [], _make(node, "AddV2", [value, *operands], T=value.dtype)
        case "AssignSubVariableOp":
            return [], _make(node, "Sub", [value, *operands], T=value.dtype)
        case "ResourceStridedSliceAssign":
            masks = {name: node.attrs[name] for name in _MASKS}
            return [], _make(node, "TensorStridedSliceUpdate", [value, *operands], **masks)
        case "NdUpdate" | "NdAdd" | "NdSub" | "NdMin" | "NdMax":
            return [], _scatter(node, kind.removeprefix("Nd"), value, *operands)
        case "Update" | "Add" | "Sub" | "Min" | "Max" | "Mul" | "Div":
            return [], _scatter_rows(node, kind, value, *operands)
        case "RngReadAndSkip" if value.shape == _PHILOX_STATE:
            delta = _make(node, "Cast", operands[1:], value.dtype, DstT=value.dtype, Truncate=False)
            return [value], _skipped(node, value, delta)
    # No handler takes this op, so it is refused by name if a result depends on it.
    dtypes = [*(output.dtype for output in node.outputs), value.dtype]
    opaque = node.graph.add_node(node.op, [value, *operands], node.attrs, dtypes, node.name)
    return opaque.outputs[:-1], opaque.outputs[-1]


def _skipped(node: Node, state: Value, delta: Value) -> Value:
    """A Philox state, whose first two words are the halves of a counter, advanced by `delta`."""
    dtype, zero = state.dtype, Value.of(0, state.dtype)
    step = _make(node, "Mul", [delta, Value.of([_COUNTS_PER_SKIP, 0, 0], dtype)])
    moved = _make(node, "AddV2", [state, step], T=dtype)
    # The low half wraps round where, read as signed, it stops being negative.
    old, new = (_gather(node, x, Value.of(0, DType.INT32), 0) for x in (state, moved))
    was_high = _make(node, "Less", [old, zero], DType.BOOL)
    is_low = _make(node, "GreaterEqual", [new, zero], DType.BOOL)
    wraps = _make(node, "LogicalAnd", [was_high, is_low])
    carry = _make(node, "Cast", [wraps], dtype, DstT=dtype, Truncate=False)
    return _make(node, "AddV2", [moved, _make(node, "Mul", [carry, Value.of([0, 1, 0], dtype)])])


def _scatter_rows(node: Node, kind: str, value: Value, indices: Value, updates: Value) -> Value:
    if not updates.rank:  # A scalar stands for all of the rows.
        shape = _shape(node, _gather(node, value, indices, 0))
        updates = _make(node, "BroadcastTo", [updates, shape])
    if kind in ("Mul", "Div"):
        rows = _gather(node, _shape(node, value), Value.of(0, DType.INT32), 0)
        factors = _make(node, "UnsortedSegmentProd", [updates, indices, rows])
        return _make(node, kind, [value, factors], T=value.dtype)
    return _scatter(
        node, kind, value, _make(node, "ExpandDims", [indices, Value.of(-1, DType.INT32)]), updates
    )


def _scatter(node: Node, kind: str, value: Value, indices: Value, updates: Value) -> Value:
    policy = node.attrs.get("bad_indices_policy", "")
    return _make(node, f"TensorScatter{kind}", [value, indices, updates], bad_indices_policy=policy)


def _gather(node: Node, value: Value, indices: Value, batch_dims: int) -> Value:
    if batch_dims < 0 and indices.rank is not None:
        batch_dims += indices.rank
    return _make(
        node, "GatherV2", [value, indices, Value.of(batch_dims, DType.INT32)], batch_dims=batch_dims
    )


def _shape(node: Node, value: Value) -> Value:
    return _make(node, "Shape", [value], DType.INT32, T=value.dtype, out_type=DType.INT32)


def _make(
    node: Node, op: str, inputs: list[Value], dtype: DType | None = None, /, **attrs: Any
) -> Value:
    """Add a source node with the name of `node`. Its default dtype is its first input's."""
    if node.attrs.get("xla_compiled"):
        attrs["xla_compiled"] = True
    return node.graph.add_node(op, inputs, attrs, [dtype or inputs[0].dtype], node.name).output
