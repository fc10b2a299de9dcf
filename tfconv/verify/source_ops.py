"""What verification knows about the source ops of every dialect.

The facts are stated here, and not read from the converted graph, where a wrong handler would hide
its own threshold. They are stated for an op's family: its versions and its twins in other dialects.
"""

from __future__ import annotations

from tfconv.ir import Node, Value
from tfconv.ir.dialects import STABLEHLO, TFLITE, dialect_of, qualified

_TENSORFLOW_MEMBERS = """
    Add:AddV2,BiasAdd,BiasAddV1 Case:StatelessCase Concat:ConcatV2 Div:RealDiv
    FakeQuant:FakeQuantWithMinMaxArgs,FakeQuantWithMinMaxVars,FakeQuantWithMinMaxVarsPerChannel
    FakeQuant:QuantizeAndDequantizeV2,QuantizeAndDequantizeV3,QuantizeAndDequantizeV4
    Gather:GatherV2 Identity:EnsureShape,Snapshot,StopGradient,CheckNumerics If:StatelessIf
    InTopK:InTopKV2 LookupTableFind:LookupTableFindV2 Mod:TruncateMod
    Detection:CombinedNonMaxSuppression NonMaxSuppression:NonMaxSuppressionV2,NonMaxSuppressionV3
    NonMaxSuppression:NonMaxSuppressionV4,NonMaxSuppressionV5,NonMaxSuppressionWithOverlaps
    Pad:PadV2 Reverse:ReverseV2 Round:Rint Select:SelectV2 Shape:ShapeN StringSplit:StringSplitV2
    ExtractGlimpse:ExtractGlimpseV2 TopK:TopKV2 Unique:UniqueV2 While:StatelessWhile
    Recurrent:BlockLSTM,BlockLSTMV2,CudnnRNN,CudnnRNNV2,CudnnRNNV3,GRUBlockCell,LSTMBlockCell
"""
_TFLITE_MEMBERS = """
    Abs:ABS Add:ADD Atan2:ATAN2 BroadcastTo:BROADCAST_TO Bucketize:BUCKETIZE Cast:CAST Ceil:CEIL
    Concat:CONCATENATION Cos:COS Dequantize:DEQUANTIZE Div:DIV Elu:ELU
    EmbeddingLookup:EMBEDDING_LOOKUP Equal:EQUAL Exp:EXP ExpandDims:EXPAND_DIMS
    FakeQuant:FAKE_QUANT Fill:FILL Floor:FLOOR FloorDiv:FLOOR_DIV FloorMod:FLOOR_MOD Gather:GATHER
    GatherNd:GATHER_ND Gelu:GELU Greater:GREATER GreaterEqual:GREATER_EQUAL HardSwish:HARD_SWISH
    HashtableLookup:HASHTABLE_LOOKUP Less:LESS LessEqual:LESS_EQUAL Log:LOG LogSoftmax:LOG_SOFTMAX
    Max:REDUCE_MAX Maximum:MAXIMUM Mean:MEAN Min:REDUCE_MIN Minimum:MINIMUM Mul:MUL
    Multinomial:MULTINOMIAL Neg:NEG NotEqual:NOT_EQUAL OneHot:ONE_HOT Pack:PACK Pad:PAD,PADV2
    NonMaxSuppression:NON_MAX_SUPPRESSION_V4,NON_MAX_SUPPRESSION_V5
    Detection:TFLite_Detection_PostProcess
    Pow:POW Prod:REDUCE_PROD Quantize:QUANTIZE RandomStandardNormal:RANDOM_STANDARD_NORMAL
    RandomUniform:RANDOM_UNIFORM Range:RANGE Rank:RANK Relu:RELU Relu6:RELU6 Relu0To1:RELU_0_TO_1
    ReluN1To1:RELU_N1_TO_1 Reshape:RESHAPE ResizeBilinear:RESIZE_BILINEAR
    ResizeNearestNeighbor:RESIZE_NEAREST_NEIGHBOR Reverse:REVERSE_V2 RightShift:RIGHT_SHIFT
    Round:ROUND Rsqrt:RSQRT ScatterNd:SCATTER_ND SegmentSum:SEGMENT_SUM Select:SELECT,SELECT_V2
    Shape:SHAPE Sigmoid:LOGISTIC Sign:SIGN Sin:SIN Slice:SLICE Softmax:SOFTMAX
    SparseToDense:SPARSE_TO_DENSE Split:SPLIT SplitV:SPLIT_V Sqrt:SQRT Square:SQUARE
    Squeeze:SQUEEZE StridedSlice:STRIDED_SLICE Sub:SUB Sum:SUM Tanh:TANH Tile:TILE TopK:TOPK_V2
    Transpose:TRANSPOSE Unique:UNIQUE Unpack:UNPACK UnsortedSegmentMax:UNSORTED_SEGMENT_MAX
    UnsortedSegmentMin:UNSORTED_SEGMENT_MIN UnsortedSegmentProd:UNSORTED_SEGMENT_PROD
    UnsortedSegmentSum:UNSORTED_SEGMENT_SUM ZerosLike:ZEROS_LIKE
    Recurrent:BIDIRECTIONAL_SEQUENCE_LSTM,BIDIRECTIONAL_SEQUENCE_RNN,LSTM,RNN,SVDF
    Recurrent:UNIDIRECTIONAL_SEQUENCE_LSTM,UNIDIRECTIONAL_SEQUENCE_RNN
"""
_STABLEHLO_MEMBERS = """
    Abs:abs Acos:chlo.acos Acosh:chlo.acosh Add:add Asinh:chlo.asinh Atan2:atan2 Atanh:chlo.atanh
    BroadcastTo:broadcast_in_dim,dynamic_broadcast_in_dim Cast:convert Ceil:ceil Concat:concatenate
    Cos:cosine Digamma:chlo.digamma Div:divide Erf:chlo.erf Erfc:chlo.erfc Erfinv:chlo.erf_inv
    Exp:exponential Expm1:exponential_minus_one Floor:floor GatherNd:gather,dynamic_gather
    Identity:shape_assertion Lgamma:chlo.lgamma Log:log Log1p:log_plus_one Maximum:maximum
    Minimum:minimum Mod:remainder Mul:multiply Neg:negate Pad:pad,dynamic_pad Pow:power
    Range:iota,dynamic_iota Reshape:reshape,dynamic_reshape Reverse:reverse Rsqrt:rsqrt
    Round:round_nearest_afz,round_nearest_even,reduce_precision Select:select Sigmoid:logistic
    Sign:sign Sin:sine Sinh:chlo.sinh Size:get_dimension_size Sqrt:sqrt Sub:subtract Tanh:tanh
    Slice:slice,dynamic_slice,real_dynamic_slice TopK:chlo.top_k Transpose:transpose
"""
_STABLEHLO_COMPARISONS = {
    **{"EQ": "Equal", "NE": "NotEqual", "LT": "Less", "GT": "Greater"},
    **{"LE": "LessEqual", "GE": "GreaterEqual"},
}


def _families(text: str) -> dict[str, str]:
    entries = (entry.split(":") for entry in text.split())
    return {op: name for name, members in entries for op in members.split(",")}


_FAMILIES = _families(_TENSORFLOW_MEMBERS) | {
    qualified(dialect, op): name
    for dialect, members in [(TFLITE, _TFLITE_MEMBERS), (STABLEHLO, _STABLEHLO_MEMBERS)]
    for op, name in _families(members).items()
}


def family(node: Node | None) -> str:
    """The name under which the sets below list a node's op. Empty if there is no node."""
    if node and node.op == "stablehlo.compare":
        return _STABLEHLO_COMPARISONS.get(node.attrs.get("comparison_direction", ""), node.op)
    return _FAMILIES.get(node.op, node.op) if node else ""


def families(text: str) -> frozenset[str]:
    return frozenset(text.split())


MOVING = families(
    """Identity IdentityN Reshape Squeeze ExpandDims Transpose Slice StridedSlice Split SplitV
    Unpack Pack Concat Tile BroadcastTo Pad Reverse TensorListFromTensor TensorListGetItem Cast"""
)
"""Their results are some of their operands' elements."""

EXACT = MOVING | families("Abs Neg Relu Relu6 Max Min Maximum Minimum Gather GatherNd Select")
"""They add no rounding error."""

SHAPE_QUERIES = families("Shape Size Rank ZerosLike OnesLike")
"""They do not look at their operands' elements."""

STEPPED = families(
    """Round Floor Ceil Sign FloorDiv FloorMod TruncateDiv Mod Atan2 Angle RGBToHSV CropAndResize
    FakeQuant NonMaxSuppression Detection ExtractGlimpse MaxPool3DGrad
    tflite.Custom:MaxPoolingWithArgmax2D tflite.Custom:TransformTensorBilinear"""
)
"""They are discontinuous, though their results may be floats."""

RANDOM = families(
    """RandomUniform RandomUniformInt RandomUniformLike RandomStandardNormal RandomNormal
    RandomNormalLike RandomShuffle RandomGamma RandomPoissonV2 TruncatedNormal Multinomial
    ParameterizedTruncatedNormal Dropout StatefulUniform StatefulUniformInt StatefulUniformFullInt
    StatefulStandardNormalV2 StatefulTruncatedNormal SampleDistortedBoundingBox
    SampleDistortedBoundingBoxV2"""
)
"""A stateless random op is not among them, since it is a function of its seed."""

APPROXIMATED = families(
    """Sigmoid Tanh Erf Erfc Erfinv Ndtri Elu Selu Gelu HardSwish Softplus Expm1 Log Log1p
    LogSoftmax Sin Cos Sinh Acos Acosh Asinh Atanh Lgamma Digamma Xlog1py CumulativeLogsumexp
    SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits Recurrent"""
)
"""They are computed from terms near 1, so a result near 0 has the rounding error of a 1."""

COMPARISONS = families("Equal NotEqual Less LessEqual Greater GreaterEqual")

BOUNDS = {"Relu": (0,), "Relu6": (0, 6), "Relu0To1": (0, 1), "ReluN1To1": (-1, 1), "Sign": (0,)}
"""The thresholds that are part of an op."""


def is_draw(node: Node | None) -> bool:
    is_noisy_glimpse = node and family(node) == "ExtractGlimpse" and node.attrs["noise"] != "zero"
    return family(node) in RANDOM or bool(is_noisy_glimpse)


def is_unordered(node: Node | None) -> bool:
    """Whether it may give its results in any order along the last axis."""
    return node is not None and family(node) == "TopK" and not node.attrs.get("sorted", True)


def scores_of(node: Node | None) -> Value | None:
    """The scores by which a detector's results are ordered. It leaves the order of ties open."""
    if node is None or family(node) != "Detection":
        return None
    return node.outputs[2 if dialect_of(node.op) == TFLITE else 1]


def gives_vectors(node: Node) -> bool:
    """Whether singular vectors or eigenvectors of it are used. It leaves their signs open."""
    return family(node) in ("Svd", "SelfAdjointEigV2") and any(y.users for y in node.outputs[1:])


def is_beam_search(node: Node) -> bool:
    """It leaves open which of two equally likely prefixes it keeps."""
    return family(node) == "CTCBeamSearchDecoder"


def is_ambiguous(node: Node) -> bool:
    """Whether it may have more than one right result."""
    is_order_open = is_unordered(node) or is_beam_search(node) or family(node) == "Detection"
    return is_order_open or is_narrowing_cast(node) or gives_vectors(node)


def is_narrowing_cast(node: Node | None) -> bool:
    """Out of range, TensorFlow's vector code saturates such a cast and its scalar code wraps."""
    if node is None or family(node) != "Cast" or not node.inputs[0].dtype.is_float:
        return False
    dtype = node.output.dtype
    return dtype.is_integer and (dtype.bits < 32 or dtype.is_unsigned)
