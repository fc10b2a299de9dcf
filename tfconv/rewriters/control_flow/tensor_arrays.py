"""Turn TensorFlow 1's TensorArray ops into list ops.

An array is a handle to hidden state, and a "flow" value that puts its ops in order. The flow
becomes the list itself, and the handle is no longer used.
"""

from __future__ import annotations

from tfconv.errors import Problem, UnsupportedModelError
from tfconv.ir import DType, Node, Value
from tfconv.ir.rewrite import EDITED, Replacement, Rules
from tfconv.rewriters.editing import rewire
from tfconv.rewriters.stage import SourceBuilder

RULES = Rules()

_LIST_OPS: dict[str, tuple[str, list[int | str]]] = {
    "TensorArrayV3": ("TensorListReserve", ["shape", 0]),
    "TensorArrayReadV3": ("TensorListGetItem", [2, 1, "shape"]),
    "TensorArrayWriteV3": ("TensorListSetItem", [3, 1, 2]),
    "TensorArrayGatherV3": ("TensorListGather", [2, 1, "shape"]),
    "TensorArrayScatterV3": ("TensorListScatterIntoExistingList", [3, 2, 1]),
    "TensorArrayConcatV3": ("TensorListConcat", [1]),
    "TensorArraySplitV3": ("TensorListSplit", [1, "shape", 2]),
    "TensorArraySizeV3": ("TensorListLength", [1]),
}
"""For each op the list op, whose inputs are given as positions among the op's own."""

_WRITES = ("TensorArrayWriteV3", "TensorArrayScatterV3", "TensorArraySplitV3")


@RULES.on(*_LIST_OPS)
def as_list_op(b: SourceBuilder, node: Node) -> Replacement:
    if node.op in _WRITES and not node.output.users:
        cause = "writes to an array whose later ops do not take its flow"
        remedy = "use the TensorArray that the write returns"
        raise UnsupportedModelError([Problem(node.op, node.name, cause, remedy=remedy)])
    node.op, sources = _LIST_OPS[node.op]
    sizes = node.attrs.get("element_shape")
    shape = Value.of(-1 if sizes is None else sizes, DType.INT32)
    rewire(node, [node.inputs[source] if isinstance(source, int) else shape for source in sources])
    node.attrs["element_dtype"] = node.attrs.get("dtype")
    if (rest := node.attrs.get("element_shape_except0")) is not None:
        node.attrs["element_shape"] = (-1, *rest)
    if node.op == "TensorListReserve":
        handle, flow = node.outputs
        node.outputs, flow.dtype, flow.shape = [flow], DType.VARIANT, ()
        for user in list(handle.users):
            rewire(user, [flow if value is handle else value for value in user.inputs])
    return EDITED
