"""Rebuild a node so that it works on its inputs in another order of axes."""

from __future__ import annotations

from typing import Any

from tfconv.ir import Builder, Node, Value
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.ops.operands import constant_ints, length_of
from tfconv.ir.schemas import ByOp
from tfconv.optimizer.layout.orders import Order, composed, quantization_attrs, transposed, without

SOFTMAXES = ("Hardmax", "LogSoftmax", "Softmax")
_JOINING = frozenset({*ops_with(Trait.BROADCASTING), "Concat"})
_AXES_POSITION = {"CumSum": 1, "Pad": 3, "Slice": 3, "Squeeze": 1} | dict.fromkeys(
    ops_with(Trait.REDUCES), 1
)

_rebuild = ByOp()
"""`(b, order, *parameters, **attrs)` gives the new parameters and attributes."""


def data_inputs(node: Node) -> list[Value]:
    """The inputs that have the node's layout. The others are parameters."""
    return node.inputs if node.op in _JOINING else node.inputs[:1]


def working_rank(node: Node) -> int:
    """The length of the orders that `node` can move to: 0 if it cannot move."""
    if node.op not in _rebuild or node.output.shape is None:
        return 0
    rank = (node.output if node.op in _JOINING else node.inputs[0]).rank or 0
    if rank < 2 or any(x.shape is None for x in data_inputs(node)):
        return 0
    axes = node.input_at(_AXES_POSITION.get(node.op, len(node.inputs)))
    if axes is not None and not axes.is_constant:
        return 0
    if node.op == "Squeeze" and axes is None:
        return 0
    if node.op == "Resize" and node.attrs.get("mode", "nearest") != "nearest":
        return 0  # Runtimes interpolate only along the last axes.
    if node.op == "Slice" and length_of(node.inputs[1]) is None:
        return 0
    return 0 if node.op == "Gather" and node.inputs[1].rank not in (0, 1) else rank


def accepts(b: Builder, node: Node, order: Order) -> bool:
    """Whether runtimes support `node` in `order` as well as in its own."""
    if node.op in SOFTMAXES:
        return b.target.opset >= 13 or order[-1] == node.attrs["axis"]
    if node.op == "Resize":
        before, after = node.inputs[0].shape or (), node.output.shape or ()
        return all(before[axis] == after[axis] for axis in order[:2])
    return True


def output_order(node: Node, order: Order) -> Order:
    """The order that the outputs are in, once the node has moved to `order`."""
    if node.output.rank == len(order):
        return order
    if "axis" in node.attrs:
        return without(order, [node.attrs["axis"]])
    return without(order, constant_ints(node.input_at(1)) or order)


def operand_in(b: Builder, x: Value, order: Order) -> Value:
    """A data input in `order`, with the leading axes that broadcasting implies."""
    if x.rank != len(order) and all(dim == 1 for dim in x.shape or ()):
        return x
    if missing := len(order) - (x.rank or 0):
        x = b.Unsqueeze(x, range(missing))
    return transposed(b, x, order)


def moved(b: Builder, node: Node, data: list[Value], order: Order) -> list[Value]:
    """The outputs, in `output_order`, of a node like `node` on `data`, which is in `order`."""
    parameters, attrs = _rebuild[node.op](b, order, *node.inputs[len(data) :], **node.attrs)
    results = b.emit(node.op, [*data, *parameters], attrs, len(node.outputs))
    for old, new in zip(node.outputs, results, strict=True):
        if b.made and new.producer is b.made[-1]:  # Keep the symbols that other values share.
            b.refine(new, composed(old.shape, output_order(node, order)))  # type: ignore[arg-type]
    return results


def _renumbered(axes: Value | None, order: Order) -> Any:
    listed = constant_ints(axes)
    return [order.index(axis % len(order)) for axis in listed] if listed else axes


@_rebuild(*ops_with(Trait.ELEMENTWISE))
def _elementwise(b: Builder, order: Order, *parameters: Value, **attrs: Any) -> Any:
    return parameters, attrs


@_rebuild("ArgMax", "ArgMin", "Concat", "Gather", "Split", *SOFTMAXES)
def _along_axis(b: Builder, order: Order, *parameters: Value, axis: int, **attrs: Any) -> Any:
    return parameters, {**attrs, "axis": order.index(axis % len(order))}


@_rebuild("DequantizeLinear", "QuantizeLinear")
def _quantization(b: Builder, order: Order, scale: Value, *zero: Value, **attrs: Any) -> Any:
    return [scale, *zero], quantization_attrs(scale, attrs, order)


@_rebuild("Squeeze", *ops_with(Trait.REDUCES))
def _over_axes(b: Builder, order: Order, axes: Value | None = None, **attrs: Any) -> Any:
    return [_renumbered(axes, order)], attrs


@_rebuild("CumSum")
def _cum_sum(b: Builder, order: Order, axis: Value, **attrs: Any) -> Any:
    return [b.const(order.index(axis.scalar % len(order)))], attrs


@_rebuild("Slice")
def _slice(
    b: Builder,
    order: Order,
    starts: Value,
    ends: Value,
    axes: Value | None = None,
    steps: Value | None = None,
) -> Any:
    axes = axes or b.const(range(length_of(starts) or 0))
    return [starts, ends, _renumbered(axes, order), steps], {}


@_rebuild("Pad")
def _pad(
    b: Builder,
    order: Order,
    pads: Value,
    fill: Value | None = None,
    axes: Value | None = None,
    **attrs: Any,
) -> Any:
    if axes is not None:
        return [pads, fill, _renumbered(axes, order)], attrs
    return [b.Gather(pads, [*order, *(len(order) + axis for axis in order)]), fill], attrs


@_rebuild("Tile")
def _tile(b: Builder, order: Order, repeats: Value) -> Any:
    return [b.Gather(repeats, order)], {}


@_rebuild("Resize")
def _resize(b: Builder, order: Order, *parameters: Value | None, **attrs: Any) -> Any:
    if "axes" in attrs:
        return parameters, {**attrs, "axes": _renumbered(b.const(attrs["axes"]), order)}
    twice = [*order, *(len(order) + axis for axis in order)]
    return [
        vector if vector is None or vector.shape == (0,) else b.Gather(vector, indices)
        for vector, indices in zip(parameters, [twice, order, order], strict=False)
    ], attrs
