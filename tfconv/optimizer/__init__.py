"""Make an ONNX graph smaller and faster without changing what it computes."""

from __future__ import annotations

from collections.abc import Callable

from tfconv.ir import Context, Graph
from tfconv.ir.rewrite import Rules
from tfconv.optimizer.fusions import (
    activations,
    attention,
    dense,
    images,
    integer_kernels,
    normalization,
)
from tfconv.optimizer.fusions.affine import absorb_scales_and_offsets
from tfconv.optimizer.layout import choose_layouts
from tfconv.optimizer.recurrent import fuse_recurrent
from tfconv.optimizer.simplify import identities, reshapes, transposes, upsampling
from tfconv.optimizer.simplify.control import trim_control_flow
from tfconv.optimizer.simplify.sizes import rebuild_sizes

_GLUE = Rules(identities.RULES, upsampling.RULES, dense.TENSORDOTS, reshapes.RULES)

PASSES: dict[str, Callable[[Graph, Context], object]] = {
    # First, since it reads loops as the handlers made them.
    "fuse recurrent cells": fuse_recurrent,
    "trim control flow": trim_control_flow,
    # Early, since a Shape counts as a user, and only a value with one user can be absorbed.
    "rebuild sizes": rebuild_sizes,
    "remove glue": _GLUE.apply,
    # Before the layout changes their axes, and before a layer absorbs their constants.
    "recognize functions": Rules(activations.RULES, normalization.RULES).apply,
    "absorb scales and offsets": absorb_scales_and_offsets,
    "choose layouts": choose_layouts,
    "rebuild transposed sizes": rebuild_sizes,
    "fuse layers": Rules(dense.RULES, images.RULES, transposes.RULES, _GLUE).apply,
    "fuse attention": attention.RULES.apply,
    "use integer kernels": integer_kernels.RULES.apply,
}


def optimize(graph: Graph, context: Context) -> None:
    """Run the passes in order, in place, on a pruned graph in opset-18 ops."""
    for run in PASSES.values():
        run(graph, context)
