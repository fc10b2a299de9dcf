"""Forms of ONNX ops, under an opset from which on the legalizer can write each."""

import numpy as np

from tests.legalizer.harness import SPECIAL, Nodes, bools, floats, ints, one, words
from tfconv.ir import Tensor
from tfconv.ir.idioms import END

f64, i64, u8, array = np.float64, np.int64, np.uint8, np.array
X, IMAGE, EMPTY = floats(2, 3, 4), floats(2, 4, 5, 6), floats(0, 3)
WIDE = array([-30, -2.5, -0.9, -1e-9, 0, 1e-12, 0.3, 1, 5.5, 700, np.inf, np.nan])
HUGE = array([2**63 - 1, -(2**63), 2**53 + 1, 2**53, -1, 0])
PAIRS = SPECIAL[:, None], SPECIAL


def resize(x, sizes, mode, transformation, **attrs):
    attrs |= {"mode": mode, "coordinate_transformation_mode": transformation}
    return one("Resize", x, None, None, sizes, **attrs)


def quantized(zero, scale=0.05, **attrs):
    def body(b, x):
        parameters = b.const(scale), b.const(zero)
        return b.DequantizeLinear(b.QuantizeLinear(x, *parameters, **attrs), *parameters, **attrs)

    return Nodes(body, X * 3)


ELEMENTWISE = [
    one("Add", X, floats(3, 1)),
    one("Sub", floats(4), X),
    one("Div", floats(2, 1, 4), floats(3, 1)),
    one("Div", 1, X),
    one("Mul", X, floats(2, 1, 4), dynamic=True),
    one("Add", floats(1, 3), floats(2, 3), dynamic=True),
    one("Less", floats(4), X),
    one("Max", *PAIRS),
    one("Max", SPECIAL, 0),
    one("Min", X, floats(4), floats(3, 1)),
    one("Min", WIDE, WIDE[::-1]),
    one("Max", ints(3, 4), ints(4)),
    one("Sum", X, floats(4), X),
    one("Mean", X, floats(4)),
    *(one(op, *PAIRS) for op in ("Equal", "GreaterOrEqual", "LessOrEqual")),
    one("GreaterOrEqual", ints(3, 4), ints(4)),
    one("Equal", ints(8, low=0, high=2, dtype=u8), 1),
    one("Equal", words("a", "", "b c"), ["b c"]),
    one("Xor", bools(8), bools(8)),
    *(one(op, SPECIAL) for op in "IsNaN IsInf Sign Round Reciprocal Erf HardSwish".split()),
    one("IsInf", SPECIAL, detect_positive=0),
    one("Round", array([-2.5, -1.5, -0.5, 0.5, 1.5, 0.49999997, 8388609], np.float32)),
    one("Where", bools(8, 1), *PAIRS[::-1]),
    one("Where", bools(2, 3), 1.5, np.nan),
    one("Where", bools(3), array([2**31 - 1, -(2**31), 4], np.int32), ints(2, 1)),
    one("Where", bools(6), bools(6), bools(6)),
    one("Clip", X, floats(), 2),
    one("Clip", ints(8), -2, 3),
    one("Relu", ints(8)),
    one("Add", array([127, -128], np.int8), array([1, -1], np.int8)),
    one("Add", array([2**31 - 1], np.int32), 1),
    one("Mul", ints(8, low=0, high=65535, dtype=np.uint16), 65531),
    one("Neg", ints(4, low=0, dtype=u8)),
    one("Abs", ints(8, dtype=np.int16)),
    one("Mod", ints(16, low=-99), array([7, -7] * 8, np.int32)),
    one("Mod", ints(16, low=-99), -7, fmod=1),
    one("Mod", floats(32, scale=1e6), floats(32), fmod=1),
    one("Mod", SPECIAL[:, None], array([0.3, -np.inf, 0], np.float32), fmod=1),
    *(one(op, X) for op in "Sinh Cosh Asinh Atan Mish Celu Selu Gelu".split()),
    one("Gelu", X, approximate="tanh"),
    one("Gelu", floats(8, dtype=np.float16)),
    one("PRelu", X, floats(3, 1)),
    one("ThresholdedRelu", X, alpha=0.5),
    one("Dropout", X),
    quantized(np.uint8(128)),
    quantized(np.uint8(3)),
    quantized(np.int8([0, -5, 9]), [0.1, 0.02, 0.3], axis=1),
]

LAYOUT = [
    one("Expand", floats(3, 1), [2, 1, 4]),
    one("Expand", floats(3, 1), array([2, 1, 4]), dynamic=["x0"]),
    one("Tile", X, [2, 1, 3], dynamic=True),
    one("Tile", X, array([2, 0, 3])),
    one("Tile", ints(2, 3), [70, 2], dynamic=True),
    one("ConstantOfShape", array([2, 3]), value=Tensor.of(np.float32([1.5]))),
    one("Reshape", bools(2, 3), [3, 2]),
    one("Reshape", HUGE, [1, 6, 1]),
    one("Reshape", floats(1, 1), []),
    one("Reshape", EMPTY, [3, 0], allowzero=1),
    one("Flatten", ints(2, 3, 2), axis=-1),
    one("Shape", X, start=1, dynamic=True),
    one("Split", X, [1, 3], axis=2, outputs=2),
    one("Split", ints(4, 2), num_outputs=2, outputs=2),
    one("Slice", X, [-1, 0], [-END, END], [2, 1], [-2, 2]),
    one("Slice", X, [1], [END], [1], dynamic=True),
    one("Slice", X, [-1], [-END], [2], [-1], dynamic=True),
    one("Slice", X, array([-9, 1]), array([END, -1]), [1, 2]),
    one("Slice", X, array([9, 2]), array([-END, 1]), [1, 2], array([-2, 1])),
    one("Split", X, array([3, 1]), axis=2, outputs=2),
    one("Pad", X, [1, 0, -1, 0, 2, 1], 1.5),
    one("Pad", X, [1, 2], None, [0], mode="edge"),
    one("Pad", X, [0, 2, 1, 1, 1, 3], mode="reflect"),
    one("Pad", X, array([1, 0, -1, 0, 2, 1]), floats()),
    one("Pad", X, array([0, 2, 1, 1, 1, 3]), mode="reflect"),
    one("Pad", ints(2, 3), [1, 0, 0, 2], 2**31 - 1),
    one("Pad", floats(3, dtype=f64), [1, 1], 0.1),
    one("Pad", bools(3), [1, 2]),
    one("Range", array(7, np.int32), array(-4, np.int32), array(-3, np.int32)),
    one("Range", 0, array(0, np.int32), 1),
    one("Range", array(3, np.int32), array(1, np.int32), 2),
    one("Range", np.asarray(np.float32(0.5)), 4, 0.75),
    one("Trilu", np.tile(SPECIAL[:4], (2, 3, 1)), -1),
    one("Trilu", X, array(1), upper=0, dynamic=True),
    one("EyeLike", floats(3, 4), k=1),
    one("DepthToSpace", floats(1, 8, 2, 3), blocksize=2, mode="CRD"),
    one("DepthToSpace", ints(1, 8, 2, 3), blocksize=2),
    one("SpaceToDepth", ints(1, 2, 4, 6), blocksize=2),
    one("Gather", X, [-1, 0], axis=1),
    one("GatherElements", X, ints(2, 2, 3, low=-3, high=2), axis=1),
    one("GatherND", X, ints(5, 2, low=-2, high=1, dtype=i64)),
    one("GatherND", X, ints(2, 5, 1, low=0, high=2, dtype=i64), batch_dims=1),
    one("OneHot", array([[0, -1, 7], [2, -9, 1]]), 4, [0.5, 2.0], axis=1),
    one("ReverseSequence", floats(4, 3, 2), array([4, 1, 3])),
    one("ScatterND", X, array([[1, 2], [0, -1]]), floats(2, 4)),
    one("ScatterND", X, array([[1], [-2]]), floats(2, 3, 4)),
    one("ScatterElements", floats(2, 3), array([[2], [0]]), floats(2, 1), axis=1),
]

REDUCING = [
    one("ReduceSum", X, [0, 2], keepdims=0),
    one("ReduceSum", ints(3, 4, dtype=np.int8), [1]),
    one("ReduceMean", X),
    one("ReduceMax", ints(3, 4, dtype=np.int16), [0]),
    one("ReduceSumSquare", X, [], noop_with_empty_axes=1),
    one("ReduceL2", X, [1]),
    one("ArgMax", ints(3, 6, low=0, high=1), axis=1, select_last_index=1),
    one("TopK", X, [2], axis=1, largest=0, outputs=2),
    one("TopK", X, array([3]), outputs=2),
    one("TopK", ints(2, 6), [3], outputs=2),
    one("CumSum", np.float32([1, 2, np.inf, 3, np.nan]), 0),
    one("CumSum", X, 1, exclusive=1, reverse=1),
    one("CumSum", X, 2, exclusive=1, dynamic=True),
    one("CumSum", ints(5), 0, reverse=1, dynamic=True),
    *(one(op, X, axis=1) for op in ("Softmax", "LogSoftmax", "Hardmax")),
    one("Gemm", floats(3, 2), floats(4, 3), transA=1, transB=1, alpha=0.5),
    one("Gemm", floats(2, 3), floats(3, 4), floats(2, 1), beta=2.0),
    one("Gemm", ints(2, 3), ints(3, 4), ints(4)),
    one("Einsum", X, floats(5, 4, 3), equation="bij,kji->kb"),
    one("Einsum", floats(2, 1, 3, 4), floats(1, 5, 4, 2), equation="...ij,...jk"),
    one("Einsum", X, floats(2, 4, 5), equation="bij,bjk->bik", dynamic=True),
    one("Einsum", floats(3, 2, 3), equation="iji->ji"),
    one("Einsum", floats(2, 3), floats(3, 4), floats(4), equation="ij,jk,k->"),
    one("LayerNormalization", X, floats(3, 4), floats(3, 4), axis=1),
    one("RMSNormalization", X, floats(4)),
    one("GroupNormalization", IMAGE, floats(4), floats(4), num_groups=2),
    one("InstanceNormalization", X, floats(3), floats(3)),
    one("BatchNormalization", X, floats(3), floats(3), floats(3), floats(3) + 4),
    one("BatchNormalization", IMAGE, floats(4), floats(4), floats(4), floats(4) + 4),
]

WINDOWS = [
    one("Conv", X, floats(2, 3, 2), floats(2), pads=[1, 0], strides=[2]),
    one("ConvTranspose", X, floats(3, 2, 3), strides=[2], pads=[1, 0], output_padding=[1]),
    one("MaxPool", X, kernel_shape=[2], pads=[1, 0]),
    one("MaxPool", IMAGE, kernel_shape=[2, 2], dilations=[2, 1], strides=[2, 3], ceil_mode=1),
    one("AveragePool", X, kernel_shape=[3], pads=[1, 1], count_include_pad=1),
    one("AveragePool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
    one("Conv", floats(1, 4, 5, 4, dtype=f64), floats(6, 2, 2, 3, dtype=f64), group=2),
    resize(IMAGE, [2, 4, 10, 18], "nearest", "asymmetric", nearest_mode="floor"),
    resize(IMAGE, [2, 4, 7, 4], "nearest", "half_pixel", nearest_mode="round_prefer_ceil"),
    resize(IMAGE, [2, 4, 8, 3], "linear", "half_pixel"),
    resize(IMAGE, [2, 4, 1, 9], "linear", "pytorch_half_pixel"),
    resize(IMAGE, [9, 11], "linear", "align_corners", axes=[2, 3], dynamic=True),
    resize(IMAGE, [2, 4, 10, 12], "cubic", "half_pixel", cubic_coeff_a=-0.5, exclude_outside=1),
    one("Resize", IMAGE, None, [1, 1, 2, 0.5], mode="linear"),
]

BY_OPSET = {
    1: [*ELEMENTWISE, *LAYOUT, *REDUCING, *WINDOWS],
    5: [
        one("Reshape", X, array([4, -1, 2]), allowzero=1),
        one("Reshape", EMPTY, array([2, 0, 0]), allowzero=1, dynamic=["x0"]),
        one("Squeeze", floats(2, 1, 3, 1), array([-1, 1])),
        one("Where", bools(3), words("a", "b", "c"), words("", "y y", "z")),
    ],
    6: [
        one("Unsqueeze", floats(2, 3), array([0, -2])),
        *(one(op, HUGE[:, None], HUGE) for op in ("Greater", "LessOrEqual", "Max", "Add")),
        one("Where", bools(6), HUGE, HUGE[::-1]),
        one("Sign", HUGE),
        one("Min", HUGE, HUGE[::-1], HUGE[:, None]),
        one("MatMul", HUGE.reshape(2, 3), ints(3, 2, dtype=i64)),
        one("CumSum", HUGE, 0),
        *(one(f"Bitwise{op}", HUGE[:, None], HUGE) for op in ("And", "Or", "Xor")),
        one("BitwiseXor", ints(8, dtype=np.int8), ints(8, dtype=np.int8)),
        one("BitwiseAnd", ints(8, low=-99), 15),
        one("BitwiseNot", ints(8, low=0, dtype=u8)),
        one("BitShift", ints(8, low=0, high=255, dtype=u8), 3, direction="LEFT"),
        one("BitShift", np.uint64([2**64 - 1, 9]), np.uint64([63, 1]), direction="RIGHT"),
    ],
    9: [one("Compress", X, array([True, False, True]), axis=1), one("NonZero", WIDE * 1e-200)],
    11: [
        one("Equal", words("a", "b", ""), words(["b"], [""])),
        one("Unique", ints(9), outputs=4, sorted=0),
        one("TopK", HUGE, [3], outputs=2),
        one("TopK", HUGE.astype(np.uint64), [3], outputs=2),
    ],
    16: [one("GridSample", IMAGE, floats(2, 3, 3, 2, scale=1))],
    17: [one("DFT", floats(2, 8, 3, 1))],
}
