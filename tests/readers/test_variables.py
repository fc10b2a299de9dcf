import pytest
import tensorflow as tf

from tests.readers.models import (
    X,
    assert_gives,
    assert_like_tensorflow,
    convert,
    read,
    save,
    save_v1,
    session,
    v1,
    v1_control_flow,
)
from tfconv import readers
from tfconv.config import Options
from tfconv.errors import UnsupportedModelError
from tfconv.pipeline.loading import load
from tfconv.rewriters.state import resolve_state

IDS = [2, 0, 2]


def rows(x):
    return tf.IndexedSlices(tf.concat([x, x[:1] + 4], 0), IDS)


def counted_loop(step, x):
    def body(i, total):
        return i + 1, total + step()

    # Overlapping iterations would race on the variable, and TensorFlow's own result would vary.
    start = [0, tf.zeros([3, 3])]
    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], body, start, parallel_iterations=1)[1]


def branch(x, chosen):
    return tf.cond(x[0, 0] > 0, chosen, lambda: tf.zeros([3, 3]))


WRITES = {
    "assign": lambda v, x: v.assign(v * x[0]),
    "add_then_sub": lambda v, x: [v.assign_add(v * x[0]), v.assign_sub(tf.ones([3, 3]))][1],
    "slice": lambda v, x: v[1:].assign(x),
    "scatter_update": lambda v, x: v.scatter_update(tf.IndexedSlices(x, IDS[:2])),
    "scatter_scalar": lambda v, x: v.scatter_add(tf.IndexedSlices(x[0, 0], IDS)),
    "scatter_sub": lambda v, x: v.scatter_sub(rows(x)),
    "scatter_mul": lambda v, x: v.scatter_mul(rows(x)),
    "scatter_div": lambda v, x: v.scatter_div(rows(x)),
    "scatter_max": lambda v, x: v.scatter_max(rows(x)),
    "scatter_nd_add": lambda v, x: v.scatter_nd_add([[0, 1], [2, 2], [0, 1]], x[0]),
    "gather": lambda v, x: tf.gather(v, [2, 1, 0], batch_dims=1) + v.gather_nd([[2]]) + x[0],
    "read_in_loop": lambda v, x: counted_loop(lambda: v * x[0], x),
    "write_in_loop": lambda v, x: counted_loop(lambda: v.assign_add(v * x[0]), x),
    "write_in_branch": lambda v, x: branch(x, lambda: v.assign(v * x[0]) + 0),
    "branch_not_taken": lambda v, x: branch(-x, lambda: v.assign(v * x[0]) + 0),
    "branch_in_loop": lambda v, x: counted_loop(lambda: branch(x, lambda: v.assign(v * 2) + 0), x),
    "write_then_loop": lambda v, x: [v.assign(v * x[0]), counted_loop(v.read_value, x)][1],
    "nested_call": lambda v, x: tf.function(lambda: [v.assign(v * x[0]), x[0]][1])(),
}


@pytest.mark.parametrize("name", WRITES)
def test_a_read_sees_the_writes_before_it(tmp_path, name):
    variable = tf.Variable(tf.reshape(tf.range(1.0, 10.0), [3, 3]))

    def serve(x):
        before = variable.read_value()
        result = WRITES[name](variable, x) + 0
        return {"before": before, "result": result, "after": variable.read_value()}

    assert_like_tensorflow(save(tmp_path, serve, tracked=variable), {"x": X}, expose_state=False)


def test_a_variable_that_a_loop_only_reads_is_a_constant_in_it(tmp_path):
    variable = tf.Variable(tf.eye(3))
    model = read(
        save(tmp_path, lambda x: counted_loop(lambda: variable * x[0], x), tracked=variable)
    )
    product = next(node for node in model.graph.walk() if node.op == "Mul")
    assert product.inputs[0].is_constant
    assert model.notes == []


@pytest.mark.parametrize("use_resource", [False, True])
def test_tensorflow_1_variables_in_its_control_flow(tmp_path, use_resource):
    with session() as opened, v1_control_flow():
        x = v1.placeholder(tf.float32, [None, 3])
        variable = v1.get_variable("v", initializer=tf.eye(3), use_resource=use_resource)
        with tf.control_dependencies([v1.assign_add(variable, x[:1] * tf.ones([3, 1]))]):
            first = tf.identity(x)
        with tf.control_dependencies([first]):
            looped = counted_loop(lambda: v1.assign_add(variable, tf.ones([3, 3])) + 0, first)
        with tf.control_dependencies([looped]):
            y = branch(looped, lambda: v1.scatter_add(variable, [1], x[1:]) + looped)
        opened.run(v1.global_variables_initializer())
        save_v1(tmp_path / "m", opened, {"x": x}, {"y": y})
        expected = opened.run(y, {x: X})
    assert_gives(tmp_path / "m", {"x": X}, {"y": expected}, expose_state=False)


@pytest.mark.parametrize("counter", [5, -5])
def test_a_generator_advances_as_in_tensorflow(tmp_path, counter):
    generator = tf.random.Generator.from_state([counter, 1, 2], "philox")

    def serve(x):
        generator.skip(tf.size(x, tf.int64))
        return generator.state.read_value()

    assert_like_tensorflow(save(tmp_path, serve, tracked=generator), {"x": X}, expose_state=False)


@pytest.mark.parametrize("use_resource", [False, True])
def test_variables_of_one_name_in_different_containers_stay_apart(tmp_path, use_resource):
    with session() as opened:
        x = y = v1.placeholder(tf.float32, [None, 3])
        for value, container in enumerate(["first", "second"], 2):
            form = {"dtype": tf.float32, "shape": [], "shared_name": "v", "container": container}
            if use_resource:
                handle = tf.raw_ops.VarHandleOp(**form)
                write = tf.raw_ops.AssignVariableOp(resource=handle, value=float(value))
                y = y * tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)
            else:
                variable = tf.raw_ops.VariableV2(**form)
                write, y = tf.raw_ops.Assign(ref=variable, value=float(value)), y * variable
            v1.add_to_collection(v1.GraphKeys.TABLE_INITIALIZERS, write)  # Run on loading.
        save_v1(tmp_path / "m", opened, {"x": x}, {"y": y})
    assert_gives(tmp_path / "m", {"x": X}, {"y": X * 6})


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_meta_graph_without_a_saver_is_restored_by_name(tmp_path, use_resource):
    with session() as opened:
        x, halves = v1.placeholder(tf.float32, [None, 3], "x"), v1.fixed_size_partitioner(2)
        kernel = v1.get_variable("w", [3, 2], partitioner=halves, use_resource=use_resource)
        y = tf.add(x @ kernel, v1.get_variable("b", [2], use_resource=use_resource), "y")
        opened.run(v1.global_variables_initializer())
        v1.train.export_meta_graph(str(tmp_path / "m.meta"))
        v1.train.Saver().save(opened, str(tmp_path / "m"), write_meta_graph=False)
        expected = opened.run(y, {x: X})
    assert_gives(tmp_path / "m.meta", {"x:0": X}, {"y:0": expected})


def test_a_training_step_is_refused_by_name(tmp_path):
    variable = tf.Variable([1.0, 2.0, 3.0])

    def serve(x):
        tf.raw_ops.ResourceApplyGradientDescent(var=variable.handle, alpha=0.1, delta=x[0])
        return x * variable

    with pytest.raises(UnsupportedModelError, match="ResourceApplyGradientDescent"):
        convert(save(tmp_path, serve, tracked=variable))


def test_an_absent_operand_beside_a_variable_does_no_harm(dense):
    model = load(readers.locate(dense), Options())
    product = next(node for node in model.graph.nodes() if node.op == "MatMul")
    product.inputs.insert(0, None)
    resolve_state(model, Options())
    assert product.inputs[0] is None
    assert product.inputs[2].is_constant
