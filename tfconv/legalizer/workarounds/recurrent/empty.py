"""Keep empty inputs from onnxruntime's LSTM and GRU kernels, which abort the process on them.

An empty batch is padded with one item, which is sliced off the results. A GRU survives having no
steps only if it has `sequence_lens`.
"""

from __future__ import annotations

from tfconv.ir import Builder, Dim, DType, Graph, Node, Value
from tfconv.ir.idioms import cast, pad_axis, shape_of, slice_axis
from tfconv.legalizer.workarounds.recurrent.layer import Layer


class EmptyGuard:
    def __init__(self) -> None:
        self._sizes: dict[tuple[Graph, Dim], Value] = {}
        self._padded: dict[Value, Value] = {}  # Each guarded layer's Y, before it was sliced.

    def apply(self, b: Builder, node: Node) -> list[Value] | None:
        layer, x = Layer(node), node.inputs[0]
        steps, items, _ = shape_of(x)
        needs_lengths = node.op == "GRU" and not layer.lengths and not b.shapes.proves(steps >= 1)
        needs_padding = node.op != "RNN" and not b.shapes.proves(items >= 1)
        if not (needs_lengths or needs_padding):
            return None
        batch = self._size(b, x, 1)
        if needs_padding:
            self._pad_inputs(b, layer, b.Sub(1, b.Min(batch, 1)))
        if needs_lengths:
            layer.lengths = b.Expand(cast(b, self._size(b, x, 0), DType.INT32), b.Max(batch, 1))
        results = layer.emit(b)
        if needs_padding:
            y, *finals = results
            results = [slice_axis(b, y, 2, 0, batch)]
            results += [slice_axis(b, final, 1, 0, batch) for final in finals]
            self._padded[results[0]] = y
        return layer.with_known_shapes(b, results)

    def _size(self, b: Builder, x: Value, axis: int) -> Value:
        """The size of an axis as a vector of one, read once for all layers that share it."""
        key = b.graph, shape_of(x)[axis]
        if key not in self._sizes:
            self._sizes[key] = b.Gather(b.Shape(x), [axis])
        return self._sizes[key]

    def _pad_inputs(self, b: Builder, layer: Layer, extra: Value) -> None:
        layer.x = self._already_padded(b, layer.x) or _pad_batch(b, layer.x, extra)
        layer.initial_states = [
            each and _pad_batch(b, each, extra) for each in layer.initial_states
        ]
        layer.lengths = layer.lengths and pad_axis(b, layer.lengths, 0, 0, extra)

    def _already_padded(self, b: Builder, x: Value) -> Value | None:
        """`x` with the padding that it had in the layer below, if it comes straight from there."""
        node = x.producer
        if node is None or node.graph is not b.graph or not _keeps_the_batch(x):
            return self._padded.get(x)
        source = self._already_padded(b, node.inputs[0])
        return source and b.apply(node.op, source, *node.inputs[1:], **node.attrs)


def _keeps_the_batch(x: Value) -> bool:
    """Whether `x` is a Y without its axis of directions, or a sequence with more features."""
    node = x.producer
    if node is None or len(node.inputs) < 2 or x.rank != 3:
        return False
    argument = node.inputs[1].array if node.op in ("Pad", "Squeeze") else None
    if argument is None:
        return False
    return bool(argument.tolist() == ([1] if node.op == "Squeeze" else [0, 0, 0, 0, 0, 1]))


def _pad_batch(b: Builder, x: Value, extra: Value) -> Value:
    padded = pad_axis(b, x, 1, 0, extra)
    return b.refine(padded, (shape_of(x)[0], None, shape_of(x)[2]))
