"""Each restated form gives what the node itself gives."""

import math

import numpy as np
import pytest

from tests.legalizer.forms import BY_OPSET, HUGE, IMAGE, WIDE, X, resize
from tests.legalizer.harness import SPECIAL, Nodes, bools, floats, ints, one, words
from tfconv.errors import UnsupportedModelError
from tfconv.ir import DType
from tfconv.ir.control import branch

# Those at which the spelling of a common op changes.
OPSETS = (1, 5, 6, 7, 9, 10, 11, 13, 28)
FORMS = [
    pytest.param(form, first, id=f"{first}-{number}-{getattr(form, 'op', 'nodes')}")
    for first, forms in BY_OPSET.items()
    for number, form in enumerate(forms)
]


@pytest.mark.parametrize(("form", "first"), FORMS)
def test_a_form_is_right_or_names_an_opset_that_is_not_too_high(form, first):
    expected = form.expected()
    for opset in OPSETS:
        try:
            form.check(opset, expected=expected)
        except UnsupportedModelError as refusal:
            assert all(opset < problem.opset <= first for problem in refusal.problems)


DEFINITIONS = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Cosh": np.cosh,
    "Elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "Erf": np.vectorize(math.erf),
    "LeakyRelu": lambda x: np.where(x > 0, x, 0.01 * x),
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Tan": np.tan,
}


@pytest.mark.parametrize("op", DEFINITIONS)
def test_float64_keeps_its_precision_where_there_is_no_kernel(op):
    x = np.concatenate([WIDE, np.linspace(-7, 7, 57)])
    converted = one(op, x).convert(18)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(converted.run()[0], DEFINITIONS[op](x), 2e-14)
    assert not converted.notes


def test_erf_before_opset_9_is_good_to_float32():
    x = np.concatenate([np.linspace(-6, 6, 999), [1e-20, -1e-5]]).astype(np.float32)
    np.testing.assert_allclose(one("Erf", x).convert(7).run()[0], DEFINITIONS["Erf"](x), 5e-7)


@pytest.mark.parametrize(
    "make",
    [
        lambda x, w: one("Conv", x, w, strides=[2, 1], dilations=[1, 2], pads=[1, 0, 0, 2]),
        lambda x, w: one("Conv", x, w, strides=[2, 2], auto_pad="SAME_LOWER", dynamic=["x0"]),
        lambda x, w: one("ConvTranspose", x, w, strides=[2, 3], pads=[2, 0, 0, 1], group=2),
        lambda x, w: one("AveragePool", x, kernel_shape=[2, 3], auto_pad="SAME_UPPER"),
        lambda x, w: one("GlobalAveragePool", x),
        lambda x, w: one("LRN", x, size=3, alpha=0.5),
        lambda x, w: resize(x, [2, 4, 7, 9], "linear", "half_pixel"),
    ],
)
def test_layers_run_in_float64(make):
    weights = floats(4, 4, 2, 3)
    (single,) = make(IMAGE, weights).expected()
    converted = make(IMAGE.astype(float), weights.astype(float)).convert(18)
    np.testing.assert_allclose(converted.run()[0], single, atol=2e-5)
    assert not converted.notes


def test_the_extreme_of_nothing_is_the_limit_of_the_dtype():
    one("ReduceMax", np.zeros(0, np.int16)).check(18, expected=[np.int16([-32768])])


def test_a_rounded_nan_is_not_taken_for_a_whole_number():
    nodes = Nodes(lambda b, x: b.ReduceMax(b.Cast(b.Floor(x), to=DType.FLOAT64)), SPECIAL[::-1])
    nodes.check(18, expected=[np.array([np.nan])])


def test_float64_is_refused_rather_than_rounded():
    with pytest.raises(UnsupportedModelError, match=r"no kernel for float64.*cast its inputs"):
        one("Det", floats(3, 3, dtype=np.float64)).convert(18)


def test_int64_is_refused_rather_than_rounded():
    with pytest.raises(UnsupportedModelError, match="takes no int64 at opset 5") as caught:
        one("Add", HUGE, 1).convert(5)
    assert [(p.op, p.node, p.opset) for p in caught.value.problems] == [("Source", "the/node", 6)]


def test_every_obstacle_is_reported():
    both = Nodes(lambda b, x: [b.NonZero(x), b.Det(x)], floats(3, 3))
    with pytest.raises(UnsupportedModelError) as caught:
        both.convert(8)
    assert sorted(problem.opset for problem in caught.value.problems) == [9, 11]


def test_neighboring_promotions_share_their_casts():
    chain = Nodes(lambda b, x: b.Min(b.Max(x, -3), 4), ints(8))
    nodes = chain.check(9).model.graph.node
    assert [node.op_type for node in nodes] == ["Cast", "Max", "Min", "Cast"]


def test_a_supported_node_is_left_alone():
    assert one("LayerNormalization", X, floats(4)).check(17).ops == {"LayerNormalization"}
    assert resize(IMAGE, [2, 4, 10, 18], "nearest", "asymmetric", nearest_mode="floor").check(
        7
    ).ops == {"Upsample"}


def test_opset_10_does_not_slice_a_dynamic_axis_by_constants():
    nodes = Nodes(lambda b, x: [b.Neg(b.Slice(b.Abs(x), [1], [3], [2]))], X, dynamic=True)
    assert "Slice" not in nodes.check(10).ops


@pytest.mark.parametrize("opset", [10, 12])
def test_weights_with_a_scale_per_channel_are_not_requantized(opset):
    def body(b, x):
        zero = b.const(0, DType.INT8)
        levels, scales = b.const(np.int8([[[[127]]], [[[3]]]])), [0.5, 1e-3]
        weights = b.DequantizeLinear(levels, scales, b.const(np.int8([0, 0])), axis=0)
        y = b.Conv(b.DequantizeLinear(x, 1.0, zero), weights, [0.0, 0.0])
        return b.QuantizeLinear(y, 1e-3, zero)

    x = ints(1, 1, 2, 2, low=1, dtype=np.int8)
    converted = Nodes(body, x).check(opset, expected=[np.concatenate([x * 0 + 127, x * 3], 1)])
    assert "QuantizeLinear" not in converted.ops


def test_branches_are_legalized_too():
    def body(b, flag, x):
        return branch(b, flag, lambda b: [b.Round(x)], lambda b: [b.Sign(x)])

    assert not {"Round", "Sign"} & Nodes(body, bools(), X).check(7).ops


@pytest.mark.parametrize("opset", [7, 13, 18])
class TestFaultyKernels:
    def test_extremes_keep_nan(self, opset):
        x = np.float32([[1, np.nan, 2], [-np.inf, 0, np.inf], [-1, -2, -3]])
        for op, function in (("ReduceMax", np.max), ("ReduceMin", np.min)):
            one(op, x, [1], keepdims=0).check(opset, expected=[function(x, 1)])

    def test_integer_sums_are_exact_and_wrap(self, opset):
        for x in (HUGE[2:], HUGE[[0, 2]], np.int32([2**31 - 1, 5])):
            one("ReduceSum", x, keepdims=0).check(opset, expected=[x.sum(dtype=x.dtype)])

    def test_integer_products_are_exact_and_wrap(self, opset):
        x = np.array([[3**20, 3**19, 7], [-5, 2, 1]])
        one("ReduceProd", x, [1], keepdims=0).check(opset, expected=[x.prod(1)])

    def test_an_open_clip_keeps_infinity(self, opset):
        one("Clip", SPECIAL, 0).check(opset, expected=[np.maximum(SPECIAL, 0)])

    def test_the_sign_of_float16_keeps_nan(self, opset):
        x = SPECIAL.astype(np.float16)
        one("Sign", x).check(opset, expected=[np.sign(x)])

    def test_rows_of_strings_are_gathered_whole(self, opset):
        x, rows = words(["a", "b"], ["c", "d"]), np.array([[1, 0, 1]])
        one("Gather", x, rows).check(opset, expected=[x[rows]])

    def test_quantizing_to_int16_saturates_there(self, opset):
        nodes = Nodes(lambda b, x: b.QuantizeLinear(x, 1e-3, b.const(0, DType.INT16)), SPECIAL[3:])
        nodes.check(opset, expected=[np.int16([0, 0, -2500, 3500, -32768])])
