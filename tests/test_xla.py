"""Ops whose result is another under `jit_compile=True`, compared with XLA."""

import numpy as np
import pytest
import tensorflow as tf
from keras.src.backend.tensorflow.rnn import rnn

from tests.support import check, fed, floats, op_counts, raw

ROWS = floats(4, 3)
VECTOR = fed([10.0, 11, 12, 13])
CELLS = fed([[-1, 1], [5, 1], [0, 7], [1, 2]])
NAN, INF = np.nan, np.inf


def compiled(body):
    return tf.function(body, jit_compile=True, autograph=False)


def summed_over_steps(step):
    """XLA takes a loop's counter, unlike an argument, to be known only at run time."""

    def body(x, start):
        def iterate(i, total):
            return i + 1, total * 2 + tf.reduce_sum(step(x, i))

        return tf.while_loop(lambda i, _: i < 7, iterate, [start, 0.0])[1]

    return body


def array_of(x):
    return tf.TensorArray(x.dtype, 4, element_shape=[]).unstack(x)


def written_in_a_loop(x, start, stop):
    def iterate(i, array):
        return i + 1, array.write(i, tf.cast(i, x.dtype))

    return tf.while_loop(lambda i, _: i < stop, iterate, [start, array_of(x)])[1].stack()


def scatter(kind):
    function = getattr(raw, f"TensorScatter{kind}")
    return lambda x, at, updates: function(tensor=x, indices=at, updates=updates)


def shifts(x, places):
    return tf.bitwise.left_shift(x, places), tf.bitwise.right_shift(x, places)


CASES = {
    "gather": (tf.gather, ROWS.open(0), fed([-1, 9, 2])),
    "gather columns": (lambda x, at: tf.gather(x, at, axis=-1), ROWS, fed([-1, 9], np.int64)),
    "gather in a batch": (lambda x, at: tf.gather(x, at, batch_dims=1), ROWS, CELLS),
    "gather cells": (tf.gather_nd, ROWS.open(), CELLS),
    "gather cells or zeros": (
        lambda x, at: tf.gather_nd(x, at, bad_indices_policy="IGNORE"),
        ROWS,
        CELLS,
    ),
    **{
        f"scatter {kind}": (scatter(kind), ROWS, CELLS, VECTOR)
        for kind in ("Update", "Add", "Sub", "Max", "Min")
    },
    "scatter into zeros": (lambda at, x: tf.scatter_nd(at, x, [4, 3]), CELLS, VECTOR),
    "sparse to dense": (
        lambda at, x: raw.SparseToDense(
            sparse_indices=at, output_shape=[4, 3], sparse_values=x, default_value=9.0
        ),
        CELLS,
        VECTOR,
    ),
    "segments": (lambda x, at: tf.math.unsorted_segment_sum(x, at, 2), VECTOR, fed([0, -1, 2, 1])),
    "slice": (summed_over_steps(lambda x, i: tf.slice(x, [i], [2])), VECTOR, fed(-2)),
    "index": (summed_over_steps(lambda x, i: x[i]), VECTOR, fed(-6)),
    "array read": (lambda x, i: array_of(x).read(i), VECTOR, fed(-1)),
    "array write": (lambda x, i: array_of(x).write(i, 0.0).stack(), VECTOR, fed(9)),
    **{
        f"array writes from {start} to {stop}": (written_in_a_loop, VECTOR, fed(start), fed(stop))
        for start, stop in [(1, 7), (-2, 2), (5, 7), (-3, -1), (2, 2)]
    },
    "array gather": (lambda x, at: array_of(x).gather(at), VECTOR, fed([-1, 9])),
    "labels": (
        lambda x, at: raw.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=at),
        ROWS,
        fed([-1, 1, 3, 0]),
    ),
    "negative power": (tf.pow, fed([2, 1, -1, -1, 0, 3]), fed([-1, -2, -3, -2, -1, 2])),
    "signed shifts": (shifts, fed([5, -5, 5, -5, -5]), fed([40, 40, -1, -1, 1])),
    "unsigned shifts": (shifts, fed([255, 255], np.uint8), fed([8, 7], np.uint8)),
    "crossed bounds": (
        lambda x, low: raw.ClipByValue(t=x, clip_value_min=low, clip_value_max=1.0),
        VECTOR,
        fed(3.0),
    ),
    "buckets": (lambda x: raw.Bucketize(input=x, boundaries=[0.0, 1]), fed([NAN, 1, 0.5, -INF])),
    "in the top k": (
        lambda x, at: tf.math.in_top_k(at, x, 1),
        fed([[1, NAN, 2], [1, 2, 3], [1, INF, 0], [-1, -2, -3], [-1, -2, -3]]),
        fed([2, 7, 1, 7, -1]),
    ),
    "masked pool": (
        lambda x: tf.nn.max_pool1d(x[None, :, None], 2, 2, "VALID"),
        fed([-INF, -INF, -INF, 1, np.finfo("f").min, -INF]),
    ),
    "masked argmax": (tf.argmax, fed([-INF, np.finfo("f").min, -INF])),
    "in a branch": (
        lambda x, at: tf.cond(at[0] < 0, lambda: tf.gather(x, at), lambda: x[:2]),
        VECTOR,
        fed([-1, 9]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_compiled_op_gives_what_xla_gives(name):
    body, *args = CASES[name]
    check(compiled(body), *args, opsets=(11, 18))


def test_only_the_compiled_call_of_a_function_is_clamped():
    pick = tf.function(tf.gather)

    def body(x, wild, tame):
        return compiled(lambda x, at: pick(x, at))(x, wild), pick(x, tame)

    model = check(body, VECTOR, fed([-1, 9]), fed([1, 2]))
    assert "x2:0" in {name for n in model.graph.node if n.op_type == "Gather" for name in n.input}


def test_a_compiled_recurrent_layer_is_still_fused():
    kernel, recurrent = floats(2, 3).array, floats(3, 3).array

    def run(x):
        def step(row, states):
            state = tf.tanh(row @ kernel + states[0] @ recurrent)
            return state, [state]

        return rnn(step, x, [tf.zeros([2, 3])])[1]

    assert op_counts(check(compiled(run), floats(2, 5, 2)))["RNN"] == 1
