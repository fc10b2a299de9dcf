"""TFLite builtins that have a TensorFlow equivalent, and use its handler."""

from __future__ import annotations

from copy import copy
from typing import Any

from tfconv.errors import Unsupported
from tfconv.handlers.arrays.reductions import first_extreme
from tfconv.handlers.common.operands import Call, Operand
from tfconv.handlers.registry import EQUIVALENTS, absorbed, dispatch, handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import int64, rank_of, require_ints, static_dim, vector


def as_tensorflow(
    b: Builder, op: str, inputs: list[Any], node: Node, call: Call, attrs: dict[str, Any]
) -> list[Operand]:
    """Run the handler of `op` on the node. `attrs` are as `like` takes them."""
    stand_in = copy(node)
    stand_in.op = op
    derived = {key: value(node) for key, value in attrs.items() if callable(value)}
    stand_in.attrs = attrs | node.attrs | derived
    results = dispatch(b, stand_in, inputs, call)
    for result, declared in zip(results, node.outputs, strict=False):
        if isinstance(result, Value) and result.dtype is not declared.dtype:
            raise Unsupported(f"is declared to give {declared.dtype}, and gives {result.dtype}")
    return results


def like(entries: str, arity: int | None = None, **attrs: Any) -> None:
    """Register builtins by their TensorFlow ops: `ZerosLike` for ZEROS_LIKE, or `BUILTIN=Op`.

    An option is the attribute of the same name. Each of `attrs` is an attribute's default, or a
    function that derives it from the node. `arity` is for ops whose handlers take any number
    of inputs.
    """
    for entry in entries.split():
        builtin, _, op = entry.rpartition("=")
        _register(f"tflite.{builtin or _builtin_name(op)}", op, arity, attrs)


def _register(builtin: str, op: str, arity: int | None, attrs: dict[str, Any]) -> None:
    EQUIVALENTS[builtin] = op

    @handler(builtin)
    def forward(b: Builder, *inputs: Operand, node: Node, call: Call) -> list[Operand]:
        if arity not in (None, len(inputs)):
            raise Unsupported(f"has {len(inputs)} inputs, and needs {arity}")
        return as_tensorflow(b, op, list(inputs), node, call, attrs)


def _builtin_name(name: str) -> str:
    return "".join(f"_{c}" if c.isupper() else c.upper() for c in name).lstrip("_")


def _input_type(node: Node) -> DType:
    return node.inputs[0].dtype


def _output_type(node: Node) -> DType:
    return node.outputs[-1].dtype


def _output_count(node: Node) -> int:
    return len(node.outputs)


absorbed("tflite.IF", "tflite.WHILE", into="TensorFlow's op of the same name")
absorbed(
    "tflite.VAR_HANDLE",
    "tflite.READ_VARIABLE",
    "tflite.ASSIGN_VARIABLE",
    into="a variable, which is dataflow",
)
absorbed(
    "tflite.HASHTABLE",
    "tflite.HASHTABLE_FIND",
    "tflite.HASHTABLE_IMPORT",
    "tflite.HASHTABLE_SIZE",
    into="a fixed table",
)
absorbed("tflite.CALL_ONCE", into="the first values of variables and tables")
absorbed("tflite.STABLEHLO_COMPOSITE", into="the subgraph that it stands for")
absorbed("tflite.DENSIFY", into="a dense constant")

like("Abs Neg Sign Ceil Floor Round Square Sqrt Rsqrt Exp Log Sin Cos LogicalNot", arity=1)
like("Relu Relu6 Elu Tanh LOGISTIC=Sigmoid LogSoftmax", arity=1)
like("ADD=AddV2 Sub Mul FloorDiv FloorMod Pow Maximum Minimum SquaredDifference", arity=2)
like("Atan2 BitwiseXor RightShift LogicalAnd LogicalOr", arity=2)
like("Equal NotEqual Less LessEqual Greater GreaterEqual", arity=2, incompatible_shape_error=True)
like("AddN Select SelectV2 Where")
like("LeakyRelu", alpha=0.0)
like("Cast", SrcT=_input_type, DstT=_output_type, Truncate=False, in_litert=True)
like("Bitcast", T=_input_type, type=_output_type)
like("Real Imag ComplexAbs", Tout=_output_type)
like("Bucketize RFFT2D=RFFT2D")
like("FAKE_QUANT=FakeQuantWithMinMaxArgs")

like("Cumsum", exclusive=False, reverse=False)
like("TOPK_V2=TopKV2", sorted=True, index_type=_output_type)
like("Unique", out_idx=_output_type)
like("SegmentSum UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin")
like("BATCH_MATMUL=BatchMatMulV3", adj_x=False, adj_y=False)

like("ExpandDims Transpose Tile Slice ReverseV2 ReverseSequence Pad PADV2=PadV2 MirrorPad")
like("DYNAMIC_UPDATE_SLICE=XlaDynamicUpdateSlice")
like("Rank Fill Range ZerosLike BroadcastTo BroadcastArgs MatrixDiag MatrixSetDiag")
like("Shape", out_type=_output_type)
like("Squeeze", squeeze_dims=[])
like("Pack Unpack", axis=0, num=_output_count)
like("Split SplitV", num_split=_output_count)
like("OneHot", axis=0)
like("GatherNd ScatterNd SparseToDense", bad_indices_policy="", validate_indices=True)

like("DepthToSpace SpaceToDepth", data_format="NHWC")
like("BATCH_TO_SPACE_ND=BatchToSpaceND SPACE_TO_BATCH_ND=SpaceToBatchND")
like("ResizeBilinear ResizeNearestNeighbor", align_corners=False, half_pixel_centers=False)
like("LOCAL_RESPONSE_NORMALIZATION=LRN", depth_radius=lambda node: node.attrs["radius"])

like("RandomUniform RandomStandardNormal", dtype=_output_type, seed=0, seed2=0)
like("Multinomial", output_dtype=_output_type, seed=0, seed2=0)


@handler("tflite.DIV")
def divide(b: Builder, x: Value, y: Value) -> Value:
    """Unlike TensorFlow, it divides by a constant too."""
    return b.Div(x, y)


@handler("tflite.ARG_MAX", "tflite.ARG_MIN")
def position_of_extreme(b: Builder, x: Value, axis: Value, *, node: Node) -> Value:
    """The axis may be a vector of one element. Unlike TensorFlow, it picks a leading NaN."""
    op = "ArgMax" if node.op == "tflite.ARG_MAX" else "ArgMin"
    return first_extreme(b, op, x, b.Reshape(axis, []), _output_type(node))


@handler("tflite.SUM", "tflite.MEAN", "tflite.REDUCE_PROD")
@handler("tflite.REDUCE_MAX", "tflite.REDUCE_MIN", "tflite.REDUCE_ALL", "tflite.REDUCE_ANY")
def reduction(b: Builder, x: Operand, axes: Value, *, node: Node, call: Call) -> list[Operand]:
    """Unlike TensorFlow, it takes an axis twice, and reduces it once."""
    if isinstance(x, Value) and x.rank != 0:
        if axes.array is not None:
            listed = [a + x.rank if a < 0 and x.rank else a for a in axes.array.ravel().tolist()]
            if len(set(listed)) < len(listed):
                axes = b.const(sorted(set(listed)), axes.dtype)
        elif node.op == "tflite.MEAN" and x.dtype.is_integer and axes.shape not in ((), (1,)):
            axes = b.Unique(b.Mod(int64(b, vector(b, axes)), rank_of(x), fmod=0))
    op = node.op.removeprefix("tflite.").removeprefix("REDUCE_").title()
    return as_tensorflow(b, op, [x, axes], node, call, {"keep_dims": False})


@handler("tflite.CONCATENATION")
def concatenation(
    b: Builder, *parts: Operand, axis: int = 0, node: Node, call: Call
) -> list[Operand]:
    return as_tensorflow(b, "ConcatV2", [*parts, b.const(axis)], node, call, {"N": len(parts)})


@handler("tflite.GATHER")
def gather(
    b: Builder, x: Operand, indices: Value, *, axis: int = 0, node: Node, call: Call
) -> list[Operand]:
    return as_tensorflow(b, "GatherV2", [x, indices, b.const(axis)], node, call, {"batch_dims": 0})


@handler("tflite.RESHAPE")
def reshape(
    b: Builder, x: Operand, shape: Value | None = None, *, node: Node, call: Call
) -> list[Operand]:
    """LiteRT prefers the option `new_shape` to all but an int32 vector. Its [0] is a scalar."""
    has_option = bool(node.attrs.get("new_shape"))
    if not shape or shape.rank not in (1, None) or (has_option and shape.dtype is not DType.INT32):
        sizes = node.attrs.get("new_shape", [])
        shape = b.const([] if sizes == [0] else sizes, DType.INT64)
    return as_tensorflow(b, "Reshape", [x, shape], node, call, {})


@handler("tflite.STRIDED_SLICE")
def strided_slice(
    b: Builder, x: Operand, begin: Value, end: Value, strides: Value, *, node: Node, call: Call
) -> list[Operand]:
    """With the option `offset`, `end` counts from `begin`."""
    if from_start := node.attrs.get("begin_mask", 0) & node.attrs.get("shrink_axis_mask", 0):
        # TensorFlow ignores the mask on an axis that it drops. LiteRT takes the first element.
        entries = range(static_dim(strides, 0, "the length of its index"))
        begin = b.Mul(begin, [0 if from_start >> entry & 1 else 1 for entry in entries])
    if node.attrs.get("offset"):
        if node.attrs["begin_mask"] or (begin.is_constant and min(require_ints(begin, "")) < 0):
            raise Unsupported("gives its end as an offset from a masked or negative start")
        end = b.Add(begin, end)
    masks = {f"{kind}_mask": 0 for kind in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")}
    return as_tensorflow(b, "StridedSlice", [x, begin, end, strides], node, call, masks)
