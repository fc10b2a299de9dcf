"""Small models on disk, and short ways to read and run them."""

from contextlib import contextmanager

import numpy as np
import tensorflow as tf

import tfconv
from tests.support import assert_same, run_onnx
from tfconv.config import Options
from tfconv.pipeline.job import read_source
from tfconv.readers import locate

v1 = tf.compat.v1
X = np.array([[1, -2, 3], [0.5, 4, -1]], np.float32)
ROWS = tf.TensorSpec([None, 3], tf.float32, "x")


def read(source, **options):
    """The source as the handlers get it."""
    options = Options(**options)
    return read_source(locate(source), options)


def ops(model):
    return [node.op for node in model.graph.walk()]


def input_names(model):
    return [value.name for value in model.graph.inputs]


def convert(source, **options):
    return tfconv.convert_graph(source, verify=False, **options)


def run(source, feed, **options):
    return run_onnx(convert(source, **options).model, feed)


def assert_gives(source, feed, expected, **options):
    actual = run(source, feed, **options)
    assert list(actual) == list(expected)
    for name, value in expected.items():
        assert_same(actual[name], np.asarray(value), name)


def save(folder, function, *specs, tracked=None):
    root = tf.Module()
    root.tracked = tracked
    root.serve = tf.function(function, input_signature=specs or [ROWS], autograph=False)
    tf.saved_model.save(root, str(folder), signatures=root.serve)
    return folder


def assert_like_tensorflow(folder, feed, **options):
    signature = tf.saved_model.load(str(folder)).signatures["serving_default"]
    results = signature(**{name: tf.constant(value) for name, value in feed.items()})
    assert_gives(folder, feed, {name: results[name].numpy() for name in sorted(results)}, **options)


@contextmanager
def session():
    with tf.Graph().as_default(), v1.Session() as opened:
        yield opened


@contextmanager
def v1_control_flow():
    v1.disable_control_flow_v2()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


def save_v1(folder, opened, inputs, outputs, tags=("serve",), builder=None):
    signature = v1.saved_model.predict_signature_def(inputs, outputs)
    builder = builder or v1.saved_model.Builder(str(folder))
    builder.add_meta_graph_and_variables(
        opened,
        list(tags),
        {"serving_default": signature},
        assets_collection=v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
        main_op=v1.tables_initializer(),
    )
    builder.save()
    return folder


def frozen_graph():
    """y = relu(2 x + 1)"""
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        tf.nn.relu(
            tf.add(tf.multiply(x, tf.constant(2.0, name="two"), "double"), 1, "shifted"), "y"
        )
    return graph.as_graph_def()


FROZEN_RESULT = {"y:0": np.maximum(2 * X + 1, 0)}
