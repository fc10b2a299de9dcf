"""Noise never fails a right model, and never hides a wrong one."""

import numpy as np
import pytest
import tensorflow as tf

import tfconv
from tests.verify.models import (
    assert_blames,
    assert_unverified,
    assert_verified,
    frozen,
    off_by,
    outcome,
    sigmoid_for_tanh,
    spec,
    weights,
)
from tfconv.config import Options
from tfconv.handlers.sequences.ctc_decoding import ctc_beam_search
from tfconv.ir import DType
from tfconv.ir.idioms import cast
from tfconv.pipeline.run import verify_file

NOISY_TANH = off_by(3e-7)
WRONG_TANH = {"Tanh": sigmoid_for_tanh}


def buckets(x):
    """Fine enough that a rounding error moves some elements to the next one."""
    return tf.cast(tf.floor(tf.tanh(x) * 20000), tf.int32) % 7


def from_pixels(image):
    return buckets(tf.cast(image, tf.float32) @ weights(8, 40) / 400)


def alone(tmp_path, body, *specs, **options):
    """As `tfconv verify` judges it, which knows nothing of the handlers."""
    definition = frozen(body, *specs)
    tfconv.convert_graph(definition, verify=False, **options).save(tmp_path / "m.onnx")
    try:
        return verify_file(Options(definition), tmp_path / "m.onnx")
    except tfconv.MismatchError as error:
        return error.verification


@pytest.mark.parametrize(
    ("body", "x"), [(buckets, spec(100, 40)), (from_pixels, spec(100, 8, dtype=tf.uint8))]
)
def test_a_jump_from_a_rounding_error_is_verified_piece_by_piece(body, x):
    assert_verified(outcome(body, x, handlers=NOISY_TANH), "piece by piece")
    assert_blames(outcome(body, x, handlers=WRONG_TANH), "Tanh")


def test_a_discontinuous_op_that_is_rarely_wrong_is_caught():
    early = {"Floor": lambda b, x: b.Floor(b.Add(x, b.const(np.float32(0.02))))}
    assert_blames(outcome(buckets, spec(100, 40), handlers=early), "Floor")


def test_without_pieces_a_jump_is_judged_by_the_sources_own(tmp_path):
    def body(x):
        return buckets(tf.sin(x))

    assert_verified(alone(tmp_path, body, spec(100, 40), handlers=NOISY_TANH), "jumps")
    assert alone(tmp_path, body, spec(100, 40), handlers=WRONG_TANH).status == "mismatch"


def test_a_jump_that_nothing_explains_is_left_open(tmp_path):
    found = alone(tmp_path, from_pixels, spec(100, 8, dtype=tf.uint8), handlers=NOISY_TANH)
    assert_unverified(found, "may be a rounding error")


def test_a_tie_among_exact_values_must_break_the_same_way():
    def last_of_equals(b, x, axis):
        return b.ArgMax(x, axis=1, keepdims=0, select_last_index=1)

    data = {"x0": np.float32([[1, 3, 3]] + [[1, 2, 3]] * 30)}
    options = {"handlers": {"ArgMax": last_of_equals}, "verify_data": data}
    assert_blames(outcome(lambda x: tf.argmax(x, 1), spec(None, 3), **options), "ArgMax")


def test_an_ill_conditioned_model_is_allowed_its_own_noise():
    def body(x):
        return tf.sin(tf.tanh(x) * 3000)

    assert_verified(outcome(body, spec(50), handlers=NOISY_TANH), "magnifies")
    assert_blames(outcome(body, spec(50), handlers=off_by(1e-3)), "Tanh")


def test_a_search_that_gives_up_among_magnifying_nodes_proves_nothing(monkeypatch):
    monkeypatch.setattr("tfconv.verify.localize.divergence._PATIENCE_S", 0)

    def body(ids):
        return tf.sin(tf.tanh(tf.gather(weights(99), ids)) * 3000)

    found = outcome(body, spec(50, dtype=tf.int32), handlers=NOISY_TANH)
    assert_unverified(found, "magnifies rounding errors")


def test_a_chaotic_model_is_not_verified():
    found = outcome(lambda x: tf.sin(tf.tanh(x) * 1e8), spec(50), handlers=NOISY_TANH)
    assert_unverified(found, "a wrong model would pass")


def test_ill_conditioning_that_no_input_can_show_is_no_mismatch_and_hides_none():
    def body(ids):
        return tf.exp(tf.sin(tf.tanh(tf.gather(weights(99), ids)) * 3000))

    ids = spec(50, dtype=tf.int32)
    assert_verified(outcome(body, ids, handlers=NOISY_TANH), "each right")
    assert_blames(outcome(body, ids, handlers=NOISY_TANH | {"Exp": sigmoid_for_tanh}), "Exp")


def test_half_precision_has_its_own_tolerance():
    def body(x):
        return tf.cast(tf.tanh(tf.cast(x, tf.float16) @ np.float16(weights(8, 8))), tf.float32)

    assert_verified(outcome(body, spec(None, 8)))


def noisy(x):
    return tf.tanh(x + tf.random.uniform(tf.shape(x)))


def test_what_follows_a_random_draw_is_compared_exactly():
    assert_verified(outcome(noisy, spec(None, 3)), "distribution")
    assert_blames(outcome(noisy, spec(None, 3), handlers=off_by(1e-3)), "Tanh")


def test_a_draw_from_another_distribution_is_caught():
    normal = {"RandomUniformLike": lambda b, x: b.RandomNormalLike(x)}
    assert_blames(outcome(noisy, spec(None, 3), handlers=normal), "RandomUniform")


@pytest.mark.parametrize(
    "noise", [lambda x: tf.nn.dropout(x, 0.3), lambda x: x + tf.random.normal([40], 5, 0.1)]
)
def test_what_comes_before_a_fused_draw_is_compared_exactly(noise):
    def body(x):
        return tf.exp(noise(tf.tanh(x)))

    assert_verified(outcome(body, spec(None, 40)), "distribution")
    assert_blames(outcome(body, spec(None, 40), handlers=off_by(1e-3)), "Tanh")


def test_a_random_output_alone_is_not_verified(tmp_path):
    assert_unverified(alone(tmp_path, noisy, spec(None, 3)), "is random")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (lambda x: tf.sqrt(-1 - x * x), "NaN"),
        (lambda x: [x + 1, tf.sqrt(-1 - x * x)], "NaN"),
        (lambda x: tf.nn.relu(-x * x) + weights(3), "constant"),
        (lambda x: tf.where(x * x < -1), "empty"),
    ],
)
def test_a_comparison_that_shows_nothing_is_not_verified(body, reason):
    assert_unverified(outcome(body, spec(None, 3)), reason)


def test_an_earlier_tensor_stands_in_for_outputs_that_barely_vary():
    def body(x):
        return tf.nn.softmax(tf.tanh(x) @ (weights(4, 5) * 1e-12))

    assert_verified(outcome(body, spec(None, 4)), "barely vary")
    assert outcome(body, spec(None, 4), handlers=WRONG_TANH).status != "verified"


def test_an_output_that_is_mostly_nan_is_not_verified():
    signs = np.float32([1, -1, -1, -1])
    assert_unverified(outcome(lambda x: tf.sqrt((x * x + 1) * signs), spec(None, 4)), "mostly NaN")


def test_an_unsorted_top_k_is_compared_as_a_set():
    def body(x):
        values, places = tf.math.top_k(x, 5, sorted=False)
        return tf.exp(values), places

    def the_smallest(b, x, k):
        return b.multi("TopK", 2, x, [5], largest=0)

    def reversed_order(b, x, k):
        values, places = (b.Gather(y, [4, 3, 2, 1, 0], axis=1) for y in b.multi("TopK", 2, x, [5]))
        return values, cast(b, places, DType.INT32)

    assert_verified(outcome(body, spec(None, 40), handlers={"TopKV2": reversed_order}), "piece")
    wrong = outcome(lambda x: body(x)[0], spec(None, 40), handlers={"TopKV2": the_smallest})
    assert_blames(wrong, "TopKV2")


def test_detections_with_tied_scores_are_compared_as_a_set():
    def body(boxes, scores):
        return tf.image.combined_non_max_suppression(boxes, scores, 8, 8, clip_boxes=False)[:3]

    corners = np.float32(np.arange(4)[:, None] * 2 + [0, 0, 1, 1]).reshape(1, 4, 1, 4)
    data = {"x0": corners, "x1": np.full((1, 4, 2), 0.5)}
    found = outcome(
        body, spec(1, 4, 1, 4), spec(1, 4, 2), verify_data=[data, data | {"x0": -corners}]
    )
    assert_verified(found, "piece by piece")


def test_a_narrowing_cast_may_saturate_where_tensorflow_wraps():
    def body(x):
        return tf.cast(x * 200, tf.uint8)

    def clipped_at(bound):
        return {"Cast": lambda b, x: cast(b, b.Clip(x, 0.0, bound), DType.UINT8)}

    assert_verified(outcome(body, spec(None, 7), handlers=clipped_at(255.0)))
    assert_blames(outcome(body, spec(None, 7), handlers=clipped_at(254.0)), "Cast")


@pytest.mark.parametrize(
    ("source", "dtype"), [("float16", "int16"), ("float32", "uint16"), ("float64", "uint8")]
)
def test_a_cast_far_out_of_range_is_no_mismatch(source, dtype):
    """TensorFlow's result depends on the processor there, and on the element's position."""
    with np.errstate(over="ignore"):
        x = np.resize([4e4, 3e9, -3e9, np.inf, 1e20, 5, 90], 70).astype(source)

    def body(fed):
        return tf.cast(fed, dtype), tf.cast(x, dtype), tf.cast(tf.negative(x), dtype)

    assert_verified(outcome(body, tf.TensorSpec([70], source), verify_data=[{"x0": x}]))


def test_a_cast_out_of_range_inside_a_loop_is_no_mismatch():
    def body(x):
        return tf.map_fn(lambda row: tf.cast(row, tf.uint8), x, fn_output_signature=tf.uint8)

    found = outcome(body, spec(2, 3), verify_data=[{"x0": np.float32([[3e9, 300, 7]] * 2)}])
    assert_unverified(found, "a cast in a loop or a branch")


def test_a_constant_output_beside_a_telling_one_is_named():
    assert_verified(outcome(lambda x: [x + 1, x * x < -1], spec(3)), "'y1:0' did not vary")


def test_an_output_that_the_inputs_values_do_not_reach_is_verified():
    assert outcome(lambda x: [tf.shape(x), tf.constant(3)], spec(None, 3)).reason == ""


def test_a_nan_that_the_source_does_not_have_is_a_mismatch():
    leaky = {"Abs": lambda b, x: b.Mul(b.Sqrt(x), b.Sqrt(x))}
    assert_blames(outcome(tf.abs, spec(9), handlers=leaky), "Abs")


def test_a_beam_search_may_break_ties_in_its_own_way():
    def body(x):
        steps = tf.fill(tf.shape(x)[1:2], tf.shape(x)[0])
        return tf.sparse.to_dense(tf.nn.ctc_beam_search_decoder(x, steps, 6, 2)[0][1])

    def narrower(b, x, lengths):
        return ctc_beam_search(b, x, lengths, beam_width=2, top_paths=2, merge_repeated=False)

    logits = spec(None, 8, 5)
    assert_verified(outcome(body, logits))
    wrong = outcome(body, logits, handlers={"CTCBeamSearchDecoder": narrower})
    assert_blames(wrong, "CTCBeamSearchDecoder")
