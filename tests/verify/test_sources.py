"""Each kind of source runs in TensorFlow as the user's own file."""

import gc

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.verify.models import (
    assert_blames,
    assert_unverified,
    assert_verified,
    frozen,
    outcome,
    saved,
    sigmoid_for_tanh,
    spec,
    v1,
    verification,
    weights,
)
from tfconv.cli import main
from tfconv.verify.runtimes import c_api

WRONG_TANH = {"Tanh": sigmoid_for_tanh}


@pytest.fixture(params=["C", "Python"])
def either_api(request, monkeypatch):
    if request.param == "Python":
        monkeypatch.setattr(c_api, "find_library", lambda: None)


def first_generation(save):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        hidden = tf.matmul(x, v1.Variable(weights(3, 4)), name="hidden")
        y = tf.identity(tf.tanh(hidden, "squash") + 1, "y")
        session.run(v1.global_variables_initializer())
        save(session, x, y)


@pytest.mark.usefixtures("either_api")
def test_a_checkpoint(tmp_path):
    first_generation(lambda session, x, y: v1.train.Saver().save(session, str(tmp_path / "ckpt")))
    assert_verified(verification(tmp_path / "ckpt.meta", outputs="y"))
    found = verification(tmp_path / "ckpt.meta", outputs="y", handlers=WRONG_TANH)
    assert_blames(found, "Tanh", "squash")


@pytest.mark.usefixtures("either_api")
def test_a_saved_model_with_tags_signatures_and_a_cut(tmp_path):
    def save(session, x, y):
        builder = v1.saved_model.Builder(str(tmp_path / "model"))
        predict = v1.saved_model.predict_signature_def
        builder.add_meta_graph_and_variables(session, ["train"])
        signatures = {"echo": predict({"a": x}, {"b": x}), "score": predict({"a": x}, {"b": y})}
        builder.add_meta_graph(["fast", "serve"], signatures)
        builder.save(as_text=True)

    first_generation(save)
    for choice in ({}, {"signature": "echo"}, {"inputs": "hidden:0[-1,4]"}):
        options = {"tag": "serve,fast", "signature": "score"} | choice
        assert_verified(verification(tmp_path / "model", **options))


@pytest.mark.usefixtures("either_api")
def test_a_text_graph_with_strings(tmp_path):
    definition = frozen(lambda x: tf.gather(["a", "é" * 40, ""], x), spec(None, dtype=tf.int32))
    (tmp_path / "graph.pbtxt").write_text(str(definition))
    assert_verified(verification(tmp_path / "graph.pbtxt"))


@pytest.mark.parametrize("expose_state", [False, True])
def test_every_sample_starts_from_the_saved_state(tmp_path, expose_state):
    total = tf.Variable([1.0, 2.0])
    source = saved(tmp_path, lambda x: tf.tanh(total.assign_add(x)), spec(2), tracked=total)
    assert_verified(verification(source, expose_state=expose_state))
    assert_blames(verification(source, expose_state=expose_state, handlers=WRONG_TANH), "Tanh")


def test_a_module_of_keras_layers_whose_restore_op_is_broken(tmp_path):
    layer = keras.layers.Dense(3, activation="tanh")
    layer.build((None, 2))
    source = saved(tmp_path, lambda x: layer(x) + 1, spec(None, 2), tracked=layer)
    gc.collect()  # A child would not know the traced functions, whose names the file reuses.
    assert_verified(verification(source))
    assert_blames(verification(source, handlers=WRONG_TANH), "Tanh")


def test_cuts_inside_functions(tmp_path):
    scale = tf.Variable(3.0)

    @tf.function
    def head(x):
        return tf.tanh(tf.multiply(x, scale, "scaled"), "squash") + 1

    def body(records):
        features = {"x": tf.io.FixedLenFeature([2], tf.float32)}
        return head(tf.identity(tf.io.parse_example(records, features)["x"], "parsed"))

    source = saved(tmp_path, body, spec(None, dtype=tf.string), tracked=scale)
    outer = "StatefulPartitionedCall/StatefulPartitionedCall"
    inner = f"{outer}/StatefulPartitionedCall"
    for cut in (
        {"inputs": f"{outer}/parsed:0[-1,2]"},
        {"inputs": f"{inner}/scaled:0[-1,2]", "outputs": f"{inner}/squash:0"},
    ):
        assert_verified(verification(source, **cut))
        assert_blames(verification(source, handlers=WRONG_TANH, **cut), "Tanh", f"{inner}/squash")


def test_a_concrete_function_of_a_saved_model(tmp_path):
    class Scaler(tf.Module):
        def __init__(self):
            self.scale = tf.Variable(3.0)

        @tf.function(input_signature=[tf.TensorSpec([None], name="Input")])
        def __call__(self, x):
            return tf.tanh(x) * self.scale

    tf.saved_model.save(Scaler(), str(tmp_path))
    assert_verified(verification(tmp_path, concrete_function=0))
    assert verification(tmp_path, concrete_function=0, handlers=WRONG_TANH).status == "mismatch"


def test_a_keras_file(tmp_path):
    keras.Sequential([keras.Input([3]), keras.layers.Dense(2, "tanh")]).save(tmp_path / "m.keras")
    assert_verified(verification(tmp_path / "m.keras"))


def test_a_live_function_keeps_its_state():
    calls = tf.Variable(0.0)
    function = tf.function(lambda x: x + calls.assign_add(1), input_signature=[spec(2)])
    assert_verified(verification(function))
    assert calls.numpy() == 0


def test_a_model_that_writes_a_file_is_not_run(tmp_path):
    def body(x):
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "written"), "text")]):
            return x + 1

    assert_unverified(outcome(body, spec(2)), "WriteFile")
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize("opset", [1, 6])
def test_an_opset_that_onnxruntime_does_not_run(opset):
    def body(x):
        return tf.tanh(x + weights(3))

    assert_verified(outcome(body, spec(2, 3), opset=opset))
    assert_blames(outcome(body, spec(2, 3), opset=opset, handlers=WRONG_TANH), "Tanh")


def test_a_model_with_external_data(tmp_path):
    definition = frozen(lambda x: x @ weights(100, 100), spec(None, 100))
    source, result = tmp_path / "graph.pb", tmp_path / "m.onnx"
    source.write_bytes(definition.SerializeToString())
    assert main([str(source), "--output", str(result), "--external-data", "--no-verify"]) == 0
    assert main(["verify", str(source), str(result)]) == 0
    (data,) = set(tmp_path.iterdir()) - {source, result}
    np.zeros(data.stat().st_size, np.uint8).tofile(data)
    assert main(["verify", str(source), str(result)]) == 3


@pytest.mark.usefixtures("either_api")
def test_bfloat16_at_the_boundary():
    x = spec(None, 3, dtype=tf.bfloat16)
    assert_verified(outcome(tf.tanh, x))
    assert_blames(outcome(tf.tanh, x, handlers=WRONG_TANH), "Tanh")
