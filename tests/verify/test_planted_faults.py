"""One wrong handler at a time, in seeded random graphs. `TFCONV_FUZZ=N` tries N graphs.

A fault counts if it changes the graph's result on a broad set of inputs that verification does not
see. With `pytest -s` the share that was caught is printed.
"""

import os

import numpy as np
import onnxruntime
import tensorflow as tf

import tfconv
from tests.verify.models import frozen, spec, verification

GRAPHS = int(os.environ.get("TFCONV_FUZZ", "24"))
WIDTH = 6


def dense(rng, x):
    return x @ np.float32(rng.normal(0, 0.5, (WIDTH, WIDTH))) + np.float32(
        rng.normal(0, 0.3, WIDTH)
    )


def branch(condition, x):
    return tf.cond(condition, lambda: tf.atan(x), lambda: x / 2)


def constant(rng, *choices):
    return float(rng.choice(choices))


NEUTRAL = [
    dense,
    lambda rng, x: x * constant(rng, 0.5, 2, -4),
    lambda rng, x: x + constant(rng, 0.25, -1, 3),
    lambda rng, x: x + tf.sin(x),
    lambda rng, x: tf.reverse(x, [1]),
]
ENDINGS = [
    lambda rng, x: x,
    lambda rng, x: tf.where(np.arange(WIDTH) % 3 > 0, x, -1e9),
    lambda rng, x: x + np.float32(np.arange(WIDTH) > 2) * -1e4,
    lambda rng, x: tf.concat([x / 100, 640 + tf.zeros_like(x) + x], 1),
    lambda rng, x: tf.nn.softmax(x),
]
FLIPPED = {"Atan": lambda b, x: b.Neg(b.Atan(x))}
FAULTY = [
    (lambda rng, x: tf.tanh(x), {"Tanh": lambda b, x: b.Mul(b.Tanh(x), 1.01)}),
    (lambda rng, x: tf.sigmoid(x), {"Sigmoid": lambda b, x: b.HardSigmoid(x)}),
    (lambda rng, x: tf.nn.relu6(x), {"Relu6": lambda b, x: b.Relu(x)}),
    (lambda rng, x: tf.nn.relu(x), {"Relu": lambda b, x: b.Clip(x, 0.0, 6.0)}),
    (lambda rng, x: tf.round(x), {"Round": lambda b, x: b.Floor(b.Add(x, 0.5))}),
    (lambda rng, x: tf.math.ceil(x), {"Ceil": lambda b, x: b.Add(b.Floor(x), 1)}),
    (lambda rng, x: tf.minimum(x, constant(rng, 3, 20, 90)), {"Minimum": lambda b, x, y: x}),
    (
        lambda rng, x: tf.where(x >= constant(rng, 0, 0.5, -3, 12), x + 1, -x),
        {"GreaterEqual": lambda b, x, y: b.Greater(x, y)},
    ),
    (lambda rng, x: branch(tf.reduce_max(x) > constant(rng, 5, 30), x), FLIPPED),
    (lambda rng, x: branch(tf.reduce_sum(tf.abs(x)) < constant(rng, 0.5, 2), x), FLIPPED),
    (lambda rng, x: branch(tf.shape(x)[0] > int(rng.choice([9, 100])), x), FLIPPED),
]


def random_graph(seed):
    """A few harmless layers round one whose handler can be wrong, and that wrong handler."""
    rng = np.random.default_rng(seed)
    faulty, handlers = FAULTY[seed % len(FAULTY)]
    before, after = (list(rng.choice(NEUTRAL, rng.integers(0, 3))) for _ in range(2))

    def body(x):
        for layer in [*before, faulty, *after, rng.choice(ENDINGS)]:
            x = layer(rng, x)
        return x

    return frozen(body, spec(None, WIDTH)), handlers


def is_harmful(definition, handlers):
    sessions = [
        onnxruntime.InferenceSession(
            tfconv.convert_graph(definition, verify=False, handlers=own).model.SerializeToString()
        )
        for own in ({}, handlers)
    ]
    rng = np.random.default_rng(1)
    for rows in (1, 4, 300):
        for scale in (0.01, 1, 10, 100):
            drawn = rng.normal(0, scale, (rows, WIDTH))
            for x in (drawn, np.rint(drawn * 8) / 8):
                right, wrong = (each.run(None, {"x0:0": np.float32(x)})[0] for each in sessions)
                if not np.allclose(wrong, right, 1e-3, 1e-5):
                    return True
    return False


def test_planted_faults_are_caught_and_right_models_are_verified():
    survivors, false_alarms, counted = [], [], 0
    for seed in range(GRAPHS):
        definition, handlers = random_graph(seed)
        if (found := verification(definition)).status != "verified":
            false_alarms.append((seed, str(found)))
        if is_harmful(definition, handlers):
            counted += 1
            if verification(definition, handlers=handlers).status == "verified":
                survivors.append(seed)
    print(f"{counted - len(survivors)} of {counted} caught; survivors: {survivors}")
    assert not false_alarms
    assert counted > GRAPHS / 2 and len(survivors) <= counted / 20
