"""Loops over recurrent cells become LSTM, GRU and RNN nodes, and give the same results."""

import random

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf

import tfconv
from tests.flow import v1
from tests.support import assert_same, check, fed, floats, graph, op_counts, raw, run_onnx, weights
from tfconv.cli import main

FEATURES, UNITS = 3, 4
ONNX_OP = {"LSTM": "LSTM", "GRU": "GRU", "SimpleRNN": "RNN"}
ACTIVATIONS = ["tanh", "relu", "sigmoid", "elu", "softsign", "linear", "hard_sigmoid", "leaky_relu"]
X = floats(2, 5, FEATURES).open(0, 1)


def draw_layer(draw, library):
    kind = draw.choice([*ONNX_OP])
    flags = ["return_sequences", "return_state", "go_backwards", "use_bias"]
    options = {"activation": draw.choice(ACTIVATIONS)}
    if kind != "SimpleRNN":
        options["recurrent_activation"] = draw.choice(["sigmoid", "hard_sigmoid"])
        options["recurrent_dropout"] = draw.choice([0, 0.1])  # Which multiplies gate by gate.
    flags += ["reset_after"] * (kind == "GRU")
    options |= {flag: draw.random() < 0.5 for flag in flags}
    is_bidirectional = not options["go_backwards"] and draw.random() < 0.6
    layer = getattr(library.layers, kind)(UNITS, **options)
    states = 2 if kind == "LSTM" else 1
    if is_bidirectional:
        return kind, library.layers.Bidirectional(layer), 2 * states
    return kind, layer, states


@pytest.mark.parametrize("seed", range(18))
def test_any_keras_layer_is_one_node_for_any_mask(seed):
    draw, rng = random.Random(seed), np.random.default_rng(seed)
    library = pytest.importorskip("tf_keras") if seed % 3 == 0 else keras
    kind, layer, states = draw_layer(draw, library)
    layer.build((None, None, FEATURES))
    layer.set_weights([rng.uniform(-0.7, 0.7, w.shape) for w in layer.weights])
    specs = {"x": tf.TensorSpec([None, None, FEATURES])}
    if draw.random() < 0.6:
        specs["mask"] = tf.TensorSpec([None, None], tf.bool)
    if draw.random() < 0.5:
        specs["initial"] = tf.TensorSpec([states, None, UNITS])

    def serve(x, mask=None, initial=None):
        initial = None if initial is None else tf.unstack(initial)
        return tf.nest.flatten(layer(x, mask=mask, initial_state=initial))

    traced = tf.function(serve, autograph=False)
    function = traced.get_concrete_function(**specs)
    model = tfconv.convert_graph(function, opset=draw.choice([13, 18]), verify=False).model
    counts = op_counts(model)
    assert (counts[ONNX_OP[kind]], counts["Loop"]) == (1, 0)
    for batch, steps in [(5, 6), (1, 1)]:
        mask = rng.random((batch, steps)) < 0.6
        mask[1:3] = [[True], [False]][: batch - 1] or False
        x, initial = (
            rng.normal(size=(batch, steps, FEATURES)),
            rng.normal(size=(states, batch, UNITS)),
        )
        arrays = {"x": np.float32(x), "mask": mask, "initial": np.float32(initial)}
        feed = {name: arrays[name] for name in specs}
        tensors = tf.nest.map_structure(tf.constant, feed)
        pairs = zip(run_onnx(model, feed).values(), traced(**tensors), strict=True)
        for actual, expected in pairs:
            assert_same(actual, expected.numpy())


class Cell:
    """What TensorFlow 1's dynamic_rnn needs of a cell."""

    output_size = UNITS

    def __init__(self, step, states):
        self.step = step
        self.state_size = (UNITS,) * states

    def __call__(self, x, states):
        return self.step(x, *states)

    def get_initial_state(self, inputs, batch_size, dtype):
        return tuple(tf.zeros([batch_size, size], dtype) for size in self.state_size)


def block_lstm(features=FEATURES, **attrs):
    named = {"w": weights(features + UNITS, 4 * UNITS), "b": weights(4 * UNITS)}
    named |= {name: weights(UNITS) for name in ("wci", "wcf", "wco")}
    named = {name: tf.constant(array) for name, array in named.items()}

    def step(x, c, h):
        y = raw.LSTMBlockCell(x=x, cs_prev=c, h_prev=h, **named, **{"cell_clip": -1} | attrs)
        return y.h, (y.cs, y.h)

    return Cell(step, 2)


def block_gru(features=FEATURES):
    named = {"w_ru": weights(features + UNITS, 2 * UNITS), "w_c": weights(features + UNITS, UNITS)}
    named |= {"b_ru": weights(2 * UNITS), "b_c": weights(UNITS)}

    def step(x, h):
        h = raw.GRUBlockCell(x=x, h_prev=h, **named).h
        return h, (h,)

    return Cell(step, 1)


def stacked_cells():
    lower, upper = block_lstm(use_peephole=True, forget_bias=0.5), block_gru(UNITS)

    def step(x, c, h, top):
        y, lower_states = lower(x, (c, h))
        y, upper_states = upper(y, (top,))
        return y, lower_states + upper_states

    return Cell(step, 3)


@pytest.mark.parametrize("lengths", [None, fed([3, 0]).open(), fed([9, 2]).open()])
@pytest.mark.parametrize(
    ("cell", "ops"),
    [(block_lstm, ["LSTM"]), (block_gru, ["GRU"]), (stacked_cells, ["LSTM", "GRU"])],
)
def test_dynamic_rnn_is_fused(cell, ops, lengths):
    def body(x, lengths):
        return tf.compat.v1.nn.dynamic_rnn(cell(), x, lengths, dtype=tf.float32)

    counts = op_counts(check(v1(body), X, lengths, opsets=(11, 18)))
    assert [counts[op] for op in ("Loop", *ops)] == [0] + [1] * len(ops)


class Packed:
    """A cell whose states are one matrix, as with `state_is_tuple=False`."""

    output_size = UNITS

    def __init__(self, cell, order=1):
        self.cell, self.order = cell, order
        self.state_size = sum(cell.state_size)

    def __call__(self, x, state):
        if self.state_size == 2 * UNITS:
            states = tf.split(state, 2, axis=1)
        else:
            lower = tf.slice(state, [0, 0], [-1, 2 * UNITS])
            states = *tf.split(lower, 2, axis=1), tf.slice(state, [0, 2 * UNITS], [-1, UNITS])
        y, (c, h, *top) = self.cell(x, states)
        lower = tf.concat([c, h][:: self.order], 1)
        return y, tf.concat([lower, *top], 1) if top else lower

    def get_initial_state(self, inputs, batch_size, dtype):
        return tf.zeros([batch_size, self.state_size], dtype)


@pytest.mark.parametrize("lengths", [None, fed([3, 0]).open()])
@pytest.mark.parametrize(
    ("cell", "order", "start", "ops"),
    [
        (block_lstm, 1, None, ["LSTM"]),
        (stacked_cells, 1, floats(2, 3 * UNITS).open(0), ["GRU", "LSTM"]),
        (block_lstm, -1, None, ["Loop"]),
    ],
)
def test_states_in_one_matrix_are_fused_unless_they_trade_places(cell, order, start, ops, lengths):
    def body(x, lengths, start):
        return tf.compat.v1.nn.dynamic_rnn(Packed(cell(), order), x, lengths, start, tf.float32)

    counts = op_counts(check(v1(body), X, lengths, start, opsets=[18]))
    assert [op for op in ("GRU", "LSTM", "Loop") if counts[op]] == ops


@pytest.mark.parametrize("lengths", [None, fed([4, 2]).open()])
def test_bidirectional_dynamic_rnn_is_one_node(lengths):
    def body(x, lengths, start):
        cells, options = (
            (block_gru(), block_gru()),
            {"initial_state_bw": (start,), "dtype": x.dtype},
        )
        return tf.compat.v1.nn.bidirectional_dynamic_rnn(*cells, x, lengths, **options)

    counts = op_counts(check(v1(body), X, lengths, floats(2, UNITS).open(0)))
    assert (counts["GRU"], counts["Loop"], counts["ReverseSequence"]) == (1, 0, 0)


def test_a_backward_layer_that_starts_from_the_forward_state_stays_apart():
    def body(x):
        _, state = tf.compat.v1.nn.dynamic_rnn(block_gru(), x, dtype=x.dtype)
        return tf.compat.v1.nn.dynamic_rnn(block_gru(), tf.reverse(x, [1]), initial_state=state)

    assert op_counts(check(v1(body), X))["GRU"] == 2


def unrolled(x, cells, feeds_back=False):
    rows = tf.unstack(x, axis=1)
    for cell in cells:
        states, outputs = cell.get_initial_state(None, 2, x.dtype), []
        for row in rows:
            y, states = cell(outputs[-1] if outputs and feeds_back else row, states)
            outputs.append(y)
        rows = outputs
    return tf.stack(rows), states


def test_unrolled_cells_are_one_node_for_each_layer():
    model = check(lambda x: unrolled(x, [block_lstm(), block_lstm(UNITS)]), floats(2, 5, FEATURES))
    assert op_counts(model)["LSTM"] == 2


def test_unrolled_cells_that_feed_themselves_stay_apart():
    model = check(lambda x: unrolled(x, [block_lstm(UNITS)], True), floats(2, 3, UNITS))
    assert "LSTM" not in op_counts(model)


@pytest.mark.parametrize("steps", [5, 3])
def test_block_lstm_is_fused(steps):
    def body(steps, x, state):
        named = {name: weights(UNITS) for name in ("wci", "wcf", "wco")}
        named |= {"w": weights(FEATURES + UNITS, 4 * UNITS), "b": weights(4 * UNITS)}
        return raw.BlockLSTMV2(seq_len_max=steps, x=x, cs_prev=state, h_prev=-state, **named).h

    x, state = floats(5, 2, FEATURES).open(0, 1), floats(2, UNITS).open(0)
    assert op_counts(check(body, fed(steps, np.int64), x, state))["LSTM"] == 1


def almost_gru(blend):
    gates, kernel = weights(FEATURES + UNITS, 2 * UNITS), weights(FEATURES + UNITS, UNITS)

    def step(x, h):
        reset, keep = tf.split(tf.sigmoid(tf.concat([x, h], 1) @ gates), 2, 1)
        h = blend(h, tf.tanh(tf.concat([x, reset * h], 1) @ kernel), keep, reset)
        return h, (h,)

    return Cell(step, 1)


@pytest.mark.parametrize(
    "cell",
    [
        lambda: block_lstm(cell_clip=0.3),
        lambda: almost_gru(lambda h, new, keep, reset: keep * h + (1 - reset) * new),
        lambda: almost_gru(lambda h, new, keep, reset: keep * h + (2 - keep) * new),
        lambda: almost_gru(lambda h, new, keep, reset: keep * h + (1 - keep) * new + h),
        lambda: almost_gru(lambda h, new, keep, reset: keep[:, :1] * h + (1 - keep) * new),
    ],
)
def test_a_cell_that_differs_stays_a_loop(cell):
    body = v1(lambda x: tf.compat.v1.nn.dynamic_rnn(cell(), x, dtype=x.dtype))
    assert op_counts(check(body, X))["Loop"] == 1


def test_verbose_says_why_a_loop_stays(tmp_path, capsys):
    body = v1(lambda x: tf.compat.v1.nn.dynamic_rnn(block_lstm(cell_clip=1), x, dtype=x.dtype))
    source = tmp_path / "model.pb"
    source.write_bytes(graph("", body, X).build()[0].SerializeToString())
    flags = ["--outputs", "y0:0", "--output", str(tmp_path / "model.onnx"), "--no-verify"]
    assert main(["--graphdef", str(source), *flags, "--verbose"]) == 0
    said = " ".join("".join(capsys.readouterr()).split())
    assert "stays a Loop: its body (Add, Clip, " in said


def test_a_masked_step_may_hold_anything():
    def body(x, mask):
        cell = block_gru()

        def step(h, row):
            return tf.where(row[1][:, None], cell(row[0], (h,))[0], h)

        return tf.scan(step, (x, mask), tf.ones([2, UNITS]))

    x, mask = weights(3, 2, FEATURES), np.array([[0, 1], [1, 0], [0, 1]], bool)
    x[~mask] = np.nan
    assert op_counts(check(body, fed(x), fed(mask)))["GRU"] == 1


@pytest.mark.parametrize("fill", [None, 7.0])
def test_steps_past_a_length_repeat_the_state_or_give_a_fill(fill):
    def body(x, lengths):
        cell = block_gru()

        def step(iteration, h, rows):
            is_kept, new = (iteration < lengths)[:, None], cell(tf.gather(x, iteration), (h,))[0]
            h = tf.where(is_kept, new, h)
            return (
                iteration + 1,
                h,
                rows.write(iteration, tf.where(is_kept, new, fill) if fill else h),
            )

        start = 0, tf.ones([3, UNITS]), tf.TensorArray(x.dtype, 4)
        return tf.while_loop(lambda iteration, *_: iteration < 4, step, start)[2].stack()

    assert op_counts(check(body, floats(5, 3, FEATURES), fed([2, 0, 9])))["GRU"] == 1


def test_both_directions_of_a_layer_are_one_node():
    def body(x):
        forward, backward = (
            tf.compat.v1.nn.dynamic_rnn(block_lstm(), rows, dtype=x.dtype)[0]
            for rows in (x, tf.reverse(x, [1]))
        )
        return tf.concat([forward, tf.reverse(backward, [1])], 2)

    model = check(v1(body), X)
    (node,) = (node for node in model.graph.node if node.op_type == "LSTM")
    assert onnx.helper.get_node_attr_value(node, "direction") == b"bidirectional"
    assert "Split" not in op_counts(model)
    for_tensorrt = check(v1(body), X, target="tensorrt-10")  # Which has no guards.
    assert not {"Slice", "Split", "Concat"} & set(op_counts(for_tensorrt))


def test_a_backward_layer_needs_no_opset_for_the_reversal_that_fusion_removes():
    def body(x):
        return tf.compat.v1.nn.dynamic_rnn(block_gru(), tf.reverse(x, [1]), dtype=x.dtype)[1]

    assert op_counts(check(v1(body), floats(2, 5, FEATURES), opsets=[9]))["GRU"] == 1
