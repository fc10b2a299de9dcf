"""The expected names are those that tf2onnx 1.17 gives for the same calls."""

import ast
import re
import subprocess
import sys

import keras
import onnx
import pytest
import tensorflow as tf
import tf_keras

from tests.readers.models import frozen_graph
from tests.support import assert_same, run_onnx, weights
from tfconv import UnsupportedModelError, UsageError, convert, convert_graph

Spec = tf.TensorSpec


def names(result):
    model, storage = result
    assert storage is None
    return [x.name for x in model.graph.input], [y.name for y in model.graph.output]


@pytest.mark.parametrize(
    ("function", "signature", "expected"),
    [
        (
            lambda a, b: (a + b, a * b),
            [Spec([None, 2]), Spec([2], name="my b")],
            (["a", "my b"], ["Identity:0", "Identity_1:0"]),
        ),
        (lambda a: {"z": a + 1, "k": a * 2}, [Spec([2], name="Inp")], (["Inp"], ["k", "z"])),
        (
            lambda a: a["p"] + a["q"],
            [{"q": Spec([2]), "p": Spec([2])}],
            (["a_p", "a_q"], ["Identity:0"]),
        ),
    ],
)
def test_from_function(function, signature, expected):
    assert names(convert.from_function(tf.function(function), signature)) == expected


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras3", "keras2"])
def test_from_keras(library):
    x = library.Input((3,), name="feat")
    head, aux = (library.layers.Dense(2, name=name)(x) for name in ("head", "aux"))
    assert names(convert.from_keras(library.Model(x, head))) == (["feat"], ["head"])
    listed = convert.from_keras(library.Model(x, [head, aux]), [Spec([None, 3], name="x")], 13)
    assert names(listed) == (["x"], ["head", "aux"])
    model = library.Model(x, {"z": head, "b": aux})
    keyed = convert.from_keras(model, [Spec([None, 3])])
    assert names(keyed) == (["args_0"], ["aux", "head"])
    sample = weights(2, 3)
    assert_same(run_onnx(keyed[0], {"args_0": sample})["head"], model(sample)["z"].numpy())


def test_from_graph_def_with_a_large_model(tmp_path):
    kernel = weights(3, 2000)
    with tf.Graph().as_default() as graph:
        tf.matmul(tf.compat.v1.placeholder(tf.float32, [None, 3], "x"), kernel, name="y")
    model, storage = convert.from_graph_def(
        graph.as_graph_def(),
        "mine",
        ["x:0"],
        ["y:0"],
        shape_override={"x:0": [5, 3]},
        tensors_to_rename={"y:0": "result"},
        large_model=True,
    )
    for name, data in storage.name_to_tensor_data.items():
        (tmp_path / name).write_bytes(data)
    onnx.load_external_data_for_model(model, str(tmp_path))
    sample = weights(5, 3)
    assert model.graph.name == "mine"
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 5
    assert_same(run_onnx(model, {"x:0": sample})["result"], sample @ kernel)


def test_from_tflite_uses_tensor_names(tmp_path):
    root = tf.Module()
    root.serve = tf.function(lambda x: {"y": tf.tanh(x)}, input_signature=[Spec([2], name="x")])
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [root.serve.get_concrete_function()], root
    )
    (tmp_path / "m.tflite").write_bytes(converter.convert())
    result = convert.from_tflite(str(tmp_path / "m.tflite"), output_path=tmp_path / "m.onnx")
    assert names(result) == (["serving_default_x:0"], ["PartitionedCall:0"])
    assert onnx.load(tmp_path / "m.onnx") == result[0]


def test_tf2onnx_handlers_are_refused_with_the_way_out():
    with pytest.raises(UsageError, match="handlers="):
        convert.from_function(tf.function(tf.abs), [Spec([2])], custom_op_handlers={"Abs": print})


def test_the_calls_need_only_the_package_imported():
    program = "import tfconv; assert callable(tfconv.convert.from_keras)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    ("library", "expected"),
    [(keras, ["Identity:0", "Identity_1:0"]), (tf_keras, ["output_1", "output_2"])],
    ids=["keras3", "keras2"],
)
def test_from_keras_with_a_subclassed_model(library, expected):
    class Pair(library.Model):
        def call(self, x):
            return x + 1, x * 2

    model, sample = Pair(), weights(2, 3)
    model(sample)
    result = convert.from_keras(model, [Spec([None, 3], name="x")], verify=False)
    assert names(result) == (["x"], expected)
    assert_same(run_onnx(result[0], {"x": sample})[expected[1]], sample * 2)
    if library is tf_keras:
        assert names(convert.from_keras(model, verify=False)) == (["input_1"], expected)


def test_from_keras_takes_the_names_of_its_graph():
    x = keras.Input((4, 5, 3))
    model, _ = convert.from_keras(
        keras.Model({"image": x}, keras.layers.ReLU()(x)),
        [{"image": Spec([None, 4, 5, 3])}],
        shape_override={"args_0_image:0": [1, 4, 5, 3]},
        outputs_as_nchw=["Identity:0"],
        verify=False,
    )
    assert [x.name for x in model.graph.input] == ["args_0_image"]
    assert [dim.dim_value for dim in model.graph.output[0].type.tensor_type.shape.dim] == [
        1,
        3,
        4,
        5,
    ]


def test_a_shape_for_an_inner_tensor_does_not_cut_the_graph():
    result = convert.from_graph_def(
        frozen_graph(), None, ["x:0"], ["y:0"], shape_override={"double:0": [2, 3]}, verify=False
    )
    assert names(result) == (["x:0"], ["y:0"])


def test_a_python_object_in_the_signature_is_no_input():
    class Settings:
        name, gain = "loud", 3.0

    function = tf.function(lambda pair, s: s.gain * pair[0] + pair[1], autograph=False)
    signature = [[Spec([None]), Spec([None])], Settings()]
    result = convert.from_function(function, signature, shape_override={"pair_0:0": [2]})
    assert names(result) == (["pair_0", "pair_1"], ["Identity:0"])
    x = weights(2)
    assert_same(run_onnx(result[0], {"pair_0": x, "pair_1": x})["Identity:0"], 4 * x)


def test_opset_0_is_the_default_in_these_calls_only():
    model, _ = convert.from_graph_def(frozen_graph(), opset=0, verify=False)
    assert model.opset_import[0].version == 18
    with pytest.raises(UsageError, match="opset 0"):
        convert_graph(frozen_graph(), opset=0)


def test_nested_specs_without_names_are_named_by_their_place():
    a, b, rows = keras.Input((2,)), keras.Input((2,)), Spec([None, 2])
    y = keras.layers.Add(name="y")([a, b])
    listed = convert.from_keras(keras.Model([a, b], y), [[rows, rows]], verify=False)
    assert names(listed) == (["args_0_0", "args_0_1"], ["y"])
    keyed = convert.from_keras(keras.Model({"u": [a, b]}, y), [{"u": [rows, rows]}], verify=False)
    assert names(keyed) == (["args_0_u_0", "args_0_u_1"], ["y"])


def test_a_missing_shape_is_asked_for_as_shape_override():
    function, signature = tf.function(lambda x: x + 1), [Spec(None, name="x")]
    with pytest.raises(UnsupportedModelError, match="shape_override=") as refusal:
        convert.from_function(function, signature, verify=False)
    assert "--inputs" not in str(refusal.value)
    advised = ast.literal_eval(re.search(r"shape_override=({.*?})", str(refusal.value))[1])
    result = convert.from_function(function, signature, shape_override=advised, verify=False)
    assert names(result) == (["x"], ["Identity:0"])
