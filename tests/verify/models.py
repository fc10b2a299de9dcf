"""Small sources, and the outcome of verifying them."""

import numpy as np
import tensorflow as tf

import tfconv
from tfconv.ir import Value

v1 = tf.compat.v1


def spec(*shape, dtype=tf.float32):
    return tf.TensorSpec(shape, dtype)


def weights(*shape):
    return np.random.default_rng(shape).normal(0, 0.5, shape).astype(np.float32)


def frozen(body, *specs):
    """A GraphDef with the inputs x0, x1, ... and the outputs y0, y1, ..."""
    with tf.Graph().as_default() as graph:
        inputs = [v1.placeholder(s.dtype, s.shape, f"x{i}") for i, s in enumerate(specs)]
        for index, result in enumerate(tf.nest.flatten(body(*inputs))):
            tf.identity(result, f"y{index}")
    return graph.as_graph_def()


def saved(folder, body, *specs, tracked=None):
    root = tf.Module()
    root.tracked = tracked
    root.serve = tf.function(body, input_signature=specs, autograph=False)
    tf.saved_model.save(root, str(folder), signatures=root.serve)
    return folder


def verification(source, **options):
    try:
        return tfconv.convert_graph(source, **options).verification
    except tfconv.MismatchError as error:
        return error.verification


def outcome(body, *specs, **options):
    definition = frozen(body, *specs)
    outputs = [node.name for node in definition.node if node.name[0] == "y"]
    return verification(definition, outputs=outputs, **options)


def assert_verified(found, remark=""):
    assert found.status == "verified", found
    assert remark in found.reason, found
    assert "not verified" not in str(found)


def assert_unverified(found, reason):
    assert (found.status, reason in found.reason) == ("not verified", True), found


def assert_blames(found, op, node=None):
    assert found.status == "mismatch", found
    assert found.divergence and found.divergence.op == op, found
    assert node in (None, found.divergence.node), found


def sigmoid_for_tanh(b, x: Value):
    return b.Sigmoid(x)


def off_by(fraction):
    """A handler for Tanh that is a little off."""
    return {"Tanh": lambda b, x: b.Mul(b.Tanh(x), b.const(np.float32(1 + fraction)))}
