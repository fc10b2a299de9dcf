"""State that outlasts a call is an input and an output, wherever a later call would read it."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfconv.convert
from tests.readers.models import ROWS, X, convert, save, session, v1
from tests.support import assert_same, run_onnx
from tfconv.cli import main

INPUTS = [X, -2 * X, X + 1]


def assert_follows(conversion, call, inputs=INPUTS):
    state = conversion.initial_state
    for x in inputs:
        actual = run_onnx(conversion.model, {conversion.input_names[0]: x, **state})
        assert_same(actual[conversion.output_names[0]], np.asarray(call(x)), "a later call")
        state = {name: actual[output] for name, output in conversion.state_outputs.items()}


def loop(step, x):
    def body(i, total):
        return i + 1, total + step(total)

    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], body, [0, x[0]], parallel_iterations=1)[1]


def branch(x, chosen, other=lambda: None):
    def arm(effect):
        return lambda: [effect(), x][1]

    return tf.cond(x[0, 0] > 0, arm(chosen), arm(other))


# Each takes the variables a and b. Beside it are those that a later call reads.
FUNCTIONS = {
    "sum": (lambda a, b, x: a.assign_add(x[0]) + b, "a"),
    "counter": (lambda a, b, x: [a.assign_add(x[0]), x * b][1], ""),
    "written first": (lambda a, b, x: [a.assign(x[0]), x * a][1], ""),
    "written back": (lambda a, b, x: [a.assign(a.read_value()), x * a][1], ""),
    "delay line": (lambda a, b, x: [x * a, a.assign(b), b.assign(x[0])][0], "ab"),
    "copy for nobody": (lambda a, b, x: [b.assign_add(a), a.assign_add(x[0]) + 0][1], "a"),
    "counter in a loop": (lambda a, b, x: loop(lambda t: [a.assign_add(t), t * b][1], x), ""),
    "sum in a loop": (lambda a, b, x: loop(lambda t: a.assign_add(t) + 0, x), "a"),
    "counter in a branch": (lambda a, b, x: branch(x, lambda: a.assign_add(b)), ""),
    "one branch writes": (lambda a, b, x: branch(x, lambda: a.assign(x[1])) * a, "a"),
    "both branches write": (
        lambda a, b, x: branch(x, lambda: a.assign(x[1]), lambda: a.assign(b)) * a,
        "",
    ),
    "chooses a branch": (lambda a, b, x: tf.cond(a.assign(-a)[0] > 0, lambda: x, lambda: -x), "a"),
}


def saved(folder, name="sum"):
    a, b = tf.Variable([1.0, 2.0, 3.0], name="a"), tf.Variable([4.0, 5.0, 6.0], name="b")
    return save(folder / "m", lambda x: {"y": FUNCTIONS[name][0](a, b, x)}, tracked=[a, b])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_just_the_state_that_a_later_call_reads_is_exposed(tmp_path, name):
    source, live = saved(tmp_path, name), FUNCTIONS[name][1]
    conversion, loaded = convert(source), tf.saved_model.load(source)
    assert conversion.input_names == ["x", *live]
    assert conversion.output_names == ["y", *(f"{each}_next" for each in live)]
    assert_follows(conversion, lambda x: loaded.serve(x)["y"])


def test_the_option_exposes_all_state_or_none(tmp_path):
    source = saved(tmp_path, "copy for nobody")
    assert convert(source, expose_state=True).input_names == ["x", "a", "b"]
    first_call = convert(source, expose_state=False)
    assert run_onnx(first_call.model, {"x": X})["y"].tolist() == [2, 0, 6]


def test_new_names_may_leave_the_state_out(tmp_path):
    conversion = convert(saved(tmp_path), rename_inputs="in,s", rename_outputs="out")
    assert conversion.output_names == ["out", "a_next"]
    assert conversion.state_outputs == {"s": "a_next"}


def test_a_cut_inside_a_call_keeps_its_state(tmp_path):
    total = tf.Variable([1.0, 2.0, 3.0], name="total")

    def serve(x):
        inner = tf.multiply(x, total, "inner")
        total.assign_add(x[0])
        return -inner

    conversion = convert(save(tmp_path, serve, tracked=total), outputs="inner:0")
    assert_follows(conversion, lambda x: -serve(x))


def test_a_checkpoint(tmp_path):
    with session() as opened:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        total = v1.get_variable("total", initializer=[1.0, 2.0, 3.0], use_resource=False)
        y = tf.multiply(v1.assign_add(total, x[0]), x, "y")
        opened.run(v1.global_variables_initializer())
        prefix = v1.train.Saver().save(opened, str(tmp_path / "m"))
        assert_follows(convert(prefix, outputs="y"), lambda each: opened.run(y, {x: each}))


def test_a_stateful_keras_layer():
    model = keras.Sequential(
        [keras.Input(batch_shape=[1, 2, 3]), keras.layers.GRU(4, stateful=True)]
    )
    model(X[None])  # So that the saved state is not zero.
    assert_follows(convert(model), model, [x[None] for x in INPUTS])


def test_the_calls_of_tf2onnx(tmp_path):
    total = tf.Variable([1.0, 2.0, 3.0], name="total")
    function = tf.function(lambda x: x * total.assign_add(x[0]), autograph=False)
    path = tmp_path / "m.onnx"
    model, _ = tfconv.convert.from_function(function, [ROWS], output_path=path, verify=False)
    assert [y.name for y in model.graph.output] == ["Identity:0", "total_next"]
    assert np.load(f"{path}.state.npz")["total"].tolist() == [1, 2, 3]
    model, _ = tfconv.convert.from_function(function, [ROWS], expose_state=False, verify=False)
    assert len(model.graph.input) == 1


@pytest.mark.parametrize("flags", [[], ["--expose-state"], ["--no-expose-state"]])
def test_verify_tells_which_state_a_model_exposes(tmp_path, flags):
    source, path = str(saved(tmp_path, "copy for nobody")), str(tmp_path / "m.onnx")
    assert main([source, "-o", path, "--no-verify", *flags]) == 0
    assert (tmp_path / "m.onnx.state.npz").exists() == (flags != ["--no-expose-state"])
    assert main(["verify", source, path]) == 0
    assert main(["coverage", source, *flags]) == 0
