"""Where LiteRT's kernels differ from the TensorFlow ops that they are named after."""

import numpy as np
import pytest

import tfconv
from tests.support import fed, floats, ints, run_onnx, weights
from tests.tflite.models import Case, Model, Scaled, call, convert, slot
from tests.tflite.parts import INT8, filters, levels, window

FINE, COARSE = Scaled("int8", 0.1, 3), Scaled("int8", 0.3, -5)
RESULT = Scaled("int8", 0.2, 10)
REALS = fed([-3, -0.2, 0.14, 0.5, 3, 1], np.float32)
MASK = fed([True, False, True, False, False, True])


def through(kind):
    return call("DEQUANTIZE", call("QUANTIZE", REALS, out=kind), out="float32")


def packed(kind):
    nibbles = slot(np.uint8([0x8F, 0x70, 0x19]), shape=[6])
    nibbles.kind = kind
    return call("ADD", REALS, call("DEQUANTIZE", nibbles, out="float32"))


def quantized_convolution():
    kernel, bias = filters(INT8, 3, 1, 1, 2)
    bias.array = bias.array.reshape(1, 1, 1, 3)
    bias.kind = Scaled("int32", bias.kind.scale, axis=3)
    return call("CONV_2D", levels(INT8, 1, 2, 2, 2), kernel, bias, **window("SAME"))


CALLS = {
    "int4 saturates": through(Scaled("int4", 0.1, 2)),
    "uint4 saturates": through(Scaled("uint4", 0.1, 3)),
    "int4 constant": packed(Scaled("int4", 0.5, 1)),
    "uint4 constant": packed(Scaled("uint4", 0.5, 1)),
    "cast to int4": call("CAST", call("CAST", call("MUL", REALS, 9.0), out="int4"), out="float32"),
    "mean of an axis twice": call("MEAN", ints(2, 3, 4, high=99), [1, -2], keep_dims=False),
    "mean of a fed axis twice": call("MEAN", ints(2, 3, 4, high=99), fed([1, -2]), keep_dims=True),
    "sum of an axis twice": call("SUM", floats(2, 3), [1, 1], keep_dims=False),
    "scalar gelu": call("GELU", floats(), approximate=True),
    "masked and dropped axis": call(
        "STRIDED_SLICE", floats(3, 4), [2, 1], [3, 3], [1, 1], begin_mask=1, shrink_axis_mask=1
    ),
    "int64 shape": call("RESHAPE", floats(3, 4), np.int64([2, 6]), new_shape=[6, 2]),
    "one-hot without options": call("ONE_HOT", fed([0, 2]), 3, 1.0, 0.0, out="float32"),
    "convolution's bias": call(
        "CONV_2D", floats(1, 2, 2, 2), weights(3, 1, 1, 2), weights(1, 1, 1, 3), **window("SAME")
    ),
    "dense bias": call(
        "FULLY_CONNECTED", floats(3, 2), weights(3, 2), weights(3, 1), keep_num_dims=False
    ),
    "transposed convolution's bias": call(
        "TRANSPOSE_CONV",
        *([1, 2, 2, 2], weights(2, 1, 1, 2), floats(1, 2, 2, 2), weights(2, 1, 1, 1)),
        out="float32",
        **window("SAME"),
    ),
    **{
        op: call(op, *before, levels(FINE, 6), levels(COARSE, 6), out=RESULT)
        for op, *before in (["MAXIMUM"], ["MINIMUM"], ["SELECT", MASK], ["SELECT_V2", MASK])
    },
    "top k": call("TOPK_V2", levels(FINE, 6), 2, out=[RESULT, "int32"]),
    "update": call("DYNAMIC_UPDATE_SLICE", levels(FINE, 6), levels(COARSE, 2), [1], out=RESULT),
    "scatter": call("SCATTER_ND", [[0], [3]], levels(FINE, 2), [5], out=FINE),
    "diagonal": call("MATRIX_DIAG", levels(FINE, 3)),
    "negation": call("NEG", levels(FINE, 6)),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_result_is_literts(name):
    Case("", Model(CALLS[name])).check()


def test_a_quantized_bias_of_rank_four():
    Case("", Model(quantized_convolution()), steps=1).check()


def test_an_input_without_a_rank_takes_the_shape_that_it_is_given():
    x = slot(floats(), hasRank=False)
    model = Model(call("ADD", x, slot(1.0, hasRank=True)))
    (name,) = model.feed
    with pytest.raises(tfconv.UnsupportedModelError, match="unknown rank"):
        convert(model)
    (y,) = run_onnx(convert(model, inputs={name: [-1]}), {name: np.float32([1, 2])}).values()
    assert y.tolist() == [2, 3]
