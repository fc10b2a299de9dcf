"""TFLite's builtins on plain tensors, compared with LiteRT."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from tests.support import bools, fed, floats, ints, weights
from tests.tflite.models import Body, Case, Model, call, case, slot
from tests.tflite.parts import accumulator, choice, countdown, detection, first_value, window

F32, I32, I64 = "float32", "int32", "int64"
IMAGE = floats(2, 7, 6, 4)
POSITIVE = floats(2, 3, low=0.2, high=4)
WIDTHS = [[0, 0], [2, 1], [0, 3], [0, 0]]
BOXES = fed([[0, 0, 2, 2], [0, 0.2, 2, 2], [1, 1, 3, 3], [5, 5, 6, 6]], np.float32)
SCORES = fed([0.6, 0.9, 0.5, 0.1])


def fused(activation):
    return {"fused_activation_function": activation}


def pool(op, *geometry, **options):
    return case(op, IMAGE, **window(*geometry, filter_height=3, filter_width=2, **options))


def table_lookup():
    def table():
        return call("HASHTABLE", out="resource", table_id=3, key_dtype=4, value_dtype=5)

    keys, words = np.array([7, -2, 40]), np.array(["a", "bc", ""], object)
    filled = first_value(call("HASHTABLE_IMPORT", table(), keys, words, out=[]))
    found = call("HASHTABLE_FIND", table(), fed([40, 1, -2], np.int64), ["?"], out="string")
    size = call("ADD", call("CAST", call("HASHTABLE_SIZE", table(), out=I64), out=F32), floats(1))
    return Model(found, effects=[filled]), Model(size, effects=[filled])


def sparse_constant():
    """Rows of 1 by 2 blocks, of which three are stored."""
    index = schema.DimensionMetadataT(
        1, 0, 3, schema.Uint8VectorT([0, 2, 2, 3]), 2, schema.Uint16VectorT([0, 2, 1])
    )
    dense = [schema.DimensionMetadataT(denseSize=size) for size in (3, 2)]
    sparsity = schema.SparsityParametersT([0, 1, 2], [1], [dense[0], index, dense[1]])
    values = slot(weights(6, dtype=np.float16), shape=[3, 6], sparsity=sparsity)
    return Model(call("ADD", floats(3, 6), call("DEQUANTIZE", call("DENSIFY", values), out=F32)))


def composite():
    x = slot(floats(2, 3))
    body = Body([call("MUL", call("LOGISTIC", x), x)], [x])
    return case(
        "STABLEHLO_COMPOSITE",
        floats(2, 3),
        name="a.swish",
        composite_attributes=list(flexbuffers.Dumps({})),
        decomposition_subgraph_index=body,
    )


def of_spectrum(op):
    spectrum = call("RFFT2D", floats(2, 1, 8), [1, 8], out="complex64")
    flat = call("RESHAPE", spectrum, [2, 5])
    return case(op, flat, out=F32)


FIND, SIZE = table_lookup()

CASES = [
    *(
        case(op, floats(2, 3, 4, low=-8, high=8))
        for op in """ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LOGISTIC LOG_SOFTMAX
        NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 SIGN SIN SQUARE TANH ZEROS_LIKE""".split()
    ),
    *(case(op, POSITIVE) for op in ("LOG", "RSQRT", "SQRT")),
    case("ROUND", fed([-1.5, -0.5, 0.5, 1.5, 2.5, 2.6])),
    case("GELU", floats(2, 3), approximate=True),
    case("LEAKY_RELU", floats(2, 3), alpha=0.15),
    case("PRELU", IMAGE, weights(1, 1, 4)),
    case("SOFTMAX", floats(2, 3, 4), beta=0.7),
    case("L2_NORMALIZATION", fed([[3, 4], [0, 0], [1e-8, 0]], np.float32), **fused("NONE")),
    case("LOCAL_RESPONSE_NORMALIZATION", IMAGE, radius=1, bias=2.0, alpha=0.3, beta=0.7).but(
        optimized=True  # The reference kernel drops the last channel of each window.
    ),
    case("FAKE_QUANT", floats(4, 8), min=-1.1, max=2.3, num_bits=8),
    case("BUCKETIZE", fed([-1.0, 0.0, 0.5, 7.0]), out=I32, boundaries=[0.0, 1.0, 2.0]),
    # Arithmetic and logic
    *(
        case(op, floats(2, 3, 4), floats(4), **fused(activation))
        for op, activation in (("ADD", "RELU"), ("SUB", "RELU_N1_TO_1"), ("MUL", "RELU6"))
    ),
    case("ADD", ints(2, 3), ints(3), **fused("RELU6")).but(opset=13),
    case("DIV", floats(2, 3), POSITIVE, **fused("NONE")),
    *(case(op, floats(2, 3), POSITIVE) for op in ("FLOOR_DIV", "FLOOR_MOD")),
    *(case(op, ints(4, 3), [2, -3, 4]).but(opset=13) for op in ("DIV", "FLOOR_DIV", "FLOOR_MOD")),
    case("POW", POSITIVE, floats(2, 3)),
    *(
        case(op, floats(2, 3), floats(2, 3))
        for op in ("ADD_N", "ATAN2", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")
    ),
    *(
        case(op, fed([1.0, 2.0, 3.0]), fed([2.0, 2.0, 2.0]), out="bool")
        for op in ("EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL")
    ),
    *(case(op, bools(3, 4), bools(3, 4)) for op in ("LOGICAL_AND", "LOGICAL_OR")),
    case("LOGICAL_NOT", bools(5)),
    case("BITWISE_XOR", ints(6), ints(6)),
    case("RIGHT_SHIFT", ints(6, low=-99, high=99), ints(6, low=0, high=4)),
    case("SELECT", fed([True, False]), floats(2, 3), floats(2, 3), out=F32),
    case("SELECT_V2", bools(3), floats(2, 3), floats(2, 1), out=F32),
    case("WHERE", fed([[True, False], [True, True]]), out=I64),
    case("CAST", floats(2, 3), out=I32),
    case("BITCAST", ints(2, 3), out="uint32"),
    *map(of_spectrum, ("REAL", "IMAG", "COMPLEX_ABS")),
    of_spectrum("COMPLEX_ABS").but(row="RFFT2D"),
    # Layers
    case(
        "CONV_2D", IMAGE, weights(3, 3, 2, 4), weights(3), **window("SAME", (2, 1), **fused("RELU"))
    ),
    case("CONV_2D", IMAGE, weights(6, 2, 2, 2), weights(6), **window("VALID", dilation_h_factor=2)),
    case("CONV_2D", IMAGE.open(0, 1, 2), weights(3, 3, 3, 4), weights(3), **window("SAME", 2)).but(
        opset=11
    ),
    case("DEPTHWISE_CONV_2D", IMAGE, weights(1, 2, 3, 8), weights(8), **window("SAME", 2)),
    case(
        "CONV_3D",
        floats(1, 4, 5, 6, 2),
        weights(2, 3, 1, 2, 3),
        weights(3),
        **window("SAME", (1, 2), stride_d=2),
    ),
    case(
        "TRANSPOSE_CONV",
        [2, 13, 12, 3],
        weights(3, 3, 3, 4),
        IMAGE,
        weights(3),
        out=F32,
        **window("SAME", 2),
    ),
    case(
        "CONV_3D_TRANSPOSE",
        [1, 6, 4, 5, 3],
        weights(2, 2, 2, 3, 2),
        floats(1, 3, 3, 4, 2),
        weights(3),
        out=F32,
        **window("VALID", stride_d=2),
    ),
    *(pool(op, "VALID", (2, 1)) for op in ("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D")),
    *(
        pool(op, "SAME", 2, **fused("RELU6")).but(opset=7)
        for op in ("AVERAGE_POOL_2D", "L2_POOL_2D")
    ),
    case("FULLY_CONNECTED", floats(2, 3, 4), weights(5, 12), weights(5), **fused("RELU")),
    case("FULLY_CONNECTED", floats(2, 4), weights(5, 4), None),
    case("FULLY_CONNECTED", floats(2, 3, 4).open(0), weights(5, 4), weights(5), keep_num_dims=True),
    case("BATCH_MATMUL", floats(2, 4, 3), floats(2, 5, 4), adj_x=True, adj_y=True),
    *(
        case(op, IMAGE, [14, 12], align_corners=False)
        for op in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
    ),
    *(
        case(op, IMAGE, [10, 4], **{option: True}).but(opset=11)
        for op in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
        for option in ("align_corners", "half_pixel_centers")
    ),
    # Reductions and searches
    *(
        case(op, floats(2, 3, 4), [-1, 0], keep_dims=op == "MEAN")
        for op in ("MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM")
    ),
    *(case(op, bools(6, 2), 1, keep_dims=False) for op in ("REDUCE_ALL", "REDUCE_ANY")),
    case("ARG_MAX", floats(2, 5), [1], out=I32, output_type=2),
    case("ARG_MIN", floats(4, 5), 0, out=I64, output_type=4),
    case("CUMSUM", floats(2, 4), 1, exclusive=True, reverse=True),
    case("TOPK_V2", floats(2, 7), 3, out=[F32, I32]),
    case("UNIQUE", fed([4, 1, 4, 9, 1]), out=[I32, I32], idx_out_type=2),
    case("SEGMENT_SUM", floats(4, 2), [0, 0, 1, 2]),
    *(
        case(f"UNSORTED_SEGMENT_{kind}", floats(4, 2), fed([2, 0, 2, 1]), [3])
        for kind in ("MAX", "MIN", "PROD", "SUM")
    ),
    case("NON_MAX_SUPPRESSION_V4", BOXES, SCORES, 4, 0.5, 0.2, out=[I32, I32]),
    case(
        "NON_MAX_SUPPRESSION_V4",
        fed([[0, 0, 1, 2], [0, 0, 1, 1]], F32),
        fed([0.9, 0.8]),
        2,
        0.5,
        0.2,
        out=[I32, I32],
    ),
    case("NON_MAX_SUPPRESSION_V5", BOXES, SCORES, 4, 0.5, 0.2, 0.0, out=[I32, F32, I32]),
    case("NON_MAX_SUPPRESSION_V5", BOXES, SCORES, 4, 0.5, 0.05, 0.5, out=[I32, F32, I32]).but(
        opset=13
    ),
    *(
        Case("TFLite_Detection_PostProcess", Model(detection(**changes)))
        for changes in (
            {},
            {"max_classes_per_detection": 2},
            {"use_regular_nms": True, "detections_per_class": 3},
            {"use_regular_nms": True, "max_detections": 20, "nms_score_threshold": 0.9375},
            {"use_regular_nms": True, "nms_score_threshold": 2.0},
        )
    ),
    # Shapes
    case("SHAPE", floats(2, 3).open(0), out=I64, out_type=4),
    case("ADD", call("RANK", floats(2, 3), out=I32), ints(2)).but(row="RANK"),
    case("RESHAPE", IMAGE, [-1, 8]),
    case("RESHAPE", IMAGE, new_shape=[14, -1]),
    case("EXPAND_DIMS", floats(2, 3), [-1]),
    case("SQUEEZE", floats(1, 3, 1), squeeze_dims=[-1]),
    case("TRANSPOSE", IMAGE, [3, 0, 2, 1]),
    case("TILE", floats(2, 3), [2, 3]),
    case("BROADCAST_TO", floats(3, 1), [2, 3, 4]),
    case("BROADCAST_ARGS", fed([2, 1, 4]), fed([3, 1])),
    case("FILL", [2, 3], floats(), out=F32),
    case("RANGE", fed(1), fed(9), fed(3)),
    case("CONCATENATION", floats(2, 3), floats(2, 1), axis=-1),
    case("PACK", floats(2, 3), floats(2, 3), values_count=2, axis=1),
    case("UNPACK", floats(2, 3), out=[F32] * 3, num=3, axis=1),
    case("SPLIT", [1], floats(2, 6), out=[F32] * 2, num_splits=2),
    case("SPLIT_V", floats(2, 6), [1, -1], [1], out=[F32] * 2, num_splits=2),
    case("SLICE", IMAGE, [0, 2, 1, 0], [1, -1, 3, 4]),
    case("STRIDED_SLICE", floats(4, 6), [1, 1], [2, 5], [1, 1], shrink_axis_mask=1),
    case("STRIDED_SLICE", floats(4, 6), [1, 2], [2, 3], [1, 1], offset=True),
    case("DYNAMIC_UPDATE_SLICE", floats(4, 5), floats(2, 3), fed([-1, 4])),
    case("REVERSE_V2", floats(2, 3), [1]),
    case("REVERSE_SEQUENCE", floats(2, 4, 3), fed([3, 2]), seq_dim=1, batch_dim=0),
    case("PAD", IMAGE, WIDTHS),
    case("PADV2", IMAGE, WIDTHS, [1.5]),
    *(case("MIRROR_PAD", IMAGE, WIDTHS, mode=mode) for mode in ("REFLECT", "SYMMETRIC")),
    case("DEPTH_TO_SPACE", floats(1, 2, 3, 8), block_size=2),
    case("SPACE_TO_DEPTH", floats(1, 4, 6, 2), block_size=2),
    case("SPACE_TO_BATCH_ND", IMAGE, [2, 3], [[0, 1], [2, 1]]),
    case("BATCH_TO_SPACE_ND", floats(4, 2, 3, 1), [2, 2], [[0, 1], [1, 0]]),
    case("MATRIX_DIAG", floats(2, 3)),
    case("MATRIX_SET_DIAG", floats(2, 3, 4), floats(2, 3)),
    # Indexing
    case("GATHER", floats(3, 5), ints(4, low=0, high=4), axis=1),
    case("GATHER", floats(2, 5, 3), ints(2, 4, low=0, high=4), axis=1, batch_dims=1).but(opset=13),
    case("GATHER_ND", floats(3, 4, 2), ints(5, 2, low=0, high=2)),
    case("SCATTER_ND", fed([[3], [0], [3]]), floats(3, 2), [4, 2], out=F32),
    case(
        "SPARSE_TO_DENSE",
        fed([[0, 1], [2, 0]]),
        [3, 2],
        floats(2),
        -1.0,
        out=F32,
        validate_indices=True,
    ),
    case("ONE_HOT", fed([2, 0, -1]), 3, 5.0, 1.0, out=F32, axis=0),
    case("EMBEDDING_LOOKUP", ints(4, low=0, high=5), weights(6, 3), out=F32),
    *(
        case(
            "EMBEDDING_LOOKUP_SPARSE",
            *(fed([1, 3, 0, 1]), fed([[0, 0, 0], [0, 0, 1], [1, 0, 0], [1, 1, 2]]), [2, 2, 3]),
            *(floats(4, low=0.5), weights(4, 3, 2)),
            out=F32,
            combiner=combiner,
        )
        for combiner in range(3)
    ),
    case("HASHTABLE_LOOKUP", fed([9, 4, 2]), [2, 5, 9], weights(3, 2), out=[F32, "uint8"]),
    *(Case(row, FIND) for row in ("HASHTABLE", "HASHTABLE_FIND")),
    *(Case(row, SIZE) for row in ("HASHTABLE_IMPORT", "HASHTABLE_SIZE")),
    Case("DENSIFY", sparse_constant()),
    # Chance, state and control flow
    *(
        case("ADD", call(op, [2, 3], out=F32, seed=1), floats(3)).but(row=op, random=True)
        for op in ("RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM")
    ),
    case("MULTINOMIAL", floats(2, 4), 5, out=I64, seed=1).but(random=True),
    *(
        Case(row, accumulator(weights(3)))
        for row in ("ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE", "VAR_HANDLE")
    ),
    *(Case("IF", Model(choice(condition))) for condition in (True, False)),
    *(Case("WHILE", Model(countdown(start))) for start in (3, 0)),
    composite(),
]
