"""Checkpoints that were saved in training give their prediction."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef

import tfconv
from tests.readers.models import (
    ROWS,
    X,
    assert_gives,
    ops,
    read,
    run,
    save,
    session,
    v1,
    v1_control_flow,
)
from tests.support import weights
from tfconv.errors import ReadError, UsageError


def variable(*shape):
    return v1.Variable(weights(*shape), use_resource=False)


def dense(x, units, name="dense"):
    with tf.name_scope(name):
        return tf.nn.bias_add(x @ variable(x.shape[-1], units), variable(units))


def checkpoint(folder, build):
    """`build` takes the features and the labels, and returns the loss."""
    with v1_control_flow(), session() as opened:
        x, labels = (v1.placeholder(tf.float32, [None, 3], name) for name in ("x", "labels"))
        loss = build(x, labels)
        v1.summary.scalar("loss", loss)
        v1.train.AdamOptimizer().minimize(loss, v1.train.get_or_create_global_step())
        v1.summary.merge_all()
        opened.run(v1.global_variables_initializer())
        v1.train.Saver().save(opened, str(folder / "model"))
    return folder


def verified(source, **options):
    conversion = tfconv.convert_graph(source, **options)
    assert conversion.verification.status == "verified"
    return conversion


def cross_entropy(logits, labels):
    return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels, logits))


def with_accuracy(x, labels):
    hidden = tf.nn.relu(dense(x, 4, "hidden"))
    v1.summary.histogram("hidden", hidden)
    v1.summary.scalar("sparsity", tf.nn.zero_fraction(hidden))
    logits = dense(hidden, 3)
    v1.metrics.accuracy(tf.argmax(labels, 1), tf.argmax(logits, 1))
    return cross_entropy(logits, labels) + tf.add_n(list(map(tf.nn.l2_loss, v1.global_variables())))


def with_clipped_logarithm(x, labels):
    y = tf.nn.softmax(dense(x, 3), name="y")
    return -tf.reduce_sum(labels * tf.math.log(tf.clip_by_value(y, 1e-7, 1)))


def with_sigmoid_loss(x, labels):
    logits = dense(x, 3)
    tf.reduce_mean(tf.cast(tf.equal(tf.round(tf.sigmoid(logits, "y")), labels), tf.float32))
    return v1.losses.sigmoid_cross_entropy(labels, logits)


def with_classes(x, labels):
    tf.argmax(logits := dense(x, 3), 1, name="classes")
    return cross_entropy(logits, labels)


def residual(x, labels):
    return v1.losses.mean_squared_error(labels, tf.subtract(x, dense(x, 3), "y"))


def autoencoder(x, labels):
    return tf.reduce_mean(tf.square(tf.tanh(dense(dense(x, 2, "code"), 3), "y") - x))


def from_an_iterator(x, labels):
    iterator = v1.data.Iterator.from_structure((tf.float32,) * 2, ([None, 3],) * 2)
    x, labels = iterator.get_next("next")
    return cross_entropy(dense(x, 3), labels)


def from_a_queue(x, labels):
    queue = v1.FIFOQueue(8, [tf.float32] * 2, [[3], [3]])
    queue.enqueue_many([x, labels])
    labels, x = queue.dequeue_many(4, "batch")
    return cross_entropy(dense(x, 3), labels)


def recurrent(x, labels):
    kernel = variable(3, 3)
    steps = tf.scan(lambda state, step: tf.tanh(state @ kernel + step), tf.stack([x, -x]), 0 * x)
    return cross_entropy(dense(steps[-1], 3), labels)


def with_dropout_in_the_last_loop(x, labels):
    kernel = variable(3, 3)
    steps = tf.scan(lambda h, step: tf.nn.dropout(h @ kernel + step, 0.5), tf.stack([x, -x]), 0 * x)
    return tf.reduce_mean(tf.square(tf.identity(steps, "y") - labels))


@pytest.mark.parametrize(
    ("build", "inputs", "outputs"),
    [
        (with_accuracy, ["x:0"], ["dense/BiasAdd:0"]),
        (with_clipped_logarithm, ["x:0"], ["y:0"]),
        (with_sigmoid_loss, ["x:0"], ["y:0"]),
        (with_classes, ["x:0"], ["dense/BiasAdd:0", "classes:0"]),
        (residual, ["x:0"], ["y:0"]),
        (autoencoder, ["x:0"], ["y:0"]),
        (from_an_iterator, ["next:0"], ["dense/BiasAdd:0"]),
        (from_a_queue, ["batch:1"], ["dense/BiasAdd:0"]),
        (with_dropout_in_the_last_loop, ["x:0"], ["y:0"]),
        (recurrent, ["x:0"], ["dense/BiasAdd:0"]),
    ],
)
def test_the_prediction_is_found(tmp_path, build, inputs, outputs):
    conversion = verified(checkpoint(tmp_path, build))
    assert (conversion.input_names, conversion.output_names) == (inputs, outputs)


def test_independent_heads_are_listed(tmp_path):
    def build(x, labels):
        value = tf.reduce_mean(tf.square(dense(x, 3, "critic") - labels))
        return cross_entropy(dense(x, 3, "actor"), labels) + value

    with pytest.raises(ReadError, match="2 predictions: 'critic/BiasAdd:0', 'actor/BiasAdd:0'"):
        read(checkpoint(tmp_path, build))
    verified(tmp_path, outputs="critic/BiasAdd:0")


def normalized(x, is_training):
    """Batch normalization whose training branch updates the moving mean."""
    mean, ones = variable(3), tf.ones(3)

    def normalize(**mode):
        return v1.nn.fused_batch_norm(x[:, None, None], ones, ones, **mode)

    def train():
        y, batch_mean, _ = normalize()
        with tf.control_dependencies([mean.assign(batch_mean)]):
            return tf.identity(y)

    if is_training is True:
        return train()[:, 0, 0]
    y = tf.cond(
        is_training, train, lambda: normalize(mean=mean, variance=ones, is_training=False)[0]
    )
    return y[:, 0, 0]


def with_switches(x, labels):
    is_test, keep = v1.placeholder(tf.bool, name="is_test"), v1.placeholder(tf.float32, name="keep")
    hidden = v1.nn.dropout(normalized(x, tf.logical_not(is_test)), keep_prob=keep)
    return cross_entropy(dense(tf.ensure_shape(hidden, [None, 3]), 3), labels)


def test_set_inputs_is_suggested_and_folds_training_away(tmp_path):
    assert (
        "--set-inputs 'is_test=true,keep=1'" in read(checkpoint(tmp_path, with_switches)).notes[-1]
    )
    conversion = verified(tmp_path, set_inputs="is_test=true,keep=1")
    assert conversion.input_names == ["x:0"]
    assert not {"If", "RandomUniformLike"} & {node.op_type for node in conversion.model.graph.node}
    verified(tmp_path, inputs="x[2,3]", set_inputs={"is_test:0": True, "keep": 1.0})


@pytest.mark.parametrize(
    "hidden",
    [
        lambda x: tf.nn.dropout(x, 0.25),
        lambda x: v1.nn.dropout(x, keep_prob=v1.placeholder_with_default(0.5, [], "keep")),
        lambda x: normalized(x, v1.placeholder_with_default(True, [], "is_training")),
    ],
)
def test_a_default_or_a_constant_that_means_training_is_switched_off(tmp_path, hidden):
    checkpoint(tmp_path, lambda x, labels: cross_entropy(dense(hidden(x), 3), labels))
    assert verified(tmp_path).input_names == ["x:0"]
    whole, first = (run(tmp_path, {"x:0": x})["dense/BiasAdd:0"] for x in (X, X[:1]))
    np.testing.assert_allclose(whole[:1], first, 1e-5)


def test_dropout_is_switched_off_with_its_scale(tmp_path):
    def build(x, labels):
        kernel = v1.Variable(np.eye(3, dtype=np.float32))
        return cross_entropy(tf.matmul(tf.nn.dropout(x, 0.25), kernel, name="y"), labels)

    np.testing.assert_array_equal(run(checkpoint(tmp_path, build), {"x:0": X})["y:0"], X)


def test_a_graph_without_an_inference_mode_is_refused(tmp_path):
    checkpoint(tmp_path, lambda x, labels: cross_entropy(dense(normalized(x, True), 3), labels))
    with pytest.raises(ReadError, match=r"FusedBatchNormV3.*--outputs 'dense/BiasAdd:0'"):
        read(tmp_path)
    assert "FusedBatchNormV3" in ops(read(tmp_path, outputs="dense/BiasAdd:0"))


def test_verification_needs_no_op_of_the_training(tmp_path):
    path = checkpoint(tmp_path, with_accuracy) / "model.meta"
    meta_graph = MetaGraphDef.FromString(path.read_bytes())
    meta_graph.graph_def.node.add(name="extra", op="OpOfAnOldRelease", input=["labels"])
    path.write_bytes(meta_graph.SerializeToString())
    verified(tmp_path)


def test_inputs_of_a_saved_model_and_its_tflite_file_can_be_set(tmp_path):
    save(tmp_path, lambda x, gain: x * gain, ROWS, tf.TensorSpec([], name="gain"))
    lite = tmp_path / "model.tflite"
    lite.write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(tmp_path)).convert())
    for source in (tmp_path, lite):
        for inputs in (None, "x[2,3]"):
            assert verified(source, inputs=inputs, set_inputs="gain=3").input_names == ["x"]
        assert_gives(source, {"x": X}, {"output_0": 3 * X}, set_inputs="gain=3")


@pytest.fixture(scope="module")
def scaled():
    with tf.Graph().as_default() as graph:
        x, gains = v1.placeholder(tf.float32, [None, 3], "x"), v1.placeholder(tf.int8, [3], "gains")
        tf.multiply(x, tf.cast(gains, tf.float32), "y")
    return graph.as_graph_def()


@pytest.mark.parametrize(("text", "gains"), [("gains=[1, 2,3]", [1, 2, 3]), ("gains = 2", 2)])
def test_a_value_is_a_list_or_fills_the_shape(scaled, text, gains):
    np.testing.assert_array_equal(run(scaled, {"x:0": X}, set_inputs=text)["y:0"], X * gains)


@pytest.mark.parametrize(
    "text",
    [
        *(f"gains={x}" for x in ("0.5", "300", "[1,2]", "[1,[2]]", "yes", "", "1,gains=2")),
        "x=1",
        "x",
    ],
)
def test_a_value_that_does_not_fit_is_refused(scaled, text):
    with pytest.raises(UsageError, match=r"does not fit the input|cannot read"):
        read(scaled, set_inputs=text)
