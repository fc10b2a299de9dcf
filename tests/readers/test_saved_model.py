import shutil
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tests.readers.models import (
    ROWS,
    X,
    assert_gives,
    assert_like_tensorflow,
    frozen_graph,
    input_names,
    read,
    save,
    save_v1,
    session,
    v1,
)
from tfconv.errors import ReadError

HIDDEN = X @ np.arange(12, dtype=np.float32).reshape(3, 4)
RESULTS = {"y": np.maximum(HIDDEN, 0), "z": -HIDDEN}


def test_the_folder_or_its_graph_file_may_be_passed(dense):
    for source in (dense, f"{dense}/", dense / "saved_model.pb"):
        assert_gives(source, {"x": X}, RESULTS)


def test_the_graph_may_be_text(dense):
    graph = SavedModel.FromString((dense / "saved_model.pb").read_bytes())
    (dense / "saved_model.pb").unlink()
    (dense / "saved_model.pbtxt").write_text(str(graph), "utf-8-sig", newline="\r\n")
    assert_gives(dense, {"x": X}, RESULTS)


def test_a_serving_folder_gives_its_newest_version(dense, tmp_path):
    shutil.copytree(dense, tmp_path / "served" / "10")
    (shutil.copytree(dense, tmp_path / "served" / "9") / "saved_model.pb").write_bytes(b"")
    model = read(tmp_path / "served")
    assert model.notes == ["Read version 10, the newest of 2 in the folder."]
    assert model.original.location.name == "served"


def test_a_frozen_graph_named_like_a_saved_model_is_read_as_what_it_is(dense):
    (dense / "saved_model.pb").write_bytes(frozen_graph().SerializeToString())
    assert read(dense).original.location.format.name == "graphdef"


def test_outputs_are_chosen_by_key(dense):
    assert_gives(dense, {"x": X}, {"z": RESULTS["z"]}, inputs="x:0[2,3]", outputs="z")


def test_a_call_can_be_cut_inside(dense):
    hidden = next(node.name for node in read(dense).graph.nodes() if node.op == "MatMul") + ":0"
    assert_gives(dense, {"x": X}, {hidden: HIDDEN}, outputs=[hidden])
    assert_gives(dense, {hidden: HIDDEN}, RESULTS, inputs=[hidden])


def test_a_hazard_is_found_from_a_tensor_inside_a_call(tmp_path):
    save(tmp_path, lambda x: -tf.numpy_function(abs, [x], tf.float32))
    inner = next(node.name for node in read(tmp_path).graph.nodes() if node.op == "Neg")
    assert "calls Python" in read(tmp_path, outputs=[inner]).original.hazard


def test_graph_names_are_those_of_the_function(dense):
    model = read(dense, use_graph_names=True)
    assert (input_names(model), model.output_names) == (["x:0"], ["Identity:0", "Identity_1:0"])


def test_unused_inputs_stay_and_names_are_in_natural_order(tmp_path):
    specs = [tf.TensorSpec([], tf.float32, name) for name in ("unused", "in_10", "in_2")]
    model = read(save(tmp_path, lambda _, a, b: [a + b * i for i in range(11)], *specs))
    assert input_names(model) == ["in_2", "in_10", "unused"]
    assert model.output_names == [f"output_{i}" for i in range(11)]


def test_keras_3_layers_in_a_module_get_their_weights(tmp_path):
    layer = keras.layers.Dense(2)
    layer.build((None, 3))
    assert_like_tensorflow(save(tmp_path, lambda x: layer(x), tracked=layer), {"x": X})


def test_one_of_several_signatures_must_be_chosen(tmp_path):
    root = tf.Module()
    root.twice = tf.function(lambda x: 2 * x, input_signature=[ROWS])
    root.thrice = tf.function(lambda x: 3 * x, input_signature=[ROWS])
    tf.saved_model.save(root, str(tmp_path), {"twice": root.twice, "thrice": root.thrice})
    assert_gives(tmp_path, {"x": X}, {"output_0": 3 * X}, signature="thrice")
    with pytest.raises(ReadError, match="'thrice', 'twice'; pick with --signature-def"):
        read(tmp_path)
    with pytest.raises(ReadError, match="nearest first, it has 'twice', 'thrice'"):
        read(tmp_path, signature="twce")


def test_a_concrete_function_needs_no_signature(tmp_path):
    class Model(tf.Module):
        def __init__(self):
            self.gain, self.bias = tf.Variable(3.0), tf.constant([1.0, 2.0, 3.0])
            entries = tf.lookup.KeyValueTensorInitializer([1, 2], [10.0, 20.0])
            self.table = tf.lookup.StaticHashTable(entries, 0.0)

        @tf.function(autograph=False)
        def __call__(self, x):
            return {"y": x * self.gain + self.bias + self.table.lookup(tf.constant(2))}

    model = Model()
    model.__call__.get_concrete_function(ROWS)
    tf.saved_model.save(model, str(tmp_path), signatures={})
    assert_gives(tmp_path, {"x": X}, {"y": model(tf.constant(X))["y"]}, concrete_function=0)
    with pytest.raises(ReadError, match="__call__ has 1"):
        read(tmp_path, concrete_function=1)
    tf.saved_model.save(tf.Module(), str(tmp_path / "empty"))
    with pytest.raises(ReadError, match="no trace of __call__"):
        read(tmp_path / "empty", concrete_function=0)


def test_tags_choose_among_graphs(tmp_path):
    builder = v1.saved_model.Builder(str(tmp_path / "m"))
    with session() as opened:
        x = v1.placeholder(tf.float32, [None, 3])
        y = x * v1.get_variable("w", initializer=2.0, use_resource=False)
        opened.run(v1.global_variables_initializer())
        save_v1(None, opened, {"x": x}, {"y": y}, builder=builder)
        other = v1.saved_model.predict_signature_def({"x": x}, {"y": -y})
        builder.add_meta_graph(["serve", "gpu"], {"serving_default": other})
        builder.save()
    assert_gives(tmp_path / "m", {"x": X}, {"y": 2 * X})
    assert_gives(tmp_path / "m", {"x": X}, {"y": -2 * X}, tag="gpu,serve")
    with pytest.raises(ReadError, match="nearest first, it has 'serve', 'gpu,serve'"):
        read(tmp_path / "m", tag="serv")


def test_a_hazard_in_an_initializer_is_found(tmp_path):
    with session() as opened:
        x = v1.placeholder(tf.float32, [3])
        v1.add_to_collection(v1.GraphKeys.TABLE_INITIALIZERS, v1.py_func(list, [], []))
        save_v1(tmp_path / "m", opened, {"x": x}, {"y": -x})
    assert "PyFunc, which calls Python" in read(tmp_path / "m").original.hazard


def test_the_saver_is_no_hazard(dense):
    assert read(dense).original.hazard == ""


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_checkpoint_is_found_by_meta_prefix_or_folder(tmp_path, use_resource):
    with session() as opened:
        weight = v1.get_variable("w", initializer=2.0, use_resource=use_resource)
        tf.multiply(v1.placeholder(tf.float32, [None, 3], "x"), weight, "y")
        saver = v1.train.Saver()
        for step in (9, 10):
            opened.run(weight.assign(step))
            prefix = saver.save(opened, str(tmp_path / "model.ckpt"), step)
    for source in (
        f"{prefix}.meta",
        f"{prefix}.index",
        prefix,
        tmp_path,
        tmp_path / "model.ckpt",
        tmp_path / "checkpoint",
    ):
        assert_gives(source, {"x:0": X}, {"y:0": 10 * X})
    (tmp_path / "model.ckpt-10.index").unlink()
    with pytest.raises(ReadError, match=r"10\.index is missing"):
        read(prefix)


def test_the_prediction_is_inferred_in_a_training_graph(tmp_path):
    with session() as opened:
        x, labels = (v1.placeholder(tf.float32, [None, 3], name) for name in ("x", "labels"))
        logits = x * v1.get_variable("w", initializer=2.0)
        tf.negative(logits, "y")
        loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels, logits))
        v1.summary.scalar("loss", loss)
        v1.train.AdamOptimizer().minimize(loss)
        opened.run(v1.global_variables_initializer())
        v1.train.Saver().save(opened, str(tmp_path / "m"))
    assert_gives(tmp_path, {"x:0": X}, {"y:0": -2 * X})


@pytest.mark.parametrize("name", ["hidden:0", "StatefulPartitionedCall/hidden:0"])
def test_the_calls_may_be_left_out_of_a_name(dense, name):
    assert_gives(dense, {"x": X}, {name: HIDDEN}, outputs=[name])


def test_the_ends_may_be_named_as_in_the_function(dense):
    assert_gives(dense, {"x": X}, {"Identity_1:0": -HIDDEN}, inputs="x:0", outputs="Identity_1")


def test_a_short_name_leads_into_the_chosen_signature(tmp_path):
    root = tf.Module()
    signatures = {
        key: tf.function(lambda x, n=n: tf.multiply(x, n, "scaled") + 1).get_concrete_function(ROWS)
        for key, n in (("first", 2.0), ("second", 3.0))
    }
    tf.saved_model.save(root, str(tmp_path), signatures)
    assert_gives(tmp_path, {"x": X}, {"scaled:0": X * 3}, signature="second", outputs="scaled")


def test_a_name_that_fits_two_tensors_is_refused(tmp_path):
    inner = tf.function(lambda x: tf.tanh(x, "squash"))
    folder = save(tmp_path, lambda x: inner(inner(x)))
    with pytest.raises(ReadError, match="may be any of"):
        read(folder, outputs="squash")


@pytest.mark.parametrize("part", ["fingerprint.pb", "variables/variables.index"])
def test_a_part_of_the_folder_points_to_the_whole(dense, part):
    with pytest.raises(ReadError, match="only a part of a SavedModel"):
        read(dense / part)


@pytest.mark.parametrize("to_a_file", [False, True])
def test_printing_is_a_hazard_only_to_a_file(tmp_path, to_a_file):
    def serve(x):
        tf.print(x, output_stream=f"file://{tmp_path}/log" if to_a_file else sys.stderr)
        return x * 2

    assert ("writes files" in read(save(tmp_path, serve)).original.hazard) == to_a_file
