"""Store 4-bit codes two to a byte. This comes last, since no other pass handles 4-bit types."""

from __future__ import annotations

from tfconv.ir import DType, Node, Tensor, Value
from tfconv.ir.dtypes import NIBBLES
from tfconv.ir.shapes import bounds
from tfconv.legalizer.search import Search

_READERS = ("Cast", "MatMulInteger")


def pack_weights(stage: Search) -> bool:
    """An op that takes no 4-bit type reads a Cast, which runtimes fold as they load the model."""
    readers = [node for node in stage.nodes() if _is_blocked(node) or node.op in _READERS]
    changed = False
    for codes in dict.fromkeys(x for node in readers for x in node.inputs[:2]):
        nibble = NIBBLES.get(codes.dtype)
        if not (nibble and codes.tensor and codes.tensor.is_large):
            continue
        if not stage.target.has("Cast", nibble) or not _fits(codes, nibble):
            continue
        packed, changed = _narrowed(codes, nibble), True
        for user in list(codes.users):
            if user.op == "Cast":
                user.set_inputs([packed])
            elif _is_blocked(user) and user.inputs[0] is codes and _fits(user.inputs[2], nibble):
                user.set_inputs([packed, user.inputs[1], _narrowed(user.inputs[2], nibble)])
            else:
                wide = Value(codes.dtype, codes.shape)
                stage.builder(user).verbatim("Cast", [packed], {"to": codes.dtype}, [wide])
                user.set_inputs(wide if x is codes else x for x in user.inputs)
    return changed


def _is_blocked(node: Node) -> bool:
    return node.op == "DequantizeLinear" and "block_size" in node.attrs


def _fits(constant: Value, nibble: DType) -> bool:
    reach = bounds(constant)
    return reach is not None and nibble.lowest <= reach.low and reach.high <= nibble.highest


def _narrowed(constant: Value, nibble: DType) -> Value:
    wide = constant.tensor
    assert wide is not None
    narrow = Tensor(nibble, wide.shape, lambda: wide.load().astype(nibble.numpy))
    return Value.constant(narrow, constant.name)
