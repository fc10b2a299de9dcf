"""A handler that is broken on purpose is caught, and its node is named."""

import numpy as np
import pytest
import tensorflow as tf

import tfconv
from tests.verify.models import (
    assert_blames,
    assert_unverified,
    assert_verified,
    off_by,
    outcome,
    saved,
    sigmoid_for_tanh,
    spec,
    weights,
)
from tfconv.cli import main
from tfconv.handlers.calling import Handler
from tfconv.handlers.registry import HANDLERS

WRONG_TANH = {"Tanh": sigmoid_for_tanh}


def network(x):
    hidden = tf.nn.relu(x @ weights(4, 6))
    return tf.nn.softmax(tf.tanh(hidden, "squash") @ weights(6, 3))


def test_the_command_exits_3_and_writes_nothing(tmp_path, monkeypatch, capsys):
    inner = tf.function(network)
    source = saved(tmp_path / "model", lambda x: inner(x + 1) * 2, spec(None, 4))
    tfconv.convert_graph(source, verify=False)  # Loads the handlers.
    monkeypatch.setitem(HANDLERS, "Tanh", {None: Handler(sigmoid_for_tanh)})
    fresh, old = tmp_path / "fresh.onnx", tmp_path / "old.onnx"
    old.write_bytes(b"old")
    assert [main([str(source), "--output", str(path)]) for path in (fresh, old)] == [3, 3]
    assert not fresh.exists() and old.read_bytes() == b"old"
    assert "PartitionedCall/squash' (Tanh on [5, 6]) differs" in capsys.readouterr().err


def test_an_error_of_a_thousandth_is_caught():
    found = outcome(lambda x: tf.tanh(x, "squash") + 1, spec(None, 4), handlers=off_by(1e-3))
    assert_blames(found, "Tanh", "squash")
    assert found.max_error == pytest.approx(1e-3, rel=0.2)


def test_the_tolerance_can_be_widened_and_narrowed():
    assert_verified(outcome(tf.tanh, spec(8), handlers=off_by(1e-2), rtol=2e-2))
    assert_verified(outcome(tf.tanh, spec(8), handlers=off_by(1e-2), atol=2e-2))
    assert_verified(outcome(tf.tanh, spec(8), handlers=off_by(1e-5)))
    assert_blames(outcome(tf.tanh, spec(8), handlers=off_by(1e-5), rtol=1e-6, atol=0), "Tanh")


@pytest.mark.parametrize("place", [0, 77, 199])
def test_the_first_of_many_nodes_is_found(place):
    def chain(x):
        for step in range(200):
            x = tf.tanh(x, f"step{step}") if step in (place, 199) else tf.sin(x) + 0.1 * x
        return x

    assert_blames(outcome(chain, spec(3), handlers=WRONG_TANH), "Tanh", f"step{place}")


def test_a_fault_inside_a_loop_is_blamed_on_the_loop():
    def body(x):
        _, x = tf.while_loop(lambda i, x: i < tf.size(x), lambda i, x: (i + 1, tf.tanh(x)), (0, x))
        return tf.exp(x)

    found = outcome(body, spec(None), handlers=WRONG_TANH)
    assert_blames(found, "Exp")
    assert "While" in str(found.divergence)


def test_a_fault_at_the_second_size_only_is_caught():
    handlers = {"Neg": lambda b, x: b.Reshape(b.Neg(x), b.const(np.int64([5, -1])))}
    found = outcome(tf.negative, spec(None, 4), handlers=handlers)
    assert found.status == "mismatch" and "onnxruntime cannot run the model" in found.reason


def test_a_fault_of_the_optimizer_is_a_mismatch_though_no_node_shows_it(monkeypatch):
    def spoil(graph, *_):
        for node in graph.nodes():
            if node.op == "ArgMax" and len(graph.outputs) == 1:
                node.op = "ArgMin"

    monkeypatch.setattr("tfconv.pipeline.build.optimize", spoil)
    found = outcome(lambda x: tf.argmax(tf.sin(x), 1), spec(20, 5))
    assert found.status == "mismatch"


def test_a_custom_op_that_onnxruntime_lacks_is_no_mismatch():
    assert_unverified(outcome(tf.tanh, spec(3), custom_ops="Tanh:my.domain"), "custom op 'Tanh'")
