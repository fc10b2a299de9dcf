"""Turn a tensor that a TFLite loop writes row by row back into a list.

TFLite's converter writes a row by joining the rows before it, the row and the rows after it. That
copies the whole tensor in every iteration, and hides a recurrent layer's outputs.
"""

from __future__ import annotations

from tfconv.ir import DType, Node, Value
from tfconv.ir.rewrite import EDITED, TFL, Ints, Pattern, Replacement, Rules, Term, Var, match
from tfconv.rewriters.editing import LOOPS, redirect, rewire
from tfconv.rewriters.stage import SourceBuilder

RULES = Rules()


def _all(number: int) -> Pattern:
    return Var().where(lambda x: x.array is not None and (x.array == number).all())


def _then(first: Term, rest: int) -> Pattern:
    return TFL.CONCATENATION(TFL.RESHAPE(first, 1) | TFL.EXPAND_DIMS(first, 0), _all(rest))


_WRITE = TFL.CONCATENATION(
    TFL.SLICE("old", _all(0), _then("index", -1)),
    TFL.EXPAND_DIMS("item", 0) | TFL.RESHAPE("item", Ints("shape")),
    TFL.SLICE("old", _then(TFL.ADD("index", 1), 0), _all(-1)),
    axis=0,
    fused_activation_function="NONE",
)


@RULES.on(*LOOPS)
def carry_as_lists(b: SourceBuilder, loop: Node) -> Replacement:
    """Convert each variable with which the loop does nothing but write one of its rows."""
    body, cond, result = loop.attrs["body"], loop.attrs["cond"], None
    for position, (old, new) in enumerate(zip(body.inputs, body.outputs, strict=False)):
        found = match(_WRITE, new)
        if not found or found["old"] is not old or found.get("shape", [1])[:1] != [1]:
            continue
        is_only_returned = list(new.users) == [body.sink] and body.outputs.count(new) == 1
        if is_only_returned and len(old.users) == 2 and not cond.inputs[position].users:
            _carry_as_a_list(b, loop, position, **found)
            result = EDITED
    return result


def _carry_as_a_list(
    b: SourceBuilder,
    loop: Node,
    position: int,
    old: Value,
    index: Value,
    item: Value,
    shape: list[int] | None = None,
) -> None:
    body, final, any_shape = loop.attrs["body"], loop.outputs[position], Value.of(-1, DType.INT32)
    inner = SourceBuilder(body, b.name)
    item = inner.Reshape(item, Value.of(shape[1:], DType.INT32)) if shape else item
    written = inner.TensorListSetItem(old, index, item, gives=DType.VARIANT)
    body.outputs = [written if i == position else y for i, y in enumerate(body.outputs)]
    first = b.TensorListFromTensor(loop.inputs[position], any_shape, gives=DType.VARIANT)
    rewire(loop, [first if i == position else x for i, x in enumerate(loop.inputs)])
    users, stacked = list(final.users), b.TensorListStack(final, any_shape)
    for user in users:
        redirect(user, {final: stacked})
    for value in (old, loop.attrs["cond"].inputs[position], final):
        value.dtype, value.shape = DType.VARIANT, None
