"""Operands and small TFLite models that several tests share."""

import numpy as np

from tests.support import fed, floats, ints, weights
from tests.tflite.models import Body, Model, Scaled, call, slot, variable

INT8 = Scaled("int8", 0.02, -11)
UINT8 = Scaled("uint8", 0.025, 117)
TANH = {"fused_activation_function": "TANH"}


def levels(kind, *shape):
    """An input that covers a quantized type."""
    limits = np.iinfo(kind.dtype)
    return slot(ints(*shape, low=limits.min, high=limits.max), kind)


def stored(kind, *shape, reach=127):
    """A quantized constant."""
    return slot(ints(*shape, low=kind.zero - reach, high=kind.zero + reach).array, kind)


def filters(data, *shape, axis=0):
    """int8 weights with a scale for each output, and their bias, for data of this type."""
    scales = np.linspace(0.001, 0.004, shape[axis])
    bias = Scaled("int64" if data.dtype == "int16" else "int32", data.scale * scales)
    return stored(Scaled("int8", scales, axis=axis), *shape), stored(bias, shape[axis], reach=5000)


def window(padding, stride=1, **more):
    height, width = stride if isinstance(stride, tuple) else (stride, stride)
    return {"padding": padding, "stride_h": height, "stride_w": width, **more}


def rnn_cell(batch, width, units):
    return [weights(units, width), weights(units, units), weights(units), variable(batch, units)]


def lstm_weights(width, units, *, coupled=False, peepholes=False, projected=0):
    """Operands 1 to 17. A coupled LSTM has no input gate."""

    def each_gate(count, *shape):
        return [None if coupled else weights(*shape), *(weights(*shape) for _ in range(count - 1))]

    return [
        *each_gate(4, units, width),
        *each_gate(4, units, projected or units),
        *(each_gate(3, units) if peepholes else [None] * 3),
        *each_gate(4, units),
        *([weights(projected, units), weights(projected)] if projected else [None] * 2),
    ]


def lstm(op, x, *, batch=2, normalized=False, options=TANH, **form):
    states = [variable(batch, form.get("projected") or 5), variable(batch, 5)]
    norms = [weights(5) if normalized else None for _ in range(4)]
    norms[0] = None if form.get("coupled") else norms[0]
    return call(op, x, *lstm_weights(x.array.shape[-1], 5, **form), *states, *norms, **options)


def integer_lstm(steps, cell_scale=2**-14):
    """As the converter quantizes a Keras LSTM."""
    hidden, weight = Scaled("int8", 2 / 255, -1), Scaled("int8", 0.004)
    made = call(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        levels(INT8, 2, steps, 4),
        *(stored(weight, 5, width) for width in (4, 5) for _ in range(4)),
        *[None] * 3,
        *(stored(Scaled("int32", INT8.scale * weight.scale), 5, reach=9000) for _ in range(4)),
        *[None] * 2,
        variable(2, 5, kind=hidden),
        variable(2, 5, kind=Scaled("int16", cell_scale)),
        *[None] * 4,
        out=hidden,
        cell_clip=10.0,
        **TANH,
    )
    made.intermediates = [*(variable(0) for _ in range(4)), variable(0, kind=hidden)]
    return made


def svdf():
    operands = floats(2, 4), weights(6, 4), weights(6, 3), weights(3), variable(2, 18)
    return call("SVDF", *operands, rank=2, fused_activation_function="RELU")


def handle(name="total"):
    return call("VAR_HANDLE", out="resource", shared_name=name, container="")


def assign(value):
    return call("ASSIGN_VARIABLE", handle(), value, out=[])


def read():
    return call("READ_VARIABLE", handle(), out="float32")


def first_value(*effects):
    return call("CALL_ONCE", out=[], init_subgraph_index=Body([], effects=list(effects)))


def accumulator(start):
    """Each call adds its input to a resource variable, and returns the sum."""
    effects = [first_value(assign(start)), assign(call("ADD", read(), floats(3)))]
    return Model(call("NEG", read()), effects=effects)


def choice(condition):
    x, y = slot(floats(2, 3)), slot(floats(2, 3))
    branches = {
        "then_subgraph_index": Body([call("EXP", x)], [x]),
        "else_subgraph_index": Body([call("MUL", y, weights(3))], [y]),
    }
    return call("IF", fed([condition]), floats(2, 3), out="float32", **branches)


def countdown(start, effects=()):
    carried = count, total = [slot(fed(0)), slot(floats(2, 3))]
    steps = [call("SUB", count, 1), call("TANH", call("ADD", total, weights(3)))]
    return call(
        "WHILE",
        fed(start),
        floats(2, 3),
        out=["int32", "float32"],
        cond_subgraph_index=Body([call("GREATER", count, 0, out="bool")], carried),
        body_subgraph_index=Body(steps, carried, list(effects)),
    )


def detection(**changes):
    """Scores come in sixteenths, so boxes tie and some equal the threshold.

    One box's classes never tie: LiteRT orders those with an unstable sort.
    """
    options = {
        **{"max_detections": 5, "max_classes_per_detection": 1, "num_classes": 3},
        **{"nms_score_threshold": 0.25, "nms_iou_threshold": 0.5},
        **{"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0},
    }
    scores = fed(ints(1, 30, 4, low=1, high=5).array.cumsum(-1) * 5 % 17 / 16, np.float32)
    operands = floats(1, 30, 4), scores, weights(30, 4, low=0.2, high=0.8)
    return call("TFLite_Detection_PostProcess", *operands, out=["float32"] * 4, **options | changes)


def quantized_network():
    """A residual block and a classifier, all in int8."""
    inner, relu6 = Scaled("int8", 0.03, 7), Scaled("int8", 6 / 255, -128)
    fused = {"fused_activation_function": "RELU6"}
    x = levels(INT8, 1, 12, 12, 3)
    x = call("CONV_2D", x, *filters(INT8, 32, 3, 3, 3), out=relu6, **window("SAME", 2, **fused))
    y = call("PAD", x, [[0, 0], [1, 1], [1, 1], [0, 0]])
    depthwise = window("VALID", depth_multiplier=1, fused_activation_function="RELU")
    y = call("DEPTHWISE_CONV_2D", y, *filters(relu6, 1, 3, 3, 32, axis=3), out=inner, **depthwise)
    y = call("CONV_2D", y, *filters(inner, 32, 1, 1, 32), out=inner, **window("SAME"))
    x = call("ADD", x, y, out=Scaled("int8", 0.06, -50))
    wide = Scaled("int8", 0.2, 3)
    x = call("CONV_2D", x, *filters(x.results[0].kind, 128, 3, 3, 32), out=wide, **window("VALID"))
    pooled = call("AVERAGE_POOL_2D", x, **window("VALID", filter_height=4, filter_width=4))
    logits = Scaled("int8", 0.5)
    return Model(x, call("FULLY_CONNECTED", pooled, *filters(wide, 10, 128), out=logits))
