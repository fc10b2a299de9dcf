"""Tell the Einsums that are plain products from those that need ONNX's Einsum."""

from __future__ import annotations

import re

from tfconv.ir import Graph


def name_contractions(graph: Graph) -> None:
    """Rename each Einsum that takes no diagonal to Contraction, which converts at any opset."""
    for node in graph.walk():
        if node.op == "Einsum":
            terms = re.split(",|->", node.attrs.get("equation", "").replace("...", ""))
            if all(len(set(term)) == len(term) for term in terms):
                node.op = "Contraction"
