"""Named dims, and inputs that come as int64."""

import numpy as np
import pytest
import tensorflow as tf

import tfconv
from tests.support import assert_same, run_onnx
from tfconv.cli import main

TABLE = np.arange(30, dtype=np.float32).reshape(10, 3)
NAMED = "mask[batch,steps],ids[batch,steps]"


def embed(ids, mask):
    rows = tf.gather(TABLE, ids) * tf.expand_dims(tf.cast(mask, tf.float32), 2)
    return {"rows": rows, "total": tf.reduce_sum(rows, 1)}


def traced(ids=(None, None), mask=(None, None)):
    specs = tf.TensorSpec(ids, tf.int32, "ids"), tf.TensorSpec(mask, tf.bool, "mask")
    return tf.function(embed).get_concrete_function(*specs)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boundary") / "model"
    tf.saved_model.save(tf.Module(), folder, signatures=traced())
    return folder


def shapes(model):
    return {
        value.name: [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in (*model.graph.input, *model.graph.output)
    }


@pytest.mark.parametrize("is_lite", [False, True])
def test_names_reach_the_inputs_and_outputs(saved, tmp_path, is_lite):
    if is_lite:
        flatbuffer = tf.lite.TFLiteConverter.from_saved_model(str(saved)).convert()
        (saved := tmp_path / "model.tflite").write_bytes(flatbuffer)
    assert shapes(tfconv.convert_graph(saved, inputs=NAMED, verify=False).model) == {
        "ids": ["batch", "steps"],
        "mask": ["batch", "steps"],
        "rows": ["batch", "steps", 3],
        "total": ["batch", 3],
    }


def test_a_name_on_a_fixed_dim_fixes_the_others():
    conversion = tfconv.convert_graph(traced(ids=(None, 4)), inputs=NAMED, verify=False)
    assert shapes(conversion.model)["mask"] == ["batch", 4]
    assert any("only a batch can be made dynamic" in note for note in conversion.notes)


def test_one_name_cannot_be_two_sizes():
    with pytest.raises(
        tfconv.UsageError, match="must be one size, but the model has 1 in 'mask' and 4 in"
    ):
        tfconv.convert_graph(traced((None, 4), (None, 1)), inputs=NAMED, verify=False)


def test_int64_inputs_give_the_same_results(saved):
    conversion = tfconv.convert_graph(
        saved, rename_inputs={"ids": "tokens"}, inputs_as_int64="tokens,mask", verify=False
    )
    ids, mask = np.int64([[1, 9, 4]]), np.int64([[1, 0, 1]])
    actual = run_onnx(conversion.model, {"tokens": ids, "mask": mask})
    assert_same(actual["rows"], embed(ids, mask > 0)["rows"].numpy())


def test_the_flags_are_verified(saved, tmp_path, capsys):
    flags = ["--inputs", NAMED, "--inputs-as-int64", "ids,mask"]
    assert main([str(saved), *flags, "-o", str(tmp_path / "model.onnx")]) == 0
    assert "not verified" not in capsys.readouterr().out


def test_a_float_input_cannot_come_as_int64():
    function = tf.function(tf.sin).get_concrete_function(tf.TensorSpec([2], name="x"))
    with pytest.raises(tfconv.UsageError, match="'x' is float32; only integer and bool"):
        tfconv.convert_graph(function, inputs_as_int64="x", verify=False)
