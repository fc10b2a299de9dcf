"""TFLite's quantized kernels, compared with LiteRT. A result may be rounded the other way."""

import numpy as np

from tests.support import fed, floats, ints, weights
from tests.tflite.models import Scaled, call, case, slot, variable
from tests.tflite.parts import INT8, UINT8, filters, levels, stored, window

INT16 = Scaled("int16", 0.0002)
WEIGHT = Scaled("int8", 0.004)
OUT = Scaled("int8", 0.04, 9)


def rounded(op, *operands, opset=10, steps=1, **options):
    return case(op, *operands, **options).but(opset=opset, steps=steps)


def hybrid(op, *operands, **options):
    """LiteRT rounds the float data to 8 bits on the way in, and ONNX does not."""
    return case(op, *operands, **options).but(opset=10, tolerance=0.02)


def packed_nibbles():
    pairs = ints(10, low=0, high=255, dtype=np.uint8).array
    return slot(pairs, Scaled("uint8", 0.05), type=17, shape=[4, 5])


CASES = [
    rounded("QUANTIZE", floats(3, 8), out=INT8, opset=None),
    rounded("QUANTIZE", levels(UINT8, 3, 8), out=INT8),
    rounded("QUANTIZE", floats(3, 8), out=INT16, opset=11),
    *(case("DEQUANTIZE", levels(kind, 3, 8), out="float32") for kind in (INT8, UINT8, INT16)),
    case("DEQUANTIZE", levels(Scaled("int8", [0.1, 0.2, 0.3], axis=1), 2, 3), out="float32"),
    rounded(
        "ADD",
        levels(INT8, 4, 8),
        stored(OUT, 8, reach=99),
        out=OUT,
        fused_activation_function="RELU_N1_TO_1",
    ),
    rounded("MUL", levels(UINT8, 4, 8), levels(UINT8, 8), out=Scaled("uint8", 0.06, 130)),
    rounded(
        "CONV_2D",
        levels(INT8, 1, 6, 5, 3),
        *filters(INT8, 4, 3, 3, 3),
        out=OUT,
        **window("SAME", 2),
    ),
    rounded(
        "CONV_2D",
        levels(INT16, 1, 6, 5, 3),
        *filters(INT16, 4, 3, 3, 3),
        out=Scaled("int16", 0.001),
        **window("SAME"),
        opset=11,
    ),
    rounded(
        "DEPTHWISE_CONV_2D",
        levels(INT8, 1, 6, 5, 2),
        *filters(INT8, 1, 3, 3, 4, axis=3),
        out=OUT,
        **window("SAME"),
    ),
    rounded(
        "TRANSPOSE_CONV",
        [1, 6, 6, 4],
        *filters(INT8, 4, 2, 2, 3)[:1],
        levels(INT8, 1, 3, 3, 3),
        out=OUT,
        **window("SAME", 2),
    ),
    rounded(
        "FULLY_CONNECTED", levels(INT8, 2, 3, 8), *filters(INT8, 5, 8), out=OUT, keep_num_dims=True
    ),
    rounded("BATCH_MATMUL", levels(INT8, 2, 3, 4), stored(WEIGHT, 5, 4), out=OUT, adj_y=True),
    rounded(
        "MAX_POOL_2D",
        levels(INT8, 1, 6, 5, 2),
        **window("SAME", 2, filter_height=3, filter_width=3),
        steps=0,
    ),
    rounded("SOFTMAX", levels(UINT8, 3, 6), out=Scaled("uint8", 1 / 256), beta=1.0),
    rounded("MEAN", levels(INT8, 2, 4, 4, 3), [1, 2], out=OUT, keep_dims=False),
    rounded("ARG_MAX", levels(INT8, 3, 6), 1, out="int32", output_type=2, steps=0),
    # These take the integers as they come, even where the result has another scale.
    rounded("RESHAPE", levels(INT8, 2, 6), [3, 4], out=OUT, steps=0),
    rounded("RESIZE_BILINEAR", levels(INT8, 1, 2, 3, 2), [4, 6], out=OUT),
    rounded(
        "AVERAGE_POOL_2D",
        levels(INT8, 1, 4, 4, 2),
        out=OUT,
        **window("VALID", filter_height=3, filter_width=3),
    ),
    rounded("CAST", levels(UINT8, 3, 6), out="float32"),
    rounded("PAD", levels(INT8, 2, 3), [[1, 0], [0, 2]], steps=0),
    rounded(
        "CONCATENATION",
        levels(INT8, 2, 3),
        call("ADD", *[levels(INT8, 2, 3)] * 2),
        stored(INT8, 2, 1, reach=99),
        axis=1,
    ),
    rounded("CONCATENATION", levels(UINT8, 2, 3), levels(Scaled("uint8", 0.01, 9), 2, 3), axis=0),
    rounded("SPLIT", 1, call("ADD", *[levels(INT8, 2, 4)] * 2), out=[INT8] * 2, num_splits=2),
    case("DEQUANTIZE", call("GATHER", stored(WEIGHT, 6, 3), fed([5, 0]), axis=0), out="float32"),
    rounded(
        "SVDF",
        levels(INT8, 2, 4),
        stored(WEIGHT, 6, 4),
        stored(Scaled("int16", 0.0001), 6, 3, reach=9000),
        stored(Scaled("int32", 0.0001 * 0.001), 3, reach=10**6),
        variable(2, 18, kind=Scaled("int16", 0.001)),
        out=OUT,
        rank=2,
        fused_activation_function="RELU",
        opset=11,
    ),
    rounded("FULLY_CONNECTED", levels(INT8, 2, 5), packed_nibbles(), None, out=OUT),
    hybrid("FULLY_CONNECTED", floats(2, 16), stored(WEIGHT, 5, 16), weights(5)),
    hybrid("FULLY_CONNECTED", floats(2, 16), stored(Scaled("uint8", 0.004), 5, 16), weights(5)),
    hybrid(
        "CONV_2D", floats(1, 5, 5, 4), filters(INT8, 3, 3, 3, 4)[0], weights(3), **window("SAME")
    ),
    *(
        case("EMBEDDING_LOOKUP", fed([3, 0, 3]), table, out="float32").but(opset=10)
        for table in (stored(WEIGHT, 4, 6), filters(INT8, 4, 6)[0])
    ),
]
