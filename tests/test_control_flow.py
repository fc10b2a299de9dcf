"""Loops, conditions and lists, in the forms of both TensorFlow 1 and TensorFlow 2."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tfconv
from tests.flow import v1
from tests.support import assert_same, check, fed, floats, op_counts, raw, run_onnx
from tfconv.errors import UnsupportedModelError
from tfconv.ir.control import loop

both_generations = pytest.mark.parametrize("form", [v1, lambda body: body], ids=["v1", "v2"])


def only_loop(model):
    (loop,) = (node for node in model.graph.node if node.op_type == "Loop")
    return loop


@both_generations
@pytest.mark.parametrize("count", [0, 4])
def test_loops_and_conditions_nest(form, count):
    def body(n, x):
        def triangle(i, y):
            return tf.while_loop(lambda j, _: j < i, lambda j, z: (j + 1, pick(j, z)), (0, y))[1]

        def pick(j, z):
            return tf.cond(j > 0, lambda: tf.cond(z[0] > 0, lambda: z - x, lambda: -z), lambda: x)

        def step(i, y):
            return i + 1, tf.cond(tf.equal(i % 2, 1), lambda: triangle(i, y), lambda: y * 0.5)

        return tf.while_loop(lambda i, _: i < n, step, (0, x))

    check(form(body), fed(count), floats(3), opsets=(13, 18))


@both_generations
@pytest.mark.parametrize("flag", [True, False])
def test_conditions_on_one_predicate_follow_each_other(form, flag):
    def body(p, x):
        a, b = tf.cond(p, lambda: (tf.ones([3]), x + 1), lambda: (tf.zeros([3]), x))
        return tf.cond(p, lambda: tf.cond(p, lambda: a * b, lambda: b), lambda: a - b)

    check(form(body), fed(flag), floats(3))


@both_generations
def test_a_constant_predicate_leaves_only_its_branch(form):
    def body(x):
        training = tf.compat.v1.placeholder_with_default(False, (), "is_training")

        def layer(y):
            return tf.cond(training, lambda: tf.math.polygamma(y, y), lambda: y + 1)

        return tf.while_loop(lambda y: y[0] < 5, lambda y: [layer(y)], [layer(x)])

    assert "If" not in op_counts(check(form(body), floats(3)))


@both_generations
def test_a_carried_value_changes_its_shape(form):
    def body(n, x):
        shapes = (tf.TensorShape([]), tf.TensorShape([None, 3]))
        grow = lambda i, y: (i + 1, tf.concat([y, y[-1:] * 2], 0))  # noqa: E731
        return tf.while_loop(lambda i, _: i < n, grow, (0, x), shapes)

    check(form(body), fed(3), floats(2, 3))


@both_generations
def test_a_counted_loop_carries_only_its_state(form):
    def body(x, scale):
        return tf.scan(lambda total, row: total * scale + row, x, tf.zeros([3]))

    model = check(form(body), floats(5, 3).open(0), floats(3))
    count, _, *carried = only_loop(model).input
    assert count
    assert len(carried) == 1
    assert not {"Less", "Concat", "ScatterND"} & set(op_counts(only_loop(model).attribute[0].g))


@both_generations
@pytest.mark.parametrize(("start", "stop"), [(0, 6), (2, 4), (3, 3), (4, 1)])
def test_a_loop_writes_part_of_a_list(form, start, stop):
    def body(first, last, x):
        rows = tf.TensorArray(tf.float32, 6, element_shape=[3])
        write = lambda i, rows: (i + 1, rows.write(i, x * tf.cast(i, x.dtype)))  # noqa: E731
        iterations, rows = tf.while_loop(lambda i, _: i < last, write, (first, rows))
        return iterations, rows.stack()

    check(form(body), fed(start), fed(stop), floats(3))


@both_generations
def test_zero_steps_keep_the_shape_that_a_list_declares(form):
    def body(x):
        spec = tf.TensorSpec([2])
        return tf.map_fn(lambda row: tf.boolean_mask(row, row > -9), x, fn_output_signature=spec)

    for rows in (0, 3):
        check(form(body), floats(rows, 2).open(0))


@both_generations
@pytest.mark.parametrize("shape", [floats(3), floats(2, 3).open()])
def test_a_loop_reads_what_it_wrote(form, shape):
    def body(n, x):
        rows = tf.TensorArray(tf.float32, 0, dynamic_size=True, clear_after_read=False)

        def step(i, rows):
            return i + 1, rows.write(i, rows.read(i - 1) + rows.read(i - 2))

        return tf.while_loop(lambda i, _: i < n, step, (2, rows.write(0, x).write(1, -2 * x)))[
            1
        ].stack()

    check(form(body), fed(6), shape, opsets=(11, 18))


@both_generations
@pytest.mark.parametrize("x", [floats(3), floats(2, 3).open()])
def test_a_branch_appends_to_a_list(form, x):
    def body(n, x):
        def step(i, rows):
            row = x * tf.cast(i, x.dtype)
            return i + 1, tf.cond(i % 3 > 0, lambda: rows.write(rows.size(), row), lambda: rows)

        rows = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        return tf.while_loop(lambda i, _: i < n, step, (0, rows))[1].stack()

    check(form(body), fed(6), x, opsets=(11, 18))


@both_generations
def test_elements_of_different_lengths_are_read_and_joined(form):
    def body(x):
        parts = tf.TensorArray(tf.float32, 4, infer_shape=False, clear_after_read=False)
        step = lambda i, parts: (i + 1, parts.write(3 - i, x[:i]))  # noqa: E731
        parts = tf.while_loop(lambda i, _: i < 4, step, (0, parts))[1]
        return parts.concat(), parts.read(1)

    check(form(body), floats(3, 2), opsets=(11, 18))


def test_unset_elements_of_unknown_shape_stack_as_zeros():
    def body(x):
        rows = tf.TensorArray(tf.float32, 5)
        step = lambda i, rows: (i + 2, rows.write(i, x))  # noqa: E731
        return tf.while_loop(lambda i, _: i < 5, step, (1, rows))[1].stack()

    check(body, floats(2, 3).open())


@pytest.mark.parametrize("x", [fed([[1, 2], [3, 4]]), fed([[True], [False]]), fed([["a"], ["b"]])])
def test_lists_hold_other_dtypes(x):
    check(lambda x: tf.TensorArray(x.dtype, 3).write(1, x[1]).write(0, x[0]).stack(), x)


def test_the_older_spelling_of_a_growing_write_is_a_scan_output():
    def body(n, x):
        def step(i, rows):
            is_full = i >= raw.TensorListLength(input_handle=rows)
            rows = tf.cond(
                is_full, lambda: raw.TensorListResize(input_handle=rows, size=i + 1), lambda: rows
            )
            return i + 1, raw.TensorListSetItem(input_handle=rows, index=i, item=x)

        shape = {"element_shape": -1, "element_dtype": tf.float32}
        rows = raw.TensorListReserve(num_elements=0, **shape)
        rows = tf.while_loop(lambda i, _: i < n, step, (0, rows))[1]
        return raw.TensorListStack(input_handle=rows, **shape)

    assert "If" not in op_counts(check(body, fed(3), floats(2)))


def test_complex_values_pass_through_loops_and_branches():
    def body(n, x):
        z = tf.complex(x, -x)
        step = lambda i, y: (i + 1, tf.cond(i > 0, lambda: y * z, lambda: y + z))  # noqa: E731
        y = tf.while_loop(lambda i, _: i < n, step, (0, z))[1]
        return tf.math.real(y), tf.math.imag(y)

    check(body, fed(3), floats(4))


@both_generations
def test_a_loop_looks_words_up_in_a_table(form):
    def body(ids):
        entries = tf.lookup.KeyValueTensorInitializer(np.int64([1, 2]), np.int64([10, 20]))
        return tf.map_fn(tf.lookup.StaticHashTable(entries, -1).lookup, ids)

    check(form(body), fed([[2, 5], [1, 1]], np.int64))


def test_lowered_control_flow_is_raised_again():
    @tf.function(input_signature=[tf.TensorSpec([], tf.int32), tf.TensorSpec([2, 3])])
    def body(index, x):
        branches = [lambda n=n: tf.map_fn(lambda row: row * n, x) for n in range(4)]
        return tf.switch_case(index, [*branches, lambda: tf.ones([2, 3])])

    frozen = convert_variables_to_constants_v2(body.get_concrete_function())
    definition, x = frozen.graph.as_graph_def(), floats(2, 3).array
    assert {"_SwitchN", "Enter"} <= {node.op for node in definition.node}
    model = tfconv.convert_graph(definition, outputs=[frozen.outputs[0].name], verify=False).model
    for index in range(-1, 6):
        (actual,) = run_onnx(model, {"index:0": np.int32(index), "x:0": x}).values()
        assert_same(actual, body(index, x).numpy())


def test_values_kept_for_gradients_are_dropped():
    def body(x):
        step = lambda y: [tf.cond(y[0] > 1, lambda: y * y, lambda: tf.exp(y))]  # noqa: E731
        (y,) = tf.while_loop(lambda y: y[0] < 9, step, [x])
        tf.gradients(y, x)
        return y

    assert len(only_loop(check(body, floats(1))).output) == 1


@pytest.mark.parametrize("condition", [fed(2.5), fed(0), fed([False]), floats(0).open()])
def test_any_tensor_may_be_a_condition(condition):
    def body(condition, x):
        then, otherwise = (tf.function(f).get_concrete_function(x) for f in (tf.sin, tf.cos))
        return raw.StatelessIf(
            cond=condition, input=[x], Tout=[x.dtype], then_branch=then, else_branch=otherwise
        )

    check(body, condition, floats(3))


def test_a_write_that_only_a_control_edge_orders_is_refused():
    def body(x):
        rows = tf.TensorArray(tf.float32, 1, element_shape=[3])
        with tf.control_dependencies([rows.write(0, x).flow]):
            return rows.read(0)

    with pytest.raises(UnsupportedModelError, match="do not take its flow"):
        check(v1(body), floats(3))


def test_nested_loops_that_fill_lists_are_built_a_few_times(monkeypatch):
    depth, builds = 7, []

    def nest(x, level):
        def step(i, rows):
            return i + 1, rows.write(i, nest(x + rows.read(0), level + 1))

        if level == depth:
            return x * 0.5
        rows = tf.TensorArray(tf.float32, 2, element_shape=[3], clear_after_read=False)
        return tf.while_loop(lambda i, _: i < 2, step, (0, rows))[1].read(1)

    def counted(b, *args, **options):
        builds.append(b.origin)
        return loop(b, *args, **options)

    monkeypatch.setattr("tfconv.handlers.flow.loops.loop", counted)
    check(lambda x: nest(x, 0), floats(3))
    assert builds.count(max(builds)) <= depth**2  # The innermost loop has the longest name.
