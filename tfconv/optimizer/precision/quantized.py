"""Keep the integers of a quantized model, which constant folding has widened."""

from __future__ import annotations

import numpy as np

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.dtypes import NIBBLES
from tfconv.ir.idioms import cast
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.rewrite import OnnxStage, Rules
from tfconv.optimizer.precision.codes import (
    BYTES,
    Coded,
    find_blocks,
    find_codes,
    is_large_codes,
    was_packed,
)
from tfconv.optimizer.precision.lookups import Stored, lookup_rules
from tfconv.optimizer.precision.recipes import VIEWS, Recipes, unfolded
from tfconv.optimizer.queries import may_stay_signed
from tfconv.target import profile_of

_EXACT = (DType.INT32, DType.INT64, DType.FLOAT32, DType.FLOAT64)


def keep_weights_quantized(stage: OnnxStage) -> bool:
    """Products first, since a tied embedding then reads the codes of its head."""
    products = _Products(Recipes(stage.context))
    rules = Rules()
    for rule in (products.of_integers, products.with_blocks, products.with_stored_codes):
        rules.on("MatMul")(rule)
    changed = rules.sweep(stage)
    return lookup_rules(products.stored).sweep(stage) or changed


class _Products:
    """The forms of a product with quantized weights, the fastest first."""

    def __init__(self, recipes: Recipes) -> None:
        self._recipes = recipes
        self.stored: list[Stored] = []

    def of_integers(self, b: Builder, node: Node) -> Value | None:
        """8-bit activations times 8-bit weights."""
        if node.output.dtype not in _EXACT or not b.target.has("MatMulInteger"):
            return None
        coded = [find_codes(self._recipes, x) for x in node.inputs]
        inner = (node.inputs[0].shape or (None,))[-1]
        if coded.count(None) != 1 or not (isinstance(inner, int) and inner > 0):
            return None
        position = coded.index(None)
        weights, x = coded[1 - position], node.inputs[position]
        dtype = _byte_type(x)
        if not (weights and dtype and all(_keeps_codes(s.op, s.result) for s in weights.steps)):
            return None
        if inner * _reach(dtype) * _reach(weights.codes.dtype) > DType.INT32.highest:
            return None
        zero = b.const(-dtype.lowest, DType.UINT8)
        activations = b.QuantizeLinear(cast(b, x, DType.FLOAT32), 1.0, zero), zero
        stored = self._for_integer_kernels(b, weights.arranged(b), is_right=position == 0)
        pairs = [activations, (stored.codes, b.const(stored.offset, stored.codes.dtype))]
        (left, left_zero), (right, right_zero) = pairs[:: -1 if position else 1]
        return cast(b, b.MatMulInteger(left, right, left_zero, right_zero), node.output.dtype)

    def _for_integer_kernels(self, b: Builder, codes: Value, *, is_right: bool) -> Stored:
        stored = Stored(codes, 0)
        if codes.dtype is DType.INT8 and not (is_right and may_stay_signed(b, codes)):
            stored = Stored(b.BitwiseXor(cast(b, codes, DType.UINT8), 128), 128)
        self.stored.append(stored)
        return stored

    def with_blocks(self, b: Builder, node: Node) -> Value | None:
        """Floats times weights of 4 bits or fewer, as onnxruntime's MatMulNBits takes them.

        That kernel rounds the activations to 8 bits, which only such coarse weights can afford.
        """
        x, weight = node.inputs
        coded = self._large_codes(weight) if weight.rank == 2 and x.rank else None
        if coded is None or "DequantizeLinear" in profile_of(b).limits:
            return None
        nibble = NIBBLES[coded.codes.dtype]
        if not (
            b.target.has("DequantizeLinear", nibble) and was_packed(self._recipes, coded.codes)
        ):
            return None
        blocks = find_blocks(coded)
        if (
            blocks is None
            or blocks.zeros.min() < nibble.lowest
            or blocks.zeros.max() > nibble.highest
        ):
            return None
        codes = coded.arranged(b)
        if blocks.row_factors is not None:
            x = b.Mul(x, blocks.row_factors)
        if blocks.order is not None:
            order = blocks.order.astype(np.int32)
            x, codes = b.Gather(x, order, axis=-1), b.Gather(codes, order, axis=0)
        self.stored.append(Stored(codes, 0))
        inputs = [codes, b.const(blocks.scales), b.const(blocks.zeros, codes.dtype)]
        attrs, matrix = {"axis": 0, "block_size": blocks.size}, Value(weight.dtype, weight.shape)
        return b.MatMul(x, b.verbatim("DequantizeLinear", inputs, attrs, [matrix]).output)

    def with_stored_codes(self, b: Builder, node: Node) -> Value | None:
        """Any other: the file holds the codes, and the runtime decodes them as it loads."""
        operands = list(node.inputs)
        for position, weight in enumerate(node.inputs):
            coded = self._large_codes(weight)
            if coded and b.target.has("Cast", coded.codes.dtype):
                operands[position] = unfolded(b, coded.codes, coded.steps)
                self.stored.append(Stored(coded.codes, 0))
        return None if operands == node.inputs else b.MatMul(*operands)

    def _large_codes(self, weight: Value) -> Coded | None:
        coded = find_codes(self._recipes, weight)
        return coded if coded and is_large_codes(coded.codes) else None


def _reach(dtype: DType) -> float:
    return max(-dtype.lowest, dtype.highest)


def _keeps_codes(op: str, result: Value) -> bool:
    return op in ("Cast", *VIEWS) and result.dtype in _EXACT


def _byte_type(x: Value) -> DType | None:
    """The 8-bit type from which `x` has been widened."""
    while x.dtype in _EXACT and x.producer and x.op in ("Cast", *ops_with(Trait.MOVES_DATA)):
        x = x.producer.inputs[0]
    return x.dtype if x.dtype in BYTES else None
