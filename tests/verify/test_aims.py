"""A fault is caught that is rare, or small beside its neighbors, and the reach is reported."""

import numpy as np
import pytest
import tensorflow as tf

from tests.verify.models import assert_verified, outcome, saved, spec, verification, weights

NEGATED = {"Tanh": lambda b, x: b.Neg(b.Tanh(x))}
STRICT = {"GreaterEqual": lambda b, x, y: b.Greater(x, y)}
ROWS, ROW, SEQUENCE = spec(None, 8), spec(1, 8), spec(None, None, 2)
IDS, COUNT = spec(None, 8, dtype=tf.int32), spec(dtype=tf.int32)
W = weights(8, 8)


def tanh_if(condition, x):
    return tf.cond(condition, lambda: tf.tanh(x), lambda: 2 * x)


def late_in_a_loop(x, count):
    def step(i, x):
        return i + 1, tf.cond(tf.equal(i, 40), lambda: tf.tanh(x), lambda: tf.sin(x) + x / 2)

    return tf.while_loop(lambda i, x: i < count, step, (0, x))[1]


def score_beside_its_box(x):
    return tf.concat([640 * tf.abs(x @ W[:, :4]), tf.tanh(x @ W[:, 4:5]) / 100], 1)


def mostly_masked(x):
    return tf.tanh(x @ weights(8, 40)) + np.float32(np.arange(40) > 3) * -1e4


FAULTS = {
    "beside a mask": (lambda x: tf.where(x > 1, tf.tanh(x @ W), -1e9), NEGATED, ROWS),
    "beside an additive mask": (mostly_masked, NEGATED, ROW),
    "beside a box": (score_beside_its_box, NEGATED, ROW),
    "in a tiny output": (lambda x: [x + 1, tf.tanh(x) * 1e-9], NEGATED, ROWS),
    "on a threshold": (lambda x: tf.where(x >= 0.3, x, -x) @ W, STRICT, ROWS),
    "on a scaled threshold": (lambda x: tf.where(2 * x - 1 >= 6, x, -x), STRICT, ROWS),
    "on a threshold in a loop": (
        lambda x: tf.map_fn(lambda row: tf.where(row >= 0.3, row, -row), x),
        *(STRICT, ROWS),
    ),
    "on a tie": (lambda x, y: tf.where(x >= y, x, y + 1), STRICT, ROWS, ROWS),
    "beyond a far bound": (
        lambda x: tf.minimum(x @ W, 5000),
        *({"Minimum": lambda b, x, y: x}, ROWS),
    ),
    "on halves": (tf.round, {"Round": lambda b, x: b.Floor(b.Add(x, 0.5))}, ROWS),
    "on negative ids": (lambda ids: (ids + 3) // 4, {"FloorDiv": lambda b, x, y: b.Div(x, y)}, IDS),
    "for a large mean": (lambda x: tanh_if(tf.reduce_mean(x) > 20, x), NEGATED, ROWS),
    "for a small norm": (lambda x: tanh_if(tf.norm(x @ W) < 0.5, x), NEGATED, ROWS),
    "for one length": (lambda x: tanh_if(tf.equal(tf.shape(x)[1] // 2, 50), x), NEGATED, SEQUENCE),
    "for a batch of one": (lambda x: tanh_if(tf.equal(tf.shape(x)[0], 1), x), NEGATED, ROWS),
    "in the first case": (
        lambda x, i: tf.switch_case(i, [lambda: tf.tanh(x), lambda: -x, lambda: x * x]),
        *(NEGATED, ROWS, COUNT),
    ),
    "late in a loop": (late_in_a_loop, NEGATED, ROWS, COUNT),
    "for unequal lengths": (
        lambda x, y: x[:, : tf.minimum(tf.shape(x)[1], tf.shape(y)[1])],
        *({"Minimum": lambda b, x, y: x}, SEQUENCE, SEQUENCE),
    ),
}


@pytest.mark.parametrize("where", FAULTS)
def test_a_fault_is_caught(where):
    body, handlers, *specs = FAULTS[where]
    assert_verified(outcome(body, *specs))
    assert outcome(body, *specs, handlers=handlers).status == "mismatch"


def test_branches_inside_a_loop_are_counted():
    found = outcome(late_in_a_loop, ROWS, COUNT)
    assert found.reach == (2, ()) and "2 of 2 branches ran" in str(found)


def test_a_branch_that_no_sample_ran_is_named(tmp_path):
    def body(x):
        inner = tanh_if(tf.reduce_min(x * x) < -1, x)
        return tanh_if(tf.reduce_max(x) > 3, inner)

    found = verification(saved(tmp_path, body, ROWS))
    assert_verified(found)
    assert "3 of 4 branches ran, but not the then branch of 'Partitioned" in str(found)


def test_a_graph_with_nothing_to_aim_at_gets_no_further_samples():
    assert outcome(lambda x: x @ W + 1, ROW).samples == 2
