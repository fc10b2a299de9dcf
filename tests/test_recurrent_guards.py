"""Fused LSTM, GRU and RNN nodes give TensorFlow's results on empty inputs, NaN and infinities."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfconv
from tests.support import assert_same, op_counts, run_onnx

FEATURES, UNITS = 3, 8
LAYERS = {
    "lstm": (keras.layers.LSTM, {}),
    "relu lstm": (keras.layers.LSTM, {"activation": "relu"}),
    "gru": (keras.layers.GRU, {}),
    "gru reset before": (keras.layers.GRU, {"reset_after": False}),
    "rnn": (keras.layers.SimpleRNN, {}),
    "relu rnn": (keras.layers.SimpleRNN, {"activation": "relu"}),
    "hard rnn": (keras.layers.SimpleRNN, {"activation": "hard_sigmoid"}),
}
SEQUENCE = tf.TensorSpec([None, None, FEATURES], name="x")
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32)


def built(layer, features=FEATURES):
    """With random biases too, since a zero bias needs no guard."""
    layer.build((None, None, features))
    layer.set_weights([normal(*w.shape) / 2 for w in layer.weights])
    return layer


def layer_of(name, **options):
    kind, fixed = LAYERS[name]
    return kind(UNITS, **fixed, **options)


class Converted:
    def __init__(self, body, *specs, **options):
        self.function = tf.function(body, autograph=False).get_concrete_function(*specs)
        self.model = tfconv.convert_graph(self.function, verify=False, **options).model
        self.counts = op_counts(self.model)

    def check(self, **feed):
        expected = tf.nest.flatten(self.function(*map(tf.constant, feed.values())))
        for actual, wanted in zip(run_onnx(self.model, feed).values(), expected, strict=True):
            assert_same(actual, wanted.numpy())


def with_missing_readings(infinities):
    x = normal(5, 6, FEATURES)
    x[1, 0, 0] = x[2, 3, 1] = x[3, 5, 2] = np.nan
    x[4, 1, 0], x[4, 3, 2] = infinities
    return x


@pytest.mark.parametrize("name", LAYERS)
def test_masked_bidirectional_layer_with_an_initial_state(name):
    both = built(
        keras.layers.Bidirectional(layer_of(name, return_sequences=True, return_state=True))
    )
    states = 4 if "lstm" in name else 2
    converted = Converted(
        lambda x, mask, initial: both(x, mask=mask, initial_state=tf.unstack(initial)),
        SEQUENCE,
        tf.TensorSpec([None, None], tf.bool, "mask"),
        tf.TensorSpec([states, None, UNITS], name="initial"),
        opset=13,
    )
    assert (converted.counts["Loop"], converted.counts["ScatterElements"]) == (0, 1)
    x = with_missing_readings((1, 1) if "relu" in name else (np.inf, -np.inf))
    mask, initial = np.ones((5, 6), bool), normal(states, 5, UNITS)
    mask[2, 3] = mask[1, 2] = mask[3, 0] = False
    converted.check(x=x, mask=mask, initial=initial)
    converted.check(x=x[:0], mask=mask[:0], initial=initial[:, :0])
    initial[0, 0, 1] = initial[states // 2, 2, 3] = np.nan
    if name == "lstm":
        initial[1, 4, 0] = np.nan  # In the cell state it spoils one unit at first.
    converted.check(x=x, mask=mask, initial=initial)


@pytest.mark.parametrize("opset", [7, 18])
@pytest.mark.parametrize("name", ["lstm", "gru"])
def test_stacked_layers_share_their_guards(name, opset):
    lower = built(layer_of(name, return_sequences=True))
    upper = built(layer_of(name, go_backwards=opset == 18), UNITS)
    converted = Converted(lambda x: upper(lower(x)), SEQUENCE, opset=opset)
    assert converted.counts[name.upper()] == 2
    if opset == 18:
        assert converted.counts["Shape"] == converted.counts["Slice"] == 1
    converted.check(x=with_missing_readings((np.inf, -np.inf)))
    converted.check(x=normal(0, 4, FEATURES))


@pytest.mark.parametrize("name", ["lstm", "gru", "rnn"])
def test_no_steps_leave_the_initial_state(name):
    cell = built(layer_of(name)).cell

    def run(x, initial):
        start = (initial,) * (2 if name == "lstm" else 1)
        rows = tf.transpose(x, [1, 0, 2])
        return tf.foldl(lambda state, row: tuple(cell(row, state)[1]), rows, start)

    converted = Converted(run, SEQUENCE, tf.TensorSpec([None, UNITS], name="initial"))
    assert converted.counts["Loop"] == 0
    for batch, steps in (2, 0), (0, 0), (2, 1):
        converted.check(x=normal(batch, steps, FEATURES), initial=normal(batch, UNITS))


@pytest.mark.parametrize("name", ["lstm", "gru"])
def test_infinities_that_cancel_are_nan(name):
    layer = built(layer_of(name))
    x = normal(2, 4, FEATURES)
    x[0, 1, :2] = -np.inf
    Converted(layer.__call__, SEQUENCE).check(x=x)


def test_no_guard_for_an_embedding_of_fixed_size():
    table, layer = normal(9, FEATURES), built(layer_of("gru"))
    converted = Converted(
        lambda ids: layer(tf.gather(table, ids)), tf.TensorSpec([2, 5], tf.int32, "ids")
    )
    assert not {"Pad", "Min", "ReduceL1"} & set(converted.counts)
    converted.check(ids=np.ones((2, 5), np.int32))


def test_a_profile_can_do_without_guards(tmp_path):
    (tmp_path / "plain.yaml").write_text("version: 1\nrecurrent_guards: false")
    layer = built(layer_of("lstm"))
    converted = Converted(layer.__call__, SEQUENCE, target=str(tmp_path / "plain.yaml"))
    assert (converted.counts["LSTM"], converted.counts.total()) == (1, 3)
    converted.check(x=normal(2, 4, FEATURES))


def test_a_batch_major_node_from_a_custom_handler_is_guarded():
    parameters = normal(1, 4 * UNITS, FEATURES), normal(1, 4 * UNITS, UNITS), normal(1, 8 * UNITS)

    def as_lstm(b, x):
        return b.LSTM(x, *parameters, hidden_size=UNITS, layout=1)

    converted = Converted(tf.nn.softsign, SEQUENCE, handlers={"Softsign": as_lstm})
    x = with_missing_readings((1, 1))
    (y,) = run_onnx(converted.model, {"x": x}).values()
    assert np.array_equal(np.isnan(y).all((2, 3)), np.isnan(x.sum(2).cumsum(1)))
    (y,) = run_onnx(converted.model, {"x": x[:0]}).values()
    assert y.shape == (0, 6, 1, UNITS)


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("part", ["kernel", "recurrent_kernel", "bias"])
def test_nan_in_a_weight_spreads_as_in_tensorflow(name, part):
    layer = built(layer_of(name, return_sequences=True))
    variable = getattr(layer.cell, part)
    spoiled = variable.numpy()
    spoiled.flat[-1] = np.nan
    variable.assign(spoiled)
    Converted(layer.__call__, SEQUENCE).check(x=normal(2, 3, FEATURES))


@pytest.mark.parametrize("activation", [tf.tanh, tf.nn.relu])
def test_nan_in_a_weight_that_is_fed_reaches_the_results(activation):
    recurrent, bias = normal(UNITS, 4 * UNITS), normal(4 * UNITS)

    def run(x, kernel):
        def step(state, row):
            i, f, g, o = tf.split(row @ kernel + state[0] @ recurrent + bias, 4, 1)
            cell = tf.sigmoid(f) * state[1] + tf.sigmoid(i) * activation(g)
            return tf.sigmoid(o) * activation(cell), cell

        return tf.foldl(step, x, (tf.zeros([2, UNITS]),) * 2)

    kernel = normal(FEATURES, 4 * UNITS)
    specs = tf.TensorSpec([None, 2, FEATURES], name="x"), tf.TensorSpec(kernel.shape, name="kernel")
    converted = Converted(run, *specs)
    assert converted.counts["LSTM"] == 1
    converted.check(x=normal(3, 2, FEATURES), kernel=kernel)
    kernel[-1, -1] = np.nan
    converted.check(x=normal(3, 2, FEATURES), kernel=kernel)
