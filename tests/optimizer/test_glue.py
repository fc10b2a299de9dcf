"""Shape arithmetic, Casts, Reshapes and dead work go."""

import numpy as np
import pytest
import tensorflow as tf

from tests.optimizer.harness import build, optimized
from tests.support import check, floats, op_counts, weights
from tfconv.ir import DType, control
from tfconv.optimizer import PASSES


def test_a_shape_is_read_from_the_input_in_int64():
    def zeros(x):
        y = tf.tanh(x)
        return tf.zeros([tf.shape(y)[0], tf.shape(y)[1], 7])

    counts = op_counts(check(zeros, floats(2, 3, 4).open(0, 1)))
    assert counts == {"Shape": 1, "Concat": 1, "ConstantOfShape": 1}


def test_arithmetic_on_sizes_needs_no_cast():
    def zeros(x):
        return tf.zeros([tf.shape(x)[0] * tf.shape(x)[1] + 1, 2])

    assert "Cast" not in op_counts(check(zeros, floats(2, 3).open()))


def test_sizes_that_leave_the_model_stay_int32():
    assert op_counts(check(lambda x: tf.shape(x)[::-1] * 2, floats(2, 3).open()))["Cast"] == 1


def test_a_chain_of_reshapes_is_one():
    def chain(x):
        return tf.reshape(tf.expand_dims(tf.reshape(x, [-1, 12]), 1), [-1, 2, 6])

    assert op_counts(check(chain, floats(2, 3, 4).open(0))) == {"Reshape": 1}


def test_a_copied_dim_is_not_taken_from_further_up_the_chain():
    def chain(b, x):
        return b.Reshape(b.Flatten(x, axis=2), [0, -1, 2])

    assert optimized(chain, ("n", 3, "w", 4)) == ["Flatten", "Reshape"]


def test_tensordot_is_a_matmul():
    model = check(lambda x: tf.tensordot(x, weights(4, 5), 1), floats(2, 3, 4).open(0, 1))
    assert op_counts(model) == {"MatMul": 1}


@pytest.mark.parametrize(
    ("dtypes", "count"),
    [
        ("INT32 INT64 INT16", 1),
        ("INT32 FLOAT64 FLOAT32", 1),
        ("INT32 FLOAT64 INT8", 2),
        ("INT64 INT32 INT64", 2),
        ("FLOAT32 FLOAT64 FLOAT16", 1),
        ("FLOAT32 FLOAT16 FLOAT32", 2),
        ("FLOAT32 INT32 FLOAT32", 2),
        ("FLOAT32 BOOL FLOAT32", 2),
    ],
)
def test_two_casts_are_one_only_if_the_first_loses_nothing(dtypes, count):
    first, middle, last = (DType[name] for name in dtypes.split())
    found = optimized(lambda b, x: b.Cast(b.Cast(x, to=middle), to=last), (9,), dtype=first)
    assert found == ["Cast"] * count


def test_neutral_operands_go_unless_they_broadcast():
    assert optimized(lambda b, x: b.Tanh(b.Sub(b.Mul(1, x), [0, 0])), ("n", 2)) == ["Tanh"]
    assert optimized(lambda b, x: b.Mul(x, [1, 1]), ("n", 1)) == ["Mul"]
    assert optimized(lambda b, x: b.Mul(x, 0), (2,), values=[np.inf, 1]) == ["Mul"]


def test_a_mask_is_not_widened_first():
    def masked(scores, lengths):
        mask = tf.ones_like(scores, tf.bool) & (lengths > 0)
        return tf.where(mask, scores, -1e9)

    counts = op_counts(check(masked, floats(2, 3, 4).open(0, 1), floats(4)))
    assert counts == {"Greater": 1, "Where": 1}


def test_nested_concats_and_slices_are_one():
    assert optimized(lambda b, x: b.Concat(b.Concat(x, x, axis=1), x, axis=1), (2, 3)) == ["Concat"]
    assert optimized(lambda b, x: b.Slice(b.Slice(x, [1], [3]), [0], [2], [1]), (4, 4)) == ["Slice"]


def test_a_loop_carries_only_what_is_needed():
    def body(b, x):
        def iterate(inner, _, total, term, factor, idle):
            carried = [inner.Add(total, term), inner.Mul(term, factor), factor, inner.Sin(idle)]
            return control.Step(carried, [inner.Cos(total)])

        return control.loop(b, iterate, [x] * 4, count=3)[0]

    assert [op for op in optimized(body, (2,)) if op not in ("Cast", "Identity")] == ["Loop"]
    model = build(body, [(2,)], PASSES)
    (loop,) = (node for node in model.graph.node if node.op_type == "Loop")
    assert len(loop.output) == 2
    assert not {"Cos", "Sin"} & op_counts(model).keys()


def test_a_branch_gives_only_what_is_needed():
    def body(b, x):
        positive = b.Greater(b.ReduceSum(x, keepdims=0), 0)
        return control.branch(
            b, positive, lambda c: [c.Sin(x), c.Exp(x)], lambda c: [c.Cos(x), c.Abs(x)]
        )[1]

    assert optimized(body, (2,))[-1] == "If"
    assert not {"Cos", "Sin"} & op_counts(build(body, [(2,)], PASSES)).keys()


def test_gather_wraps_negative_indices_itself():
    def wrapped(size):
        def body(b, x):
            indices = b.Cast(x, to=DType.INT32)
            indices = b.Where(b.Less(indices, 0), b.Add(indices, size), indices)
            return b.Gather(np.arange(5, dtype=np.float32), indices)

        return optimized(body, (4,), values=[-4, -1, 0, 4])

    assert wrapped(5) == ["Cast", "Gather"]
    assert "Where" in wrapped(4)


def test_a_dense_layer_on_joined_rows_may_have_a_row_of_biases():
    def dense(b, x):
        rows = b.MatMul(b.Reshape(x, [-1, 4]), np.ones((4, 2), np.float32))
        return b.Reshape(b.Add(rows, np.float32([[1, 2]])), [-1, 3, 2])

    assert optimized(dense, ("n", 3, 4)) == ["MatMul", "Add"]


@pytest.mark.parametrize(("least", "most", "count"), [(-1, 2, 1), (1, 9, 1), (4, 5, 2), (2, 1, 2)])
def test_clips_merge_if_their_ranges_overlap(least, most, count):
    def body(b, x):
        return b.Clip(b.Clip(x, 0, 3), least, most)

    values = [float("nan"), float("inf"), -5, 0.5, 2.5, 7]
    assert optimized(body, (6,), values=values) == ["Clip"] * count
