"""Let the runtime decode a float layer's 8-bit weights once, as it loads the model.

onnxruntime never folds a DequantizeLinear, so it would decode them in every run. It does fold a
Cast, a Sub and a Mul, which give the same numbers from the same integers in the file.
"""

from __future__ import annotations

from tfconv.ir import Builder, Node, Value
from tfconv.ir.graph import replace
from tfconv.ir.idioms import rank_of
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.rewrite import Constant, Maybe, P, Rules, match
from tfconv.optimizer.precision.codes import is_large_codes
from tfconv.target import profile_of

RULES = Rules()

# A runtime may move a DequantizeLinear across these ops, up to the layer.
_QUANTIZED = P.DequantizeLinear(...).through("MaxPool", "Pad", *ops_with(Trait.MOVES_DATA))
_CODES = Constant("codes").where(is_large_codes)


@RULES.matching(
    P.DequantizeLinear(
        _CODES, Constant("scale"), Maybe(Constant("zero")), block_size=lambda n: not n
    )
)
def decode_at_load(
    b: Builder, node: Node, codes: Value, scale: Value, zero: Value | None = None
) -> Value | None:
    if "DequantizeLinear" in profile_of(b).limits or not b.target.has("Cast", codes.dtype):
        return None
    if not all(_computes_in_floats(user) for user in node.output.users):
        return None
    along = [1] * (rank_of(codes) - 1 - node.attrs.get("axis", 1) % max(rank_of(codes), 1))
    shape = [-1, *along] if scale.rank else []
    opaque = b.verbatim("Identity", [codes], {}, [Value(codes.dtype, codes.shape)]).output
    steps = b.Cast(opaque, to=scale.dtype)
    if zero and zero.tensor and zero.tensor.load().any():
        steps = b.Sub(steps, b.Reshape(b.Cast(zero, to=scale.dtype), shape))
    weights = b.Mul(steps, b.Reshape(scale, shape))
    replace(opaque, codes)  # Only now, or the builder would fold them itself.
    return weights


def _computes_in_floats(node: Node) -> bool:
    """Whether no kernel for quantized weights would take the place of `node`."""
    if node.op in ("Conv", "ConvTranspose", "Gemm"):
        return not match(_QUANTIZED, node.inputs[0])
    if node.op == "MatMul" and not match(_QUANTIZED, node.inputs[0]):
        # onnxruntime has such a kernel for a MatMul, unless it first makes a Gemm of it.
        return node.output.rank == 2 and [user.op for user in node.output.users] == ["Add"]
    # A recurrent cell's gates are joined in floats, since each has a scale of its own.
    return node.op == "Concat" and all(user.op != "QuantizeLinear" for user in node.output.users)
