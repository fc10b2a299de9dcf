"""A fixed batch is made dynamic, and each row gets what the source gives it alone."""

import numpy as np
import pytest
import tensorflow as tf

import tfconv
from tests.readers.models import save, v1
from tests.support import assert_same, op_counts, run_onnx, weights
from tfconv.batching import rebuild
from tfconv.errors import MismatchError, UnsupportedModelError


def convolutional(x):
    y = tf.nn.conv2d(tf.reshape(x, [x.shape[0], 2, 2, 3]), weights(2, 2, 3, 2), 1, "SAME")
    y = tf.image.resize(tf.pad(y, [[0, 0], [1, 0], [0, 1], [0, 0]]), [5, 4])
    return tf.nn.softmax(tf.reshape(y, [x.shape[0], -1]) @ weights(40, 3))


def attention(x):
    token = tf.tile(weights(1, 1, 3), [x.shape[0], 1, 1])
    x = tf.concat([token, x], 1)
    mixed = tf.nn.softmax(tf.einsum("bic,bjc->bij", x, x)) @ x
    return tf.slice(mixed, [0, 0, 0], [x.shape[0], 1, 3])


def recurrent(x):
    kernel, first = weights(3, 3), tf.zeros([x.shape[0], 3])
    steps = tf.scan(lambda h, step: tf.tanh(h @ kernel + step), tf.transpose(x, [1, 0, 2]), first)
    return tf.transpose(steps, [1, 0, 2])


def flattened(x):
    return tf.reshape(tf.reshape(x, [-1, 3]) @ weights(3, 2), [x.shape[0], 4, 2])


def without_the_batch_axis(x):
    return (x[0][1:] * tf.reduce_max(tf.squeeze(x), 1, keepdims=True)[:3])[None]


def time_major(x):
    y = tf.reshape(tf.transpose(x, [1, 0, 2]), [4, 3]) @ weights(3, 2)
    return tf.reshape(y, [4, 1, 2])[-1]


def sorted_whole(x):
    return tf.reshape(tf.sort(tf.reshape(x, [-1])), [1, 12])


def chosen_by_row(x):
    return tf.cond(x[0, 0, 0] > 0, lambda: x, lambda: -2 * x)


def frozen(body, shape):
    with tf.Graph().as_default() as graph:
        tf.identity(body(v1.placeholder(tf.float32, shape, "x")), "y")
    return graph


def assert_row_by_row(graph, rows, inputs="x[-1,4,3]"):
    conversion = tfconv.convert_graph(graph, inputs=inputs, outputs="y")
    assert conversion.verification.status == "verified"
    x = weights(3 * rows, 4, 3)
    with v1.Session(graph=graph) as session:
        expected = np.concatenate([session.run("y:0", {"x:0": part}) for part in np.split(x, 3)])
    for count in (1, len(x)):
        assert_same(run_onnx(conversion.model, {"x:0": x[:count]})["y:0"], expected[:count])
    return conversion.model


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("body", [convolutional, attention, recurrent, flattened])
def test_the_batch_is_carried_through_constant_shapes(body, rows):
    model = assert_row_by_row(frozen(body, [rows, 4, 3]), rows)
    assert op_counts(model)["Loop"] <= (body is recurrent)


@pytest.mark.parametrize(
    ("body", "loops"),
    [(without_the_batch_axis, 0), (time_major, 0), (sorted_whole, 1), (chosen_by_row, 1)],
)
def test_a_single_row_may_lose_its_axis(body, loops):
    assert op_counts(assert_row_by_row(frozen(body, [1, 4, 3]), 1))["Loop"] == loops


def test_other_dims_may_be_dynamic():
    graph = frozen(
        lambda x: tf.reshape(x, [1, -1])[:, 2:] * tf.cast(tf.size(x), x.dtype), [1, None, 3]
    )
    assert_row_by_row(graph, 1, "x[-1,-1,3]")


def test_a_constant_shape_may_fix_what_the_input_leaves_open():
    assert_row_by_row(frozen(lambda x: tf.reshape(x, [1, 12]), [None, 4, 3]), 1)
    assert_row_by_row(frozen(lambda x: tf.reshape(x, [1, 12]), [None, 4, 3]), 1, "x[batch,4,3]")


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize(
    "body",
    [
        lambda x: x - tf.reduce_mean(x, 0, name="mix"),
        lambda x: x / tf.reduce_max(x, 0, keepdims=True, name="mix"),
        lambda x: tf.cumsum(x, 0, name="mix"),
        lambda x: tf.matmul(x[:, 0], x[:, 1], transpose_b=True, name="mix"),
    ],
)
def test_rows_that_depend_on_each_other_are_refused(body, rows):
    with pytest.raises(UnsupportedModelError, match=r"'mix'\) combines the rows") as refusal:
        tfconv.convert_graph(frozen(body, [rows, 4, 3]), inputs="x[-1,4,3]", verify=False)
    assert refusal.value.advice.endswith(f"--inputs 'x:0[{rows},4,3]'")


@pytest.mark.parametrize(
    "body", [lambda x: tf.add(x, weights(2, 1, 1), "mix"), lambda x: tf.reverse(x, [0], "mix")]
)
def test_rows_that_are_treated_differently_are_refused(body):
    with pytest.raises(UnsupportedModelError, match=r"'mix'\) does not treat the 2 rows"):
        tfconv.convert_graph(frozen(body, [2, 4, 3]), inputs="x[-1,4,3]", verify=False)


def test_each_row_gets_its_own_noise():
    graph = frozen(lambda x: x + tf.random.normal([1, 3]), [1, 3])
    model = tfconv.convert_graph(graph, inputs="x[-1,3]", verify=False).model
    assert len(np.unique(run_onnx(model, {"x:0": np.zeros((4, 3), np.float32)})["y:0"])) == 12


def test_a_named_batch_of_a_saved_model_and_its_tflite_file(tmp_path):
    save(tmp_path, convolutional, tf.TensorSpec([1, 4, 3], name="x"))
    lite = tmp_path / "model.tflite"
    lite.write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(tmp_path)).convert())
    for source in (tmp_path, lite):
        conversion = tfconv.convert_graph(source, inputs="x[batch,4,3]")
        assert conversion.verification.status == "verified"
        for end in (*conversion.model.graph.input, *conversion.model.graph.output):
            assert end.type.tensor_type.shape.dim[0].dim_param == "batch"


def test_each_row_has_its_own_state(tmp_path):
    total = tf.Variable(tf.ones([1, 3]), name="total")
    save(tmp_path, lambda x: total.assign_add(x), tf.TensorSpec([1, 3], name="x"), tracked=total)
    conversion = tfconv.convert_graph(tmp_path, inputs="x[-1,3]")
    assert conversion.verification.status == "verified"
    x, state = weights(2, 3), weights(2, 3)
    assert_same(run_onnx(conversion.model, {"x": x, "total": state})["total_next"], x + state)


def test_verification_sees_rows_that_leak(monkeypatch):
    monkeypatch.setitem(rebuild.RULES, "CumSum", lambda node, axis: [axis])
    with pytest.raises(MismatchError):
        tfconv.convert_graph(frozen(tf.cumsum, [1, 3]), inputs="x[-1,3]")
