"""Each refusal's advice, given to the command line as it is printed, leads to a model."""

import re
import shlex

import numpy as np
import onnx
import pytest
import tensorflow as tf

import tfconv
from tests.readers.models import ROWS, X, read, run, save, v1, v1_control_flow
from tests.support import weights
from tfconv.cli import main
from tfconv.errors import ReadError

TEXTS = tf.TensorSpec([None], tf.string, "texts")


@pytest.fixture
def follow(tmp_path, capsys):
    """Returns the advice, and the names of the inputs and outputs of the model that it gives."""

    def convert(source, *flags):
        if isinstance(source, tf.Graph):
            source = tf.io.write_graph(source, str(tmp_path), "graph.pb", as_text=False)
        arguments = [str(source), "-o", str(tmp_path / "out.onnx"), *flags]
        assert main(arguments) == 1
        advice = re.findall(
            r"(?:, pass|convert with) (--.*?)(?: or higher)?$", capsys.readouterr().err
        )[-1]
        assert main([*arguments, *shlex.split(advice), "--require-verified"]) == 0
        graph = onnx.load(tmp_path / "out.onnx").graph
        return advice, [x.name for x in graph.input], [y.name for y in graph.output]

    return convert


def test_a_parser_is_cut_off_by_its_features(tmp_path, follow):
    features = {
        "age": tf.io.FixedLenFeature([1], tf.float32),
        "unused": tf.io.FixedLenFeature([1], tf.float32),
        "ids": tf.io.VarLenFeature(tf.float32),
    }

    def serve(texts):
        parsed = tf.io.parse_example(texts, features)
        return parsed["age"] * tf.reduce_sum(parsed["ids"].values)

    advice, inputs, _ = follow(save(tmp_path / "m", serve, TEXTS))
    assert (advice, inputs) == ("--inputs 'ids_values,age'", ["ids_values", "age"])


def test_the_first_parser_op_names_its_features_too(follow):
    with tf.Graph().as_default() as graph:
        *_, (age, size) = tf.raw_ops.ParseExample(
            serialized=v1.placeholder(tf.string, [None]),
            names=tf.constant([], tf.string),
            sparse_keys=["ids"],
            dense_keys=["age", "size"],
            dense_defaults=[[0.0], [0.0]],
            sparse_types=[tf.int64],
            dense_shapes=[[1], [1]],
        )
        tf.subtract(age, size, "y")
    assert follow(graph)[1] == ["age", "size"]
    feed = {"size": X[:, :1], "age": X[:, 1:2]}
    np.testing.assert_array_equal(run(graph, feed, inputs="size,age")["y:0"], X[:, 1:2] - X[:, :1])


def decode_each(texts):
    def decode(text):
        return tf.image.resize(tf.io.decode_jpeg(text, 3), [4, 4])

    images = tf.map_fn(decode, texts, fn_output_signature=tf.float32)
    return tf.nn.conv2d(images, weights(2, 2, 3, 2), 1, "SAME")


def test_a_decoder_in_a_loop_is_cut_off_with_the_loop(tmp_path, follow):
    (name,) = follow(save(tmp_path / "m", decode_each, TEXTS))[1]
    assert "TensorListStack" in name
    with tf.Graph().as_default() as graph, v1_control_flow():
        tf.identity(decode_each(v1.placeholder(tf.string, [None])), "y")
    (name,) = follow(graph, "--outputs", "y")[1]
    assert "TensorArrayGather" in name


def test_all_inputs_that_need_a_shape_are_named_with_a_fitting_rank(follow):
    with tf.Graph().as_default() as graph:
        a, b, c = (v1.placeholder(tf.float32, None, name) for name in "abc")
        rest = v1.placeholder(tf.float32, [2], "rest")
        tf.add_n([tf.reduce_sum(a[:, 0, 0]), tf.reduce_sum(b, [3])[0, 0, 0], tf.norm(c * rest)])
    assert follow(graph)[0] == "--inputs 'a:0[-1,-1,-1],b:0[-1,-1,-1,-1],c:0[-1,-1],rest:0'"


def test_an_output_of_open_rank_gets_a_fixed_batch(tmp_path, follow):
    assert follow(save(tmp_path / "m", lambda x: tf.squeeze(x)))[0] == "--inputs 'x[1,3]'"


def test_an_output_that_cannot_be_converted_is_left_out(tmp_path, follow):
    folder = save(tmp_path / "m", lambda x: {"y": tf.tanh(x), "text": tf.as_string(x)})
    assert follow(folder)[2] == ["y"]


def test_the_larger_side_of_an_unsupported_op_is_kept(follow):
    for is_late in (False, True):
        with tf.Graph().as_default() as graph:
            x = tf.negative(v1.placeholder(tf.float32, [None, 3], "x"), "first")
            x = tf.matmul(x, weights(3, 3), name="layer") if is_late else x
            x = tf.strings.to_number(tf.as_string(x))
            tf.tanh(x if is_late else x @ weights(3, 3), "y")
        _, inputs, outputs = follow(graph)
        assert outputs == ["layer:0"] if is_late else (inputs, outputs) == (["AsString:0"], ["y:0"])


def test_a_target_gets_what_comes_before_in_a_tflite_file(tmp_path, follow):
    save(tmp_path / "m", lambda x: tf.where(tf.tanh(x) > 0))
    lite = tmp_path / "m.tflite"
    lite.write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "m")).convert())
    assert follow(lite, "--target", "tensorrt-7.2")[0].startswith("--outputs")


def test_a_cut_comes_with_the_opset_that_it_needs(tmp_path, follow):
    folder = save(tmp_path / "m", lambda x: tf.cumsum(tf.io.decode_raw(x, tf.float32), 1), TEXTS)
    assert "--opset" in follow(folder, "--opset", "7")[0]


def test_no_cut_is_printed_where_none_works(tmp_path):
    with pytest.raises(tfconv.UnsupportedModelError, match="decodes") as refusal:
        tfconv.convert_graph(save(tmp_path, lambda x: tf.io.decode_raw(x, tf.uint8), TEXTS))
    assert "--inputs" not in str(refusal.value)


def module(folder, *traces):
    root = tf.Module()
    root.gain = tf.Variable(2.0)

    def call(x, training=False):
        return tf.nn.dropout(x, 0.5) if training else x * root.gain

    root.__call__ = tf.function(call, autograph=False)
    for arguments in traces:
        root.__call__.get_concrete_function(*arguments)
    tf.saved_model.save(root, str(folder), signatures={})
    return folder


def test_a_module_gives_its_inference_trace(tmp_path):
    conversion = tfconv.convert_graph(module(tmp_path, (ROWS, True), (ROWS, False)))
    assert conversion.verification.status == "verified"
    assert "__call__(x=float32[-1,3], training=False)" in conversion.notes[0]
    np.testing.assert_array_equal(run(tmp_path, {"x": X})["output_0"], 2 * X)
    assert sum("for training" in read(tmp_path, concrete_function=n).notes[0] for n in (0, 1)) == 1


@pytest.mark.parametrize(
    "traces", [[(ROWS, True)], [(ROWS, False), (tf.TensorSpec([5], name="x"), False)]]
)
def test_a_module_without_one_inference_trace_lists_them(tmp_path, traces):
    with pytest.raises(ReadError, match=r"--concrete-function: .*\d for 'x=float32\[-1,3\], train"):
        read(module(tmp_path, *traces))
    assert read(tmp_path, concrete_function=0).output_names == ["output_0"]


def test_the_other_signatures_are_named(tmp_path):
    function = tf.function(lambda x: -x).get_concrete_function(ROWS)
    tf.saved_model.save(
        tf.Module(), str(tmp_path), {"serving_default": function, "other": function}
    )
    assert read(tmp_path).notes[0].endswith("--signature-def picks another: 'other'.")
