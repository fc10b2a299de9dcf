"""Version adapters, which turn one opset-18 node into one node of another opset."""

from __future__ import annotations

from tfconv.ir import Node
from tfconv.ir.schemas import CANONICAL_OPSET, canonical_schema, is_custom, schema_at
from tfconv.legalizer.registry import ADAPTERS
from tfconv.legalizer.versions import before_7, before_11, runtime, since_11
from tfconv.target.form import Form
from tfconv.target.restrictions import attribute_defaults

__all__ = ["adapt_to_opset", "before_7", "before_11", "runtime", "since_11"]


def adapt_to_opset(node: Node, opset: int) -> Form:
    """`node` as `opset` defines its op. Raises Unsupported if that version cannot express it."""
    form = Form(node.op, list(node.inputs), dict(node.attrs), node.outputs)
    if is_custom(node.op):
        return form
    for opsets, adapt in ADAPTERS.get(node.op, ()):
        if opset in opsets:
            adapt(form)
    if form.attrs and opset < CANONICAL_OPSET and (schema := schema_at(form.op, opset)):
        for name in form.attrs.keys() - schema.attribute_kinds.keys():
            if form.attrs[name] == attribute_defaults(canonical_schema(node.op)).get(name):
                del form.attrs[name]
    return form
