"""`tfconv verify` judges a model that another tool made."""

import onnx
import pytest
import tensorflow as tf

from tests.verify.models import saved, spec, weights
from tfconv.cli import main


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    def body(left, right, unused):
        return {"sum": left + right, "gap": left - right}

    return saved(tmp_path_factory.mktemp("source"), body, *[spec(None, 2)] * 3)


def status(source, inputs, outputs, gap="Sub"):
    """`inputs` stand for left and right, and `outputs` for gap and sum, in either order."""
    nodes = [
        onnx.helper.make_node(op, sorted(inputs), [name])
        for op, name in zip([gap, "Add"], sorted(outputs), strict=True)
    ]
    ends = [
        [onnx.helper.make_tensor_value_info(name, 1, ["n", 2]) for name in names]
        for names in (inputs, outputs)
    ]
    graph, opsets = onnx.helper.make_graph(nodes, "g", *ends), [onnx.helper.make_opsetid("", 13)]
    path = source.parent / "other.onnx"
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=7), path)
    return main(["verify", str(source), str(path)])


@pytest.mark.parametrize(
    ("inputs", "outputs"),
    [
        (["right", "left"], ["sum", "gap"]),
        (["right:0", "left:0"], ["sum:0", "gap:0"]),
        (["serving_default_right:0", "serving_default_left:0"], ["sum", "gap"]),
        (["a", "b"], ["c", "d"]),
    ],
)
def test_names_match_by_key_tensor_or_position(source, inputs, outputs):
    assert status(source, inputs, outputs) == 0


def test_other_results_are_a_mismatch(source, capsys):
    assert status(source, ["left", "right"], ["gap", "sum"], "Mul") == 3
    assert "output 'gap' differs" in capsys.readouterr().err


def test_a_model_that_does_not_load_is_a_mismatch(source, capsys):
    assert status(source, ["left", "right"], ["gap", "sum"], "And") == 3
    assert "onnxruntime cannot load the model" in capsys.readouterr().err


@pytest.mark.parametrize(("axis", "expected"), [(1, 0), (0, 3)])
def test_ids_may_be_int64(tmp_path, axis, expected):
    table = weights(9, 4)

    def body(ids):
        return tf.argmax(tf.gather(table, ids), 1, tf.int32)

    make = onnx.helper
    nodes = [
        make.make_node("Gather", ["table", "ids"], ["rows"]),
        make.make_node("ArgMax", ["rows"], ["best"], axis=axis, keepdims=0),
    ]
    ends = [[make.make_tensor_value_info(name, 7, ["n"])] for name in ("ids", "best")]
    graph = make.make_graph(nodes, "g", *ends, [onnx.numpy_helper.from_array(table, "table")])
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 13)], ir_version=7)
    onnx.save(model, tmp_path / "other.onnx")
    source = saved(tmp_path / "source", body, spec(None, dtype=tf.int32))
    assert main(["verify", str(source), str(tmp_path / "other.onnx")]) == expected
