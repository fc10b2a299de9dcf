"""Choose the nodes that can work in float16 without overflowing or losing too much.

Layers do, since they hold the weights and most of the work. Cheap ops follow if all their inputs
are float16 already. The rest, such as norms, sums and softmaxes, stay in float32.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from tfconv.ir import DType, Node, Origin, Value
from tfconv.ir.builder import Capabilities
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.shapes import fits

SMALLEST_NORMAL = 2.0**-14
_LARGEST_WHOLE = 2048  # Up to here float16 has every whole number.

PRODUCTS = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul"})
SHAPE_QUERIES = frozenset({"Shape", "Size"})
_LAYERS = PRODUCTS | {"GRU", "LSTM", "RNN"}
_ARITHMETIC = frozenset({"Add", "Div", "Mul", "Sub"})
_FOLLOWERS = _ARITHMETIC.union(
    ops_with(Trait.MOVES_DATA),
    """Abs AveragePool Clip Concat Elu Erf Gelu HardSigmoid HardSwish LeakyRelu Max MaxPool Min Neg
    PRelu Pad Relu Resize Selu Sigmoid Tanh Where""".split(),
)
# Their results are often beyond float16's range.
_GROWING = frozenset(
    "Cosh CumSum DFT Exp Pow Range ReduceL1 ReduceProd ReduceSum ReduceSumSquare Sinh".split()
)
# Their results are moderate, whatever their inputs.
_BOUNDING = frozenset(
    """Attention BatchNormalization Cos Erf HardSigmoid InstanceNormalization LayerNormalization Log
    LpNormalization RMSNormalization Sigmoid Sin Softmax Sqrt Tanh""".split()
)
# For these it is the input's absolute error that counts.
_NEEDING_DIGITS = frozenset("Ceil Cos Floor Mod Round Sin Tan".split())
# Source ops that may become products. Rounded sines would leak loud frequencies into quiet ones.
_SPECTRAL = re.compile("FFT|AudioSpectrogram")


class HalfNodes:
    """`excluded` are the source nodes that have been seen to leave float16's range."""

    def __init__(
        self, nodes: Sequence[Node], target: Capabilities, excluded: Collection[Origin]
    ) -> None:
        self.survives = cache(_survives)
        self.exact = _feeding_exact_ops(nodes)
        """The nodes whose weights must not be rounded either."""
        self._wide = _wide_values(nodes)
        able = [
            node
            for node in nodes
            if (node.op in _LAYERS or node.op in _FOLLOWERS)
            and node.output.dtype is DType.FLOAT32
            and node.origin not in excluded
            and node not in self.exact
            and target.has(node.op, DType.FLOAT16)
        ]
        half = self._chosen(able)
        # Arithmetic whose result is widened anyway, as a residual sum is for a norm, is done wide.
        for node in reversed(able):
            readers = (user for user in node.output.users if user.op not in SHAPE_QUERIES)
            if node.op in _ARITHMETIC and not all(user in half for user in readers):
                half.pop(node, None)
        self.nodes = self._chosen(list(half))

    def _chosen(self, nodes: Sequence[Node]) -> dict[Node, None]:
        half: dict[Node, None] = {}
        for node in nodes:
            constants = [x for x in _floats(node) if x.is_constant]
            variables = [x for x in _floats(node) if not x.is_constant]
            if node.op in _LAYERS:
                # onnxruntime's kernels for quantized weights work in float32.
                is_fit = not any(x in self._wide or x.op == "DequantizeLinear" for x in variables)
            elif variables:
                is_fit = not _is_unbounded(node) and all(x.producer in half for x in variables)
            else:
                is_fit = any(x.tensor and x.tensor.is_large for x in constants)
            if is_fit and all(map(self.survives, constants)):
                half[node] = None
        return half


def _floats(node: Node) -> list[Value]:
    return [x for x in node.inputs if x and x.dtype is DType.FLOAT32]


def _peak(constant: Value) -> float:
    """The largest finite magnitude."""
    array = np.asarray(constant.array)
    return float(np.abs(array).max(initial=0, where=np.isfinite(array)))


def _survives(constant: Value) -> bool:
    """Whether float16 keeps three digits of its peak, or all if the numbers may be ids."""
    peak = _peak(constant)
    if _LARGEST_WHOLE < peak <= DType.FLOAT16.highest:
        array = np.asarray(constant.array)
        return np.array_equal(array.astype(np.float16), array)
    return peak == 0 or SMALLEST_NORMAL <= peak <= _LARGEST_WHOLE


def _is_unbounded(node: Node) -> bool:
    if node.op == "Div":
        return not node.inputs[1].is_constant
    return node.op == "Mul" and node.inputs[0] is node.inputs[1]


def _wide_values(nodes: Sequence[Node]) -> set[Value]:
    """Those that may be too large for a layer to round them: counts, sums, powers and masks."""
    wide: set[Value] = set()
    for node in nodes:
        if node.op in _BOUNDING or node.op in _LAYERS:
            continue
        if node.op == "Cast":
            x = node.inputs[0]
            is_wide = x in wide or (x.dtype.is_integer and not fits(x, DType.FLOAT16))
        elif _is_unbounded(node):
            is_wide = node.op == "Mul"  # A quotient of two tensors mostly normalizes one.
        else:
            small = [x for x in _floats(node) if x.tensor and not x.tensor.is_large]
            is_wide = node.op in _GROWING or not wide.isdisjoint(node.inputs)
            is_wide |= node.op != "Clip" and any(_peak(x) > DType.FLOAT16.highest for x in small)
        if is_wide:
            wide.update(y for y in node.outputs if y.dtype.is_float)
    return wide


def _feeding_exact_ops(nodes: Sequence[Node]) -> set[Node]:
    """Fourier transforms, and what gives angles or coordinates, back to the nearest layer."""
    needed: set[Value] = set()
    exact: set[Node] = set()
    for node in reversed(nodes):
        if not needed.isdisjoint(node.outputs) or _SPECTRAL.search(node.origin.op):
            exact.add(node)
        truncates = node.op == "Cast" and node.output.dtype.is_integer
        if truncates or node.op in _NEEDING_DIGITS or (node in exact and node.op not in _LAYERS):
            needed.update(_floats(node))
    return exact
