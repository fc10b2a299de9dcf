"""The generated inputs suit the model, and the user's own are checked."""

import numpy as np
import pytest
import tensorflow as tf

import tfconv
from tests.verify.models import assert_unverified, assert_verified, outcome, spec, weights
from tfconv.verify.inputs.sizes import Planner
from tfconv.verify.runtimes.candidate import Candidate

INT = {"dtype": tf.int32}


@pytest.fixture
def feeds(monkeypatch):
    """Each sample that onnxruntime is given, as a list of arrays."""
    seen, start = [], Candidate.start

    def record(candidate, feed):
        seen.append([feed[name] for name in sorted(feed)])
        return start(candidate, feed)

    monkeypatch.setattr(Candidate, "start", record)
    return seen


def pooled(feeds, index=0):
    return np.concatenate([feed[index].ravel() for feed in feeds])


@pytest.mark.parametrize("dtype", [tf.int64, tf.float32])
def test_ids_span_their_embedding(feeds, dtype):
    def body(ids):
        return tf.gather(weights(500, 2), tf.cast(tf.reshape(ids, [-1]), tf.int32))

    assert_verified(outcome(body, spec(None, 30, dtype=dtype)))
    assert 0 <= pooled(feeds).min() < 50 and 450 < pooled(feeds).max() < 500


def test_ids_are_traced_into_a_loop(feeds):
    def body(ids):
        return tf.map_fn(lambda row: tf.gather(weights(90), row), ids, tf.float32)

    assert_verified(outcome(body, spec(None, 30, **INT)))
    assert 80 < pooled(feeds).max() < 90


def test_keys_hit_their_table_and_also_miss_it(feeds):
    def body(words):
        entries = tf.lookup.KeyValueTensorInitializer(["oak", "elm"], np.int64([4, 9]))
        return tf.lookup.StaticHashTable(entries, -1).lookup(words)

    assert_verified(outcome(body, spec(None, 9, dtype=tf.string)))
    assert set(pooled(feeds)) > {b"oak", b"elm"}


def test_a_mask_is_zeros_and_ones_and_hides_no_whole_row(feeds):
    def body(scores, mask):
        return tf.nn.softmax(scores + (1 - tf.cast(mask, tf.float32)) * -1e4)

    assert_verified(outcome(body, spec(None, None), spec(None, None, **INT)))
    assert set(pooled(feeds, 1)) == {0, 1}
    assert all(mask.any(axis=1).all() for _, mask in feeds)


def test_lengths_fit_their_sequences(feeds):
    def body(x, lengths):
        return x * tf.sequence_mask(lengths, tf.shape(x)[1], tf.float32)

    assert_verified(outcome(body, spec(None, None), spec(None, **INT)))
    assert all(n.min() > 0 and n.max() <= x.shape[1] for x, n in feeds)


def test_what_is_logged_is_positive(feeds):
    assert_verified(outcome(tf.math.log, spec(None, 9)))
    assert pooled(feeds).min() > 0


def test_every_dynamic_dim_takes_two_sizes_and_then_one(feeds):
    assert_verified(outcome(tf.tanh, spec(None, None, None, 3)))
    (first,), (second,), *aimed = feeds
    assert (1, 1, 1, 3) in [x.shape for (x,) in aimed]
    assert all(a != b for a, b in zip(first.shape[:3], second.shape[:3], strict=True))


def down_and_up(x):
    small = tf.nn.avg_pool2d(x, 16, 16, "SAME")
    return x + tf.image.resize(small, tf.shape(small)[1:3] * 16, "nearest")


def convolution(x):
    return tf.nn.conv2d(x, weights(3, 3, 2, 96), 1, "SAME")


def spectrum_of_frames(audio):
    return tf.reduce_mean(tf.signal.frame(audio, 400, 160), axis=1)


def ragged_sum(values, splits):
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False).to_tensor()


def mfcc(audio, rate):
    power = tf.raw_ops.AudioSpectrogram(input=audio, window_size=256, stride=128)
    return tf.raw_ops.Mfcc(spectrogram=power, sample_rate=rate)


CHOOSY = {
    "multiples of 16": (down_and_up, spec(None, None, None, 1)),
    "a size that weights fix": (lambda x: x @ weights(37, 2), spec(None, None)),
    "a size that another input fixes": (tf.add, spec(None, None), spec(6, 13)),
    "its filter's channels": (convolution, spec(None, None, None, None)),
    "those channels further on": (lambda x: convolution(x * 2), spec(None, 5, 5, None)),
    "square": (lambda x: x + tf.transpose(x), spec(None, None)),
    "longer than a window": (spectrum_of_frames, spec(None, None)),
    "sorted segments": (tf.math.segment_sum, spec(None, 2), spec(None, **INT)),
    "no zero divisor": (tf.math.floormod, spec(None, 40, **INT), spec(None, 40, **INT)),
    "row splits": (ragged_sum, spec(None), spec(None, dtype=tf.int64)),
    "a sample rate": (mfcc, spec(512, 1), spec(**INT)),
    "a size": (tf.image.resize, spec(1, 4, 4, 1), spec(2, **INT)),
    "positive definite": (tf.linalg.cholesky, spec(3, 3)),
}


@pytest.mark.parametrize("need", CHOOSY)
def test_inputs_are_found_for_a_model_that_needs(need):
    assert_verified(outcome(*CHOOSY[need]))


def test_related_sizes_meet_their_relation_at_once(feeds, monkeypatch):
    def body(cache, x, mask):
        return tf.concat([tf.transpose(cache), x], 1) * mask

    monkeypatch.setattr(Planner, "learn", lambda planner, complaint: pytest.fail(complaint))
    assert_verified(outcome(body, *[spec(None, None)] * 3))
    assert all(mask.shape[1] == len(cache) + x.shape[1] for cache, x, mask in feeds)


def test_each_given_sample_is_run_and_rows_feed_a_batch_of_one(feeds):
    data = [{"x0": [[1, 2], [3, 4], [5, 6]], "x1": 2}, {"x0": [[7, 8]], "x1": 3}]
    found = outcome(tf.multiply, spec(1, 2), spec(), verify_data=data)
    assert_verified(found)
    assert (found.samples, pooled(feeds).tolist()) == (4, [1, 2, 3, 4, 5, 6, 7, 8])


def test_a_model_that_takes_one_size_says_so():
    assert_verified(outcome(lambda x: tf.reshape(x, [4]) + 1, spec(None)), "only one size")


def guarded(x):
    with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(x > 1000), ["too low"])]):
        return x + 1


def test_a_model_that_takes_no_generated_input_asks_for_data():
    found = outcome(guarded, spec(3))
    assert_unverified(found, "too low")
    assert "--verify-data" in found.reason
    assert_verified(outcome(guarded, spec(3), verify_data={"x0": [2000, 3000, 4000]}))
    assert_unverified(outcome(guarded, spec(3), verify_data={"x0": [1, 2, 3]}), "rejects the data")


@pytest.mark.parametrize("key", ["x0:0", "x0", "image", "arr_0"])
def test_data_goes_by_either_name_or_by_position(tmp_path, feeds, key):
    image = np.arange(24.0).reshape(1, 2, 4, 3)
    np.savez(tmp_path / "data.npz", **{key: image})
    options = {"rename_inputs": "image", "inputs_as_nchw": "image", "outputs_as_nchw": "y0"}
    found = outcome(tf.sqrt, spec(1, None, 4, 3), verify_data=tmp_path / "data.npz", **options)
    assert_verified(found)
    np.testing.assert_array_equal(feeds, [[image]])


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ({"other": [1, 2]}, "nothing for the input 'x0:0'; it holds 'other'"),
        ({"x0": [1, 2, 3]}, r"has the shape \[3\], and the source takes \[2\]"),
        ({"x0": [1.5, 2]}, "does not fit the input's int32"),
        ({"x0": ["a", "b"]}, "does not fit the input's int32"),
        ("missing.npz", "cannot read"),
        (__file__, "is not an .npz file"),
    ],
)
def test_unfit_data_is_a_usage_error(data, complaint):
    with pytest.raises(tfconv.UsageError, match=complaint):
        outcome(tf.negative, spec(2, **INT), verify_data=data)


def test_the_same_model_gets_the_same_samples(feeds):
    for _ in range(2):
        outcome(tf.tanh, spec(None, 3))
    half = len(feeds) // 2
    np.testing.assert_array_equal(pooled(feeds[:half]), pooled(feeds[half:]))
