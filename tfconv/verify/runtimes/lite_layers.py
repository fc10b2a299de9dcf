"""The 8-bit tensors of a TFLite subgraph, and how each is made from the ones before it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfconv.readers.tflite.flatbuffer import Table
from tfconv.readers.tflite.op_kinds import MOVERS
from tfconv.readers.tflite.quantization import Quantization

_ROUNDING_ONCE = frozenset(
    """ABS ADD AVERAGE_POOL_2D BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED LEAKY_RELU
    LOGISTIC MAXIMUM MAX_POOL_2D MEAN MINIMUM MUL PRELU QUANTIZE REDUCE_MAX REDUCE_MIN RELU RELU6
    RELU_N1_TO_1 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SOFTMAX SUB TANH TRANSPOSE_CONV""".split()
)
"""Their 8-bit kernels are within a step of the exact result. A recurrent one is not."""


class Layer(NamedTuple):
    """What makes one 8-bit tensor."""

    quantization: Quantization
    op: str
    """Empty for an input of the model."""
    operands: tuple[str, ...]
    """Those that are 8-bit tensors and no constants."""
    roundings: int | None
    """How often it rounds, given those operands and the inputs. None if that is not known."""
    time_axis: int | None = None
    """For a recurrent layer, whose errors pile up from its second step on."""


def find_layers(
    graph: Table,
    operators: Sequence[tuple[str, Table]],
    quantizations: Mapping[str, Quantization | None],
) -> dict[str, Layer]:
    """By the name of the tensor that each makes, in the order in which they run."""
    tensors = list(quantizations.items())
    eight_bits = {
        index: quantization
        for index, (_, quantization) in enumerate(tensors)
        if quantization and quantization.is_per_tensor and quantization.dtype.bits == 8
    }
    varying = set(graph["inputs"])
    layers = {tensors[i][0]: Layer(eight_bits[i], "", (), 0) for i in varying if i in eight_bits}
    for op, operator in operators:
        used = [index for index in operator["inputs"] if index in varying]
        varying.update(operator["outputs"])
        operands = tuple(tensors[index][0] for index in used if index in eight_bits)
        is_plain = all(index in eight_bits or index in graph["inputs"] for index in used)
        for index in operator["outputs"]:
            if used and index in eight_bits and index not in graph["inputs"]:
                is_moved = op in MOVERS and all(
                    eight_bits.get(x, eight_bits[index]) == eight_bits[index] for x in used
                )
                rounds_once = is_plain and (op in _ROUNDING_ONCE or op in MOVERS)
                roundings = 0 if is_moved and operands else 1 if rounds_once else None
                layer = Layer(eight_bits[index], op, operands, roundings, _time_axis(op, operator))
                layers[tensors[index][0]] = layer
    return layers


def _time_axis(op: str, operator: Table) -> int | None:
    if op != "UNIDIRECTIONAL_SEQUENCE_LSTM":
        return None
    return 0 if (operator["builtin_options"] or {}).get("time_major") else 1
