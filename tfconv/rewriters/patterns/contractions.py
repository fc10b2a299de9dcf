"""Tell the Einsums that are plain products from those that need ONNX's Einsum."""

from __future__ import annotations

import re

from tfconv.ir import Node
from tfconv.ir.rewrite import EDITED, Attr, P, Replacement, Rules
from tfconv.rewriters.stage import SourceBuilder

RULES = Rules()


@RULES.matching(P.Einsum(..., equation=Attr("equation", "")))
def contraction(b: SourceBuilder, node: Node, equation: str) -> Replacement:
    """An Einsum that takes no diagonal is a Contraction, which converts at any opset."""
    if any(len(set(term)) < len(term) for term in re.split(",|->", equation.replace("...", ""))):
        return None
    node.op = "Contraction"
    return EDITED
