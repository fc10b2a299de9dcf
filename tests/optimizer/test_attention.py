"""Attention is fused in any layout, and only where the result stays the source's."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import tfconv
from tests.support import check, fed, floats, graph, op_counts, run_onnx, weights

HEADS, DEPTH, WIDTH = 4, 2, 8
LOWEST = np.finfo(np.float32).min
# The last row is wholly masked, and so is the second's first query under a causal mask.
MASK = fed([[1, 1, 1, 1, 1], [0, 1, 1, 0, 0], [0, 0, 0, 0, 0]]).open()
REFUSALS = (Fail, InvalidArgument, RuntimeException)


def sequences(batch=3, steps=5, **bounds):
    return floats(batch, steps, WIDTH, **bounds).open(0, 1)


def dense(x, width=WIDTH):
    return tf.tensordot(x, weights(WIDTH, width), 1) + weights(width)


def heads(x, count=HEADS):
    split = tf.reshape(dense(x, count * DEPTH), (tf.shape(x)[0], -1, count, DEPTH))
    return tf.transpose(split, (0, 2, 1, 3))


def joined(y, x):
    return tf.reshape(tf.transpose(y, (0, 2, 1, 3)), (tf.shape(x)[0], -1, WIDTH))


def attend(x, edit=lambda scores: scores, after=lambda p: p):
    scores = tf.matmul(heads(x), heads(x), transpose_b=True) / DEPTH**0.5
    return joined(after(tf.nn.softmax(edit(scores))) @ heads(x), x)


def visible(mask):
    return mask[:, None, None, :] > 0


def penalty(mask, fill):
    return (1 - tf.cast(mask[:, None, None, :], tf.float32)) * fill


def earlier(scores):
    steps = tf.range(tf.shape(scores)[-1])
    return steps[:, None] >= steps


def fused(body, *args):
    """The Attention nodes, once the model has given TensorFlow's results with and without them."""
    model = check(body, *args, opsets=[18, 23])
    assert not op_counts(model)["Softmax"]
    return [node for node in model.graph.node if node.op_type == "Attention"]


def attributes(node):
    return {attribute.name: attribute.i for attribute in node.attribute}


def reasons(body, *args):
    """What --verbose says of a layer that keeps its Softmax, and gives TensorFlow's results."""
    case = graph("", body, *args)
    assert op_counts(case.check(18, 23))["Softmax"]
    definition, feed, expected = case.build()
    names = {"inputs": list(feed), "outputs": list(expected)}
    return " ".join(tfconv.convert_graph(definition, opset=23, verify=False, **names).details)


MASKINGS = {
    "added": lambda s, m: s + penalty(m, -1e9) + 1e-9,
    "subtracted": lambda s, m: s - penalty(m, 1e30),
    "lowest": lambda s, m: s + penalty(m, LOWEST),
    "chosen": lambda s, m: tf.where(visible(m), s, -1e9),
    "chosen, inverted": lambda s, m: tf.where(m[:, None, None, :] < 1, LOWEST, s),
    "minus infinity": lambda s, m: tf.where(visible(m), s, -np.inf),
    "scaled afterwards": lambda s, m: tf.where(visible(m), s, -1e9) * 0.5,
    "causal too": lambda s, m: tf.where(visible(m) & earlier(s), s, -1e9),
    "two choices": lambda s, m: tf.where(earlier(s), tf.where(visible(m), s, -1e9), -1e9),
    "position bias": lambda s, m: tf.where(visible(m), s + weights(HEADS, 5, 5), -1e9),
}


@pytest.mark.parametrize("masking", MASKINGS)
def test_masks_keep_their_result_in_wholly_masked_rows(masking):
    def body(x, mask):
        return attend(x, lambda scores: MASKINGS[masking](scores, mask))

    # Scores this large leave a trace when -1e9 is added to them.
    large = {"low": -9, "high": 9} if "cho" in masking else {}
    assert len(fused(body, sequences(**large), MASK)) == 1


@pytest.mark.parametrize("multiplies", [False, True])
def test_weights_that_are_masked_again_give_zeros(multiplies):
    def body(x, mask):
        seen = visible(mask)
        if not multiplies:
            return attend(x, lambda s: tf.where(seen, s, -1e9), lambda p: tf.where(seen, p, 0.0))
        ones = tf.cast(seen, tf.float32)
        return attend(x, lambda s: s + (1 - ones) * -1e9, lambda p: p * ones)

    assert len(fused(body, sequences(), MASK)) == 1


@pytest.mark.parametrize(
    ("condition", "is_causal"),
    [
        (earlier, True),
        (lambda s: tf.linalg.band_part(tf.ones(tf.shape(s)[2:], tf.bool), -1, 0), True),
        (lambda s: tf.range(tf.shape(s)[2])[:, None] > tf.range(tf.shape(s)[2]), False),
        (lambda s: tf.transpose(earlier(s)), False),
        (lambda s: ~earlier(s), False),
    ],
)
def test_only_a_causal_mask_becomes_the_attribute(condition, is_causal):
    (node,) = fused(lambda x: attend(x, lambda s: tf.where(condition(s), s, -1e9)), sequences())
    assert bool(attributes(node).get("is_causal")) == is_causal == (len(node.input) == 3)


@pytest.mark.parametrize("diagonal", [0, 1])
def test_a_constant_causal_mask(diagonal):
    bias = (1 - np.tri(5, k=diagonal, dtype=np.float32)) * np.float32(-1e9)
    (node,) = fused(lambda x: attend(x, lambda s: s + bias), floats(1, 5, WIDTH))
    assert bool(attributes(node).get("is_causal")) == (diagonal == 0)


def test_heads_that_are_merged_with_the_batch():
    def body(x, mask):
        batch, steps = tf.shape(x)[0], tf.shape(x)[1]
        q, k, v = (tf.reshape(heads(x), (batch * HEADS, -1, DEPTH)) for _ in range(3))
        scores = tf.reshape(tf.matmul(q * 0.3, k, transpose_b=True), (batch, HEADS, steps, -1))
        scores = tf.reshape(scores + penalty(mask, -1e9), (batch * HEADS, steps, steps))
        return joined(tf.reshape(tf.nn.softmax(scores) @ v, (batch, HEADS, steps, DEPTH)), x)

    (node,) = fused(body, sequences(), MASK)
    assert attributes(node)["q_num_heads"] == HEADS


@pytest.mark.parametrize(
    "repeat", [lambda x: tf.repeat(x, 2, 2), lambda x: tf.tile(x, [1, 1, 2, 1])]
)
def test_grouped_queries(repeat):
    def body(x):
        q, k, v = (tf.einsum("bte,ehd->bthd", x, weights(WIDTH, n, DEPTH)) for n in (4, 2, 2))
        scores = tf.einsum("bqhd,bkhd->bhqk", q, repeat(k))
        return tf.einsum("bhqk,bkhd->bqhd", tf.nn.softmax(scores), repeat(v))

    model = check(body, sequences(), opsets=[18, 23, 24])
    assert {"Softmax", "Resize", "Tile", "Expand"}.isdisjoint(op_counts(model))


def test_groups_on_an_axis_of_their_own():
    def body(x, mask):
        q = tf.einsum("bte,ekgd->btkgd", x, weights(WIDTH, 2, 3, DEPTH))
        k, v = (tf.einsum("bte,ekd->btkd", x, weights(WIDTH, 2, DEPTH)) for _ in range(2))
        scores = tf.where(visible(mask)[:, None], tf.einsum("btkgd,bskd->bkgts", q, k), -1e9)
        return tf.einsum("bkgts,bskd->btkgd", tf.nn.softmax(scores), v)

    (node,) = fused(body, sequences(), MASK)
    assert (attributes(node)["q_num_heads"], attributes(node)["kv_num_heads"]) == (6, 2)


@pytest.mark.parametrize("seen", [0, 3])
def test_a_cache(seen):
    def body(x, past):
        k, v = (tf.concat([past[i], heads(x)], 2) for i in range(2))
        return joined(tf.nn.softmax(tf.matmul(heads(x), k, transpose_b=True)) @ v, x), k, v

    assert len(fused(body, sequences(steps=2), floats(2, 3, HEADS, seen, DEPTH).open(1, 3))) == 1


@pytest.mark.parametrize("batches", [(3, 3, 3), (1, 3, 3), (3, 1, 1), (1, 1, 3)])
def test_cross_attention_broadcasts_its_batches_as_keras_does(batches):
    layer = keras.layers.MultiHeadAttention(HEADS, DEPTH, value_dim=3, dropout=0.1)
    layer.build(*[(None, None, WIDTH)] * 2)
    values = [weights(*variable.shape) for variable in layer.weights]
    seeds = [variable.numpy() for variable in layer.non_trainable_variables]

    def body(x, memory, mask):
        constants = [tf.constant(value) for value in values]
        mask = mask[:, None] > 0
        return layer.stateless_call(constants, seeds, x, memory, attention_mask=mask)[0]

    mask = fed(MASK.array[: batches[2]]).open()
    assert len(fused(body, sequences(batches[0], 2), sequences(batches[1]), mask)) == 1


def test_values_whose_width_onnx_cannot_infer():
    def body(x, flat):
        v = tf.tanh(tf.reshape(flat, [tf.shape(x)[0], tf.shape(x)[1], WIDTH]))
        v = tf.reshape(v, [tf.shape(x)[0], -1, HEADS, DEPTH])
        p = tf.nn.softmax(tf.matmul(heads(x), heads(x), transpose_b=True))
        return dense(joined(tf.einsum("bhqk,bkhd->bhqd", p, v), x))

    assert len(fused(body, sequences(), floats(3 * 5 * WIDTH).open())) == 1


def test_one_head_without_a_head_axis():
    def body(x):
        scores = tf.matmul(dense(x), dense(x), transpose_b=True) * 0.1
        return tf.nn.softmax(scores - tf.reduce_max(scores, -1, keepdims=True)) @ x

    assert len(fused(body, sequences())) == 1


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda s, m: tf.where(visible(m), s, -5.0), "real scores may reach"),
        (lambda s, m: s * tf.cast(visible(m), tf.float32), "through a Mul"),
        (lambda s, m: tf.tanh(s), "through a Tanh"),
        (lambda s, m: tf.where(earlier(s), s + penalty(m, -1e9), -1e9), "compete"),
    ],
)
def test_scores_that_no_added_mask_gives_are_left(edit, reason):
    assert reason in reasons(lambda x, m: attend(x, lambda s: edit(s, m)), sequences(), MASK)


def test_weights_that_are_changed_or_returned_are_left():
    def returning(x):
        p = tf.nn.softmax(tf.matmul(heads(x), heads(x), transpose_b=True))
        return p @ heads(x), p

    def over_queries(x):
        scores = tf.matmul(heads(x), heads(x), transpose_b=True)
        return tf.matmul(tf.nn.softmax(scores), heads(x), transpose_a=True)

    assert "used elsewhere" in reasons(returning, sequences())
    assert "not over the keys" in reasons(over_queries, sequences())
    assert "after the Softmax" in reasons(lambda x: attend(x, after=tf.tanh), sequences())


def encoder(layers):
    def body(x, mask):
        for _ in range(layers):
            x += dense(attend(x, lambda scores: scores + penalty(mask, -1e9)))
            x = tf.tanh(x)
        return x

    return body


@pytest.mark.parametrize("opset", [18, 23])
def test_size_arithmetic_does_not_grow_with_the_layers(opset):
    def size_ops(layers):
        counts = op_counts(check(encoder(layers), sequences(), MASK, opsets=[opset]))
        return [counts[op] for op in ("Shape", "Concat", "Gather", "Max", "Expand", "Unsqueeze")]

    assert size_ops(1) == size_ops(3)


@pytest.mark.parametrize("opset", [18, 23])
@pytest.mark.parametrize("open_axes", [(0,), (0, 1)])
def test_a_mask_with_more_rows_than_the_batch_is_an_error(opset, open_axes):
    args = sequences().open(*open_axes), MASK.open(*open_axes)
    model = check(encoder(1), *args, opsets=[opset])
    with pytest.raises(REFUSALS):
        run_onnx(model, {"x0:0": weights(1, 5, WIDTH), "x1:0": MASK.array})


def test_an_empty_batch_runs_unfused_and_is_a_clean_error_fused():
    args = sequences(0), fed(MASK.array[:0]).open()
    check(encoder(1), *args)
    with pytest.raises(REFUSALS, match="greater than 0"):
        check(encoder(1), *args, opsets=[23])


def test_bert_is_written_as_the_transformer_optimizer_of_onnxruntime_expects():
    def body(x, mask):
        scores = tf.matmul(heads(x) * DEPTH**-0.5, heads(x), transpose_b=True)
        return joined(tf.nn.softmax(tf.where(visible(mask), scores, -1e9)) @ heads(x), x)

    nodes = check(body, sequences(), MASK).graph.node
    producers = {name: node for node in nodes for name in node.output}

    def ancestors(*positions):
        node, ops = next(node for node in nodes if node.op_type == "Softmax"), []
        for position in positions:
            node = producers[node.input[position]]
            ops.append(node.op_type)
        return " ".join(ops)

    assert ancestors(0, 0, 0, 0, 0, 0, 0) == "Add Div MatMul Transpose Reshape Add MatMul"
    assert ancestors(0, 1, 0, 1, 0, 0) == "Add Mul Sub Cast Unsqueeze Unsqueeze"
