"""Make an ONNX graph smaller and faster without changing what it computes."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module

from tfconv.ir import Context, Graph
from tfconv.ir.dialects import STABLEHLO
from tfconv.ir.rewrite import OnnxStage, Pass, Rules
from tfconv.optimizer.fusions import activations, affine, dense, downsampling, images, normalization
from tfconv.optimizer.layout import choose_layouts, transposes
from tfconv.optimizer.simplify import casts, identities, reshapes, upsampling
from tfconv.optimizer.simplify.sizes import rebuild_sizes

_GLUE = Rules(identities.RULES, casts.RULES, upsampling.RULES, dense.TENSORDOTS, reshapes.RULES)
_ATTENTION = f"{__name__}.fusions.attention"


def _raise_lowered_forms(stage: OnnxStage) -> bool:
    is_lowered = STABLEHLO in stage.context.dialects
    return is_lowered and import_module(f"{__name__}.raising").run(stage)


KEEP_QUANTIZED = Pass(
    "keep weights quantized",
    f"{__name__}.precision.quantized:keep_weights_quantized",
    needs=["Gather", "MatMul"],
)

PASSES = [
    Pass("raise lowered forms", _raise_lowered_forms),
    # Early, since it reads loops as the handlers made them.
    Pass("fuse recurrent cells", f"{__name__}.recurrent:fuse_recurrent", needs=["Loop"]),
    Pass("trim control flow", f"{__name__}.simplify.control:RULES.sweep_backward", ["If", "Loop"]),
    KEEP_QUANTIZED,  # Before the Casts from 8 bits are merged, and the scales absorbed.
    # Early, since a Shape counts as a user, and only a value with one user can be absorbed.
    Pass("rebuild sizes", rebuild_sizes, needs=["Shape", "Size"]),
    # Before its Reshapes merge with their neighbors.
    Pass("find tensordots", dense.TENSORDOTS.sweep, needs=["MatMul"]),
    Pass("remove glue", _GLUE.apply),
    # Before the layout changes their axes, and before a layer absorbs their constants.
    Pass("recognize functions", Rules(activations.RULES, normalization.RULES).apply),
    Pass("fuse rotary embeddings", f"{__name__}.fusions.rotary:fuse_rotary", needs=["Concat"]),
    # Before a layer absorbs the scale.
    Pass("fuse attention", f"{_ATTENTION}:fuse_attention", needs=["Softmax"]),
    Pass("absorb scales and offsets", affine.RULES.sweep),
    Pass("choose layouts", choose_layouts),
    Pass("rebuild transposed sizes", rebuild_sizes, needs=["Shape", "Size"]),
    Pass("fuse layers", Rules(dense.RULES, images.RULES, transposes.RULES, _GLUE).apply),
    Pass("downsample earlier", downsampling.RULES.sweep, needs=["Conv"]),
    Pass(
        "keep residuals apart", f"{__name__}.fusions.residuals:RULES.sweep", ["LayerNormalization"]
    ),
    # Late, since removing glue would undo it.
    Pass("spell out padding masks", f"{_ATTENTION}.padding:RULES.sweep", needs=["Softmax"]),
    Pass(
        "use integer kernels", f"{__name__}.fusions.integer_kernels:RULES.apply", ["QuantizeLinear"]
    ),
    # Last, since these leave nodes on constants, which the other passes would fold again.
    Pass(
        "store weights once", f"{__name__}.precision.sharing:store_weights_once", ["Gemm", "MatMul"]
    ),
    Pass(
        "decode weights at load", f"{__name__}.precision.decoding:RULES.sweep", ["DequantizeLinear"]
    ),
]


def optimize(graph: Graph, context: Context, passes: Iterable[Pass] = PASSES) -> None:
    """Run the passes in order, in place, on a pruned graph in opset-18 ops."""
    OnnxStage("optimizer", graph, context).run(passes)
