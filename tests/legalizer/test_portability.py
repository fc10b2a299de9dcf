"""The default forms that other runtimes need, and what their profiles rewrite.

Each case also runs in those of OpenVINO, OpenCV and tract that are installed.
"""

import numpy as np
import onnx
import pytest

from tests.legalizer.harness import Nodes, assert_same, floats, ints, one
from tfconv.errors import UnsupportedModelError
from tfconv.ir import Builder, DType, Origin
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import dim, pad_axis, reshape
from tfconv.target import Target
from tfconv.target.inspection import check_model
from tfconv.target.restrictions import DEFAULT_ACTIVATIONS
from tfconv.verify.runtimes.other_runtimes import SESSIONS

X, IMAGE = floats(2, 3, 4), floats(1, 2, 4, 4)
GATES = {"GRU": 3, "LSTM": 4, "RNN": 1}


def weights(*shape):
    return np.random.default_rng(shape).uniform(-0.5, 0.5, shape).tolist()


def recurrent(op, *rest, dynamic=False, **attrs):
    rows, sides = 2 * GATES[op], 1 + (attrs.get("direction") == "bidirectional")
    parameters = weights(sides, rows, 4), weights(sides, rows, 2), weights(sides, 2 * rows)
    attrs |= {"outputs": 2 + (op == "LSTM"), "hidden_size": 2, "dynamic": dynamic}
    return one(op, floats(5, 3, 4), *parameters, *rest, **attrs)


def run_in(runtime, converted, folder):
    """Compare with onnxruntime, if `runtime` is installed."""
    if SESSIONS[runtime].is_installed():
        onnx.save(converted.model, folder / "model.onnx")
        session = SESSIONS[runtime](folder / "model.onnx")
        results = session.run(converted.feed, session.interface().outputs)
        for actual, expected in zip(results, converted.run(), strict=True):
            assert actual.shape == expected.shape
            np.testing.assert_allclose(
                actual, expected, atol=1.01 if actual.itemsize == 1 else 1e-4
            )


def nodes_of(converted, op):
    return [node for node in converted.model.graph.node if node.op_type == op]


def attributes(converted, op):
    return [{a.name for a in node.attribute} for node in nodes_of(converted, op)]


def test_resize_names_its_mode(tmp_path):
    converted = one("Resize", IMAGE, None, [1.0, 1.0, 2.0, 2.0]).check(13)
    assert attributes(converted, "Resize") == [{"mode"}]
    run_in("opencv", converted, tmp_path)


def test_only_a_true_hard_swish_looks_like_one(tmp_path):
    def gates(b, x, y):
        return [b.Mul(x, b.HardSigmoid(z, alpha=1 / 6, beta=0.5)) for z in (x, y)]

    converted = Nodes(gates, X, -X).check(13)
    assert attributes(converted, "HardSigmoid") == [{"alpha", "beta"}, {"alpha"}]
    run_in("opencv", converted, tmp_path)


def test_the_bias_of_a_product_is_a_vector(tmp_path):
    converted = Nodes(lambda b, x: b.Add(b.MatMul(x, weights(4, 2)), [[[1.0, 2.0]]]), X).check(13)
    assert sorted(list(x.dims) for x in converted.model.graph.initializer) == [[2], [4, 2]]
    run_in("opencv", converted, tmp_path)


def test_a_bias_that_adds_axes_keeps_them():
    Nodes(lambda b, x: b.Add(b.MatMul(x, weights(4, 2)), [[[1.0, 2.0]]]), X[0]).check(13)


def attention(b, x, mask):
    def heads(order):
        projected = b.Add(b.MatMul(x, np.multiply(weights(4, 4), order[2]).tolist()), [0.5] * 4)
        return b.Transpose(b.Reshape(projected, [0, 0, 2, 2]), perm=order)

    scores = b.Div(b.MatMul(heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), 2**0.5)
    bias = b.Mul(b.Sub(1, b.Unsqueeze(mask, [1, 2])), -1e4)
    return b.Softmax(b.Add(scores, bias), axis=3)


def test_a_mask_is_written_before_its_attention():
    converted = Nodes(attention, X / 9, np.float32([[1, 1, 0], [1, 0, 0]])).check(13)
    ops = [node.op_type for node in converted.model.graph.node]
    assert ops.index("Mul") < ops.index("MatMul")


def test_a_mask_that_follows_from_the_queries_stays_behind_them():
    def body(b, x):
        queries = b.MatMul(x, weights(4, 4))
        scores = b.MatMul(queries, b.Transpose(x, perm=[0, 2, 1]))
        return b.Softmax(b.Add(scores, b.ReduceSum(queries, [2])))

    Nodes(body, X / 3).check(13)


def summed_rows(b, x):
    def add_row(b, iteration, total):
        row = b.ReduceSum(b.Concat(b.Gather(x, iteration), total, axis=0), [0])
        return Step([b.Add(total, row)], [row])

    return loop(b, add_row, [b.Gather(x, 0)], count=2)


def test_a_loop_gathers_by_a_scalar_and_copies_its_final_values(tmp_path):
    converted = Nodes(summed_rows, X).check(13)
    (body,) = (attribute.g for attribute in nodes_of(converted, "Loop")[0].attribute)
    assert [node.op_type for node in body.node[:2]] == ["Reshape", "Gather"]
    assert len(nodes_of(converted, "Identity")) == 1
    run_in("opencv", converted, tmp_path)


def test_a_loop_starts_from_copies_of_shared_values(tmp_path):
    def body(b, x):
        start = b.Abs(x)
        pair = loop(b, lambda b, _, y, z: Step([b.Add(y, z), b.Neg(z)]), [start] * 2, count=3)
        return b.Sum(*pair, start)

    converted = Nodes(body, X).check(13)
    assert len({node.input[0] for node in nodes_of(converted, "Cast")}) == 2
    run_in("opencv", converted, tmp_path)


@pytest.mark.parametrize(
    ("between", "zero", "is_clipped"),
    [
        ("Softmax", np.uint8(0), True),
        ("Identity", np.int8(-128), True),
        ("Sigmoid", np.uint8(0), False),
    ],
)
def test_what_tract_would_tabulate_wrongly_is_clipped(between, zero, is_clipped, tmp_path):
    def body(b, levels):
        x = b.apply(between, b.DequantizeLinear(levels, 0.01, b.const(np.uint8(9))))
        return b.QuantizeLinear(x, 1 / 256, b.const(zero))

    converted = Nodes(body, ints(2, 8, low=0, high=255, dtype=np.uint8)).check(13)
    assert ("Clip" in converted.ops) == is_clipped
    run_in("tract", converted, tmp_path)


@pytest.mark.parametrize("shape", [(2, 3), (0, 3), (2, 0)])
def test_a_reshape_that_may_be_empty_needs_no_bool(shape, tmp_path):
    def body(b, x):
        return reshape(b, x, dim(b, x, 1), dim(b, x, 0))

    converted = Nodes(body, floats(*shape), dynamic=True).check(13)
    assert "Cast" not in converted.ops
    run_in("openvino", converted, tmp_path)


@pytest.mark.parametrize("sizes", [[-1, 2], [6, 1]])
def test_a_reshape_to_run_time_sizes_takes_minus_one(sizes):
    one("Reshape", floats(2, 3), np.array(sizes), allowzero=1).check(13)


@pytest.mark.parametrize("kept", [0, 2, 6])
def test_rows_are_padded_to_a_fixed_number_without_a_pad(kept, tmp_path):
    def body(b, x, flags):
        rows = b.Gather(x, b.Gather(b.NonZero(flags), 0))
        return pad_axis(b, rows, 0, 0, b.Sub(4, dim(b, rows, 0)))

    converted = Nodes(body, floats(6, 2), np.arange(6) < kept).check(13)
    assert converted.ops == {"Concat", "Gather", "NonZero", "Slice"}
    run_in("openvino", converted, tmp_path)


def test_an_int32_bias_is_arranged_before_it_is_dequantized():
    def body(b, x):
        bias = b.DequantizeLinear(b.const([1, -2, 3], DType.INT32), 0.5)
        return b.Add(x, b.Unsqueeze(bias, [1]))

    assert Nodes(body, X).check(13).ops == {"Add", "DequantizeLinear"}


@pytest.mark.parametrize("op", GATES)
def test_lengths_come_with_a_clip_that_does_nothing(op, tmp_path):
    converted = recurrent(op, np.int32([5, 2, 1])).check(13)
    assert "clip" in attributes(converted, op)[0]
    assert "clip" not in attributes(recurrent(op, dynamic=True).check(13), op)[0]
    run_in("openvino", converted, tmp_path)


@pytest.mark.parametrize("op", GATES)
def test_default_activations_are_not_listed_for_two_directions(op, tmp_path):
    attrs = {"direction": "bidirectional", "activations": DEFAULT_ACTIVATIONS[op] * 2}
    converted = recurrent(op, **attrs).check(13)
    assert "activations" not in attributes(converted, op)[0]
    run_in("opencv", converted, tmp_path)
    masked = recurrent(op, np.int32([5, 2, 1]), **attrs).check(13)
    assert ("activations" in attributes(masked, op)[0]) == (op == "LSTM")


LENGTHS, STATE = np.int32([5, 2, 1]), floats(2, 3, 2) / 3
CELLS = [
    recurrent("LSTM", activations=["Sigmoid", "Relu", "Relu"]),
    recurrent("LSTM", LENGTHS, STATE, -STATE, weights(2, 6), direction="bidirectional"),
    recurrent("LSTM", LENGTHS, clip=0.5, direction="reverse"),
    recurrent("GRU", LENGTHS, STATE[:1]),
    recurrent("GRU", direction="reverse", linear_before_reset=1, dynamic=True),
    recurrent(
        "GRU",
        activations=["HardSigmoid", "LeakyRelu"],
        activation_alpha=[0.3, 0.1],
        activation_beta=[0.4],
    ),
    recurrent("RNN", activations=["Softsign"]),
]


@pytest.mark.parametrize("runtime", SESSIONS)
@pytest.mark.parametrize("nodes", CELLS, ids=lambda nodes: nodes.op)
def test_a_profile_rewrites_the_recurrent_forms_that_its_runtime_lacks(nodes, runtime, tmp_path):
    converted = nodes.check(None, runtime)
    assert check_model(converted.model, Target(None, runtime)) == []
    if runtime == "tract":
        assert "Scan" in converted.ops and nodes.op not in converted.ops
    run_in(runtime, converted, tmp_path)


@pytest.mark.parametrize("op", GATES)
def test_a_recurrent_layer_runs_in_float64(op):
    single = recurrent(op)

    def body(b, x):
        (node,) = single.build(Target())[0].nodes()
        parameters = [b.const(each.array, DType.FLOAT64) for each in node.inputs[1:]]
        return b.emit(op, [x, *parameters], node.attrs, len(node.outputs))

    results = Nodes(body, single.feed["x0"].astype(float)).convert(18).run()
    for actual, expected in zip(results, single.expected(), strict=True):
        assert actual.dtype == np.float64
        assert_same(actual.astype(np.float32), expected, op)


def test_a_counted_loop_becomes_a_scan(tmp_path):
    converted = Nodes(summed_rows, X).check(None, "tract")
    assert "Scan" in converted.ops and "Loop" not in converted.ops
    run_in("tract", converted, tmp_path)


def test_no_node_is_named_as_an_input(tmp_path):
    def body(b, x):
        return Builder(b.context, b.graph, Origin("Source", x.name)).Abs(x)

    converted = Nodes(body, X).check(13)
    assert [node.name for node in converted.model.graph.node] == ["x0/Abs"]
    run_in("tract", converted, tmp_path)


@pytest.mark.parametrize("opset", [13, 18])
def test_computed_statistics_are_arithmetic_for_tract(opset, tmp_path):
    nodes = one("BatchNormalization", IMAGE, [1.0, 2.0], [0.0, 1.0], floats(2), abs(floats(2)))
    converted = nodes.check(opset, "tract")
    assert "BatchNormalization" not in converted.ops
    run_in("tract", converted, tmp_path)


def test_a_loop_with_sizes_that_depend_on_data_is_refused_for_tract():
    def count(b, x):
        return loop(b, lambda b, i: Step([], [b.Size(b.NonZero(b.Gather(x, i)))]), [], count=2)

    with pytest.raises(UnsupportedModelError, match="Loop, which is not among the ops of tract"):
        Nodes(count, X).convert(None, "tract")
