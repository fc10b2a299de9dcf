"""Each restriction of TensorRT's tables and parser is rewritten or reported."""

import re

import numpy as np
import pytest

from tests.legalizer.forms import IMAGE, X, quantized, resize
from tests.legalizer.harness import Nodes, bools, floats, ints, one
from tfconv.errors import UnsupportedModelError
from tfconv.ir import DType
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import END
from tfconv.legalizer.rewritable import rewritable_ops
from tfconv.target import Target, load_profile
from tfconv.target.inspection import check_model

OLD, NEW = "tensorrt-7.2", "tensorrt-10"
array, scale = np.array, np.asarray(np.float32(0.1))


def until_large(b, x, count=None):
    def double(b, _, y):
        return Step([b.Add(y, y)], proceed=b.Less(y, 9))

    return loop(b, double, [x], count=count, condition=b.const(True))


def only_rows(b, x):
    return loop(b, lambda b, i: Step([], [b.Gather(x, i)]), [], count=2)


REWRITTEN_FOR_7 = [
    one("Concat", bools(2), bools(3), axis=0),
    one("Conv", IMAGE, floats(2, 4, 2, 2)),
    one("Conv", IMAGE, np.ones((2, 4, 1, 1)).tolist(), floats(2)),
    one("CumSum", X, 1, dynamic=True),
    one("DepthToSpace", bools(1, 4, 2, 2), blocksize=2),
    one("Expand", bools(3, 1), [3, 2]),
    one("Gather", X, -1, axis=1),
    one("Gather", X, -1, axis=1, dynamic=True),
    one("Gather", X, array([-2, 1]), axis=1),
    one("Gather", bools(4), [2]),
    one("GatherElements", X, ints(2, 2, 3, low=0, high=2), axis=1, dynamic=True),
    one("Gemm", ints(2, 3), ints(3, 2)),
    Nodes(only_rows, X),
    one("MatMul", ints(2, 3), ints(3, 2)),
    one("Pad", floats(2, 3), array([0, 1, 1, 0])),
    one("PRelu", ints(4), ints(4)),
    resize(IMAGE, [2, 4, 8, 3], "linear", "asymmetric"),
    one("Slice", bools(5), [1], [3]),
    one("SpaceToDepth", bools(1, 1, 2, 2), blocksize=2),
    one("Split", bools(4), [3, 1], outputs=2),
    one("Tile", bools(3), [2]),
    one("TopK", X, array([2]), outputs=2),
    one("TopK", X, [2], largest=0, outputs=2),
    one("Where", bools(4), bools(4), bools(4)),
    one("AveragePool", X, kernel_shape=[2]),
    Nodes(lambda b, x: b.Cast(b.Cast(x, to=DType.INT16), to=DType.FLOAT32), ints(9, high=99999)),
    one("Clip", X, floats(), 2),
    one("Conv", X, floats(2, 3, 2), pads=[1, 0]),
    one("ConvTranspose", X, np.ones((3, 2, 2)).tolist(), strides=[2]),
    one("ConvTranspose", IMAGE, floats(4, 2, 2, 2), strides=[2, 1]),
    one("DequantizeLinear", ints(4, dtype=np.int8), scale, 0),
    one("GatherElements", X, ints(2, 2, 3, low=-3, high=2), axis=1),
    one("InstanceNormalization", X, floats(3), floats(3)),
    one("Pad", X, [0, 1, 0, 0, 0, 1], 1.5),
    one("Pad", X, [1, 0, 0, 0, 0, 1]),
    one("Pad", X, [0, 1, 0, 0, 0, 1], mode="reflect"),
    one("QuantizeLinear", X, scale, np.int8(0)),
    one("Range", scale, 3, 0.5),
    resize(IMAGE, [2, 4, 8, 3], "linear", "half_pixel"),
    resize(IMAGE, [2, 4, 8, 3], "cubic", "asymmetric"),
    resize(IMAGE, [2, 4, 8, 3], "nearest", "asymmetric", nearest_mode="ceil"),
    one("Slice", X, [1], [END], [1]),
    one("Split", X, array([3, 1]), axis=2, outputs=2),
    one("Squeeze", floats(2, 1, 3), array([1])),
    one("Unsqueeze", X, array([1])),
    *(one(op, X) for op in "Dropout IsInf IsNaN Reciprocal Round Sign".split()),
    one("Einsum", X, X, equation="bij,bkj->bik"),
    one("GatherND", X, ints(5, 2, low=0, high=1, dtype=np.int64)),
    one("Mod", ints(8, low=-99), 7),
    one("Mod", X, 0.7, fmod=1),
    one("OneHot", array([0, 3, -1]), 4, [0.0, 1.0]),
    one("Xor", bools(8), bools(8)),
]
REPORTED_FOR_7 = [
    ("CumSum", one("CumSum", X, array(1)), "constant axis"),
    ("Slice", one("Slice", X, [0], [1], array([1])), "constant axes"),
    ("Add", one("Add", array([1]), 2**40), "int64 constants must fit in int32"),
    ("Loop", Nodes(until_large, scale), "given M and v_initial"),
    ("Loop", Nodes(until_large, scale, array(20)), "a condition that does not change"),
    ("MaxPool", one("MaxPool", IMAGE, kernel_shape=[2, 2], outputs=2), "at most 1 output"),
]
BYTES = ints(8, low=0, high=255, dtype=np.uint8)
REWRITTEN_FOR_10 = [
    *(one("Cast", BYTES, to=to) for to in (DType.INT32, DType.INT64, DType.BOOL)),
    one("Cast", ints(8, low=-999, high=999), to=DType.UINT8),
    one("Cast", array([2**40 + 3, -1]), to=DType.UINT8),
    one("Cast", bools(8), to=DType.UINT8),
    one("ReduceSum", X, array([1])),
    Nodes(lambda b, x: b.Mul(b.Add(x, 200), 3), ints(8, low=0, high=255, dtype=np.uint8)),
    quantized(np.uint8(128)),
    quantized(np.int8(-7)),
    one("MaxPool", IMAGE, kernel_shape=[2, 2], dilations=[2, 1]),
    one("MaxPool", X, kernel_shape=[2]),
    one("Clip", ints(8), -2, 3),
    one("EyeLike", floats(3, 4), dynamic=True),
    one("Hardmax", X, dynamic=True),
    one("OneHot", array([0, 3]), array(4), [0.0, 1.0]),
    one("NonZero", bools(3, 4)),
]


def assert_rewritten(nodes, opset, profile):
    target = Target(opset, profile)
    assert check_model(nodes.canonical(), target.at(18)), "the node needs no rewriting"
    converted = nodes.check(opset, profile)
    assert converted.ops <= target.profile.ops
    assert check_model(converted.model, target) == []
    return converted


@pytest.mark.parametrize("nodes", REWRITTEN_FOR_7, ids=lambda nodes: getattr(nodes, "op", ""))
def test_rewritten_for_7(nodes):
    (version, *problems) = check_model(nodes.canonical(), Target(13, OLD))
    assert "has opset 18" in version.cause and problems
    assert_rewritten(nodes, 13, OLD)


@pytest.mark.parametrize(("op", "nodes", "rule"), REPORTED_FOR_7)
def test_reported_for_7(op, nodes, rule):
    with pytest.raises(UnsupportedModelError, match=f'the/node.* {op}, .*"{rule}" of {OLD}'):
        nodes.convert(13, OLD)


def test_each_restricted_op_of_7_has_a_case():
    restricted = {op for op, e in load_profile(OLD).limits.items() if e.rules or e.dtypes}
    tested = {getattr(nodes, "op", "Cast") for nodes in REWRITTEN_FOR_7}
    assert restricted <= tested | {op for op, *_ in REPORTED_FOR_7}


@pytest.mark.parametrize("nodes", REWRITTEN_FOR_10, ids=lambda nodes: getattr(nodes, "op", ""))
def test_rewritten_for_10(nodes):
    assert_rewritten(nodes, 18, NEW)


def test_a_centered_zero_point_keeps_the_quantization():
    assert quantized(np.uint8(128)).check(18, NEW).ops == {"QuantizeLinear", "DequantizeLinear"}


def growing(b, x, count):
    return loop(b, lambda b, _, y: Step([b.Concat(y, y, axis=0)]), [x], count=count)


def rows(b, x, count):
    return loop(b, lambda b, _, y: Step([y], [y]), [x], count=count)


@pytest.mark.parametrize(
    ("nodes", "rule"),
    [
        (Nodes(growing, X, array(2)), "carried values keep their shape"),
        (Nodes(rows, X, array(2)), "a static scan length"),
        (one("TopK", floats(4000), [3840], outputs=2), "K below 3840"),
        (one("ReduceSum", X, array([1, 2])), "constant axes"),
        (one("GridSample", floats(1, 1, 2, 2, 2), floats(1, 2, 2, 2, 3)), "rank 4"),
        (one("ScatterND", X, [[0]], X[:1], reduction="add"), "reduction none"),
    ],
)
def test_reported_for_10(nodes, rule):
    with pytest.raises(UnsupportedModelError, match=re.escape(f'"{rule}" of {NEW}')):
        nodes.convert(18, NEW)


def test_11_takes_attention_with_an_axis_of_heads():
    q, k, v = floats(2, 3, 8), floats(2, 5, 4), floats(2, 5, 6)
    converted = one("Attention", q, k, v, q_num_heads=4, kv_num_heads=2).check(23, "tensorrt-11")
    assert "Attention" in converted.ops
    assert check_model(converted.model, Target(23, "tensorrt-11")) == []


def test_11_takes_what_10_rewrites():
    power = one("Pow", ints(4), 2)
    assert power.check(18, "tensorrt-11").ops == {"Pow"}
    assert check_model(power.canonical(), Target(18, NEW))


def test_what_the_runtime_changes_is_noted():
    seeded = one("RandomUniformLike", X, seed=3.0).convert(18, NEW)
    assert seeded.notes == ["loses its seed, which tensorrt-10 would ignore"]
    double = one("Abs", X.astype(float)).check(18, NEW)
    assert double.notes == ["works on float64, which tensorrt-10 narrows to float32"]


def test_rewritable_ops():
    found = rewritable_ops(Target(13, OLD))
    assert found >= set("Dropout Einsum GatherND IsInf IsNaN Mod OneHot Round Sign Xor".split())
    assert not found & {"Add", "Compress", "If", "NonMaxSuppression", "NonZero"}
