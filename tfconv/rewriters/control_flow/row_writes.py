"""Turn a tensor that a TFLite loop writes row by row back into a list.

TFLite's converter writes a row by joining the rows before it, the row and the rows after it. That
copies the whole tensor in every iteration, and hides a recurrent layer's outputs.
"""

from __future__ import annotations

from typing import Any

from tfconv.ir import DType, Graph, Node, Value
from tfconv.ir.rewrite import EDITED, TFL, Constant, Pattern, Replacement, Rules, Term, match
from tfconv.rewriters.editing import LOOPS, redirect, rewire
from tfconv.rewriters.stage import SourceBuilder

RULES = Rules()


def _then(first: Term, rest: str) -> Pattern:
    vector = TFL.RESHAPE(first, 1) | TFL.EXPAND_DIMS(first, 0)
    return TFL.CONCATENATION(vector, Constant(rest))


_WRITE = TFL.CONCATENATION(
    TFL.SLICE("old", Constant("origin"), _then("index", "all_of_a_row")),
    TFL.EXPAND_DIMS("item", 0) | TFL.RESHAPE("item", Constant("shape")),
    TFL.SLICE("old", _then(TFL.ADD("index", 1), "start_of_a_row"), Constant("all")),
    axis=0,
    fused_activation_function="NONE",
)
_FILLS = {"origin": 0, "start_of_a_row": 0, "all": -1, "all_of_a_row": -1}


@RULES.on(*LOOPS)
def carry_as_lists(b: SourceBuilder, loop: Node) -> Replacement:
    result = None
    for position in range(len(loop.outputs)):
        if found := _write_at(loop, position):
            _carry_as_a_list(loop, position, found)
            result = EDITED
    return result


def _write_at(loop: Node, position: int) -> dict[str, Value] | None:
    """The captures, if the loop does nothing with this variable but write one of its rows."""
    body, cond = loop.attrs["body"], loop.attrs["cond"]
    old, new = body.inputs[position], body.outputs[position]
    found = match(_WRITE, new)
    if not found or found["old"] is not old or len(old.users) != 2 or cond.inputs[position].users:
        return None
    is_alone = list(new.users) == [body.sink] and body.outputs.count(new) == 1
    constants: dict[str, Any] = {name: value.array for name, value in found.items()}
    is_one_row = "shape" not in found or constants["shape"].ravel()[:1].tolist() == [1]
    is_whole = all((constants[name] == fill).all() for name, fill in _FILLS.items())
    return found if is_alone and is_one_row and is_whole else None


def _carry_as_a_list(loop: Node, position: int, found: dict[str, Value]) -> None:
    body, any_shape = loop.attrs["body"], Value.of(-1, DType.INT32)

    def add(graph: Graph, op: str, inputs: list[Value], dtype: DType = DType.VARIANT) -> Value:
        return graph.add_node(op, inputs, {}, [dtype], loop.name).output

    item, final = found["item"], loop.outputs[position]
    if "shape" in found and (sizes := found["shape"].array) is not None:
        item = add(body, "Reshape", [item, Value.of(sizes[1:], DType.INT32)], item.dtype)
    written = add(body, "TensorListSetItem", [found["old"], found["index"], item])
    body.outputs = [written if i == position else y for i, y in enumerate(body.outputs)]
    first = add(loop.graph, "TensorListFromTensor", [loop.inputs[position], any_shape])
    rewire(loop, [first if i == position else x for i, x in enumerate(loop.inputs)])
    users = list(final.users)
    stacked = add(loop.graph, "TensorListStack", [final, any_shape], final.dtype)
    for user in users:
        redirect(user, {final: stacked})
    for value in (found["old"], loop.attrs["cond"].inputs[position], final):
        value.dtype, value.shape = DType.VARIANT, None
