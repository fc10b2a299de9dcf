"""The graphs that TensorFlow's and Keras's preprocessing functions build, and what is refused."""

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

from tests.support import check, fed, floats, ints, op_counts, weights
from tfconv import UnsupportedModelError

TEXTS = fed(["The cat, the hat!", "", "a\tdog"]).open()
SPLITS = fed(np.int64([0, 2, 2, 5])).open()
IDS = fed(np.int64([[3, -1, 0], [-1, -1, -1], [2, 2, 4]])).open()
EMBEDDINGS = weights(5, 3)


def ragged(values, splits):
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False)


def embedding_bags(ids):
    cells = tf.where(ids >= 0)
    bags = tf.SparseTensor(cells, tf.gather_nd(ids, cells), tf.shape(ids, tf.int64))
    return tf.nn.safe_embedding_lookup_sparse(tf.constant(EMBEDDINGS), bags, combiner="sqrtn")


def ragged_statistics(values, splits):
    rows = ragged(values, splits)
    joined = tf.concat([rows, tf.gather(rows, [2, 0, 1])[:, :2]], axis=1)
    return tf.reduce_max(joined, 1), tf.reduce_sum(rows, 0), joined.to_tensor()


def words_and_pairs(texts):
    plain = tf.strings.regex_replace(tf.strings.lower(texts), "[[:punct:]]", "")
    words = tf.strings.split(plain)
    grams = tf.strings.ngrams(words, [1, 2])
    return grams.to_tensor(), tf.strings.reduce_join(words, axis=1, separator="_")


def cepstrum(waves):
    magnitudes = tf.abs(tf.signal.stft(waves, 48, 20, pad_end=True))
    bands = magnitudes @ tf.signal.linear_to_mel_weight_matrix(8, 33)
    return tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(bands + 1e-3))


@pytest.mark.parametrize(
    ("body", "args", "opsets"),
    [
        (embedding_bags, [IDS], [11, 18]),
        (ragged_statistics, [floats(5, 2).open(0), SPLITS], [13, 18]),
        (words_and_pairs, [TEXTS], [20]),
        (cepstrum, [floats(2, 130).open()], [13, 18]),
    ],
)
def test_pipeline_matches_tensorflow(body, args, opsets):
    check(body, *args, opsets=opsets)


def test_threads_lose_no_update_to_a_repeated_index():
    rows, ones = ints(400_000, 1, low=0, high=1), fed(np.ones(400_000, np.float32))
    model = check(lambda rows, ones: tf.scatter_nd(rows, ones, [2]), rows, ones)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for _ in range(10):
        assert session.run(None, {"x0:0": rows.array, "x1:0": ones.array})[0].sum() == 400_000


@pytest.mark.parametrize(
    ("points", "opset", "uses_op"), [(512, 18, 0), (2048, 18, 1), (2048, 13, 0)]
)
def test_long_transform_needs_no_huge_basis(points, opset, uses_op):
    model = check(lambda x: tf.abs(tf.signal.rfft(x)), floats(2, points), opsets=[opset])
    assert op_counts(model)["DFT"] == uses_op
    assert model.ByteSize() < 2**21


@pytest.mark.parametrize(
    ("body", "arg", "said"),
    [
        (lambda x: tf.strings.to_hash_bucket_fast(x, 9) + 1, TEXTS, "(?s)hashes.*--inputs"),
        (tf.strings.length, TEXTS, "bytes of strings"),
        (lambda x: tf.strings.regex_replace(x, "a.c", ""), TEXTS, "can replace only"),
        (lambda x: tf.strings.regex_replace(x, "[^a]", "_"), TEXTS, "can replace only"),
        (lambda x: tf.strings.regex_replace(x, "a", r"\0\0"), TEXTS, "can replace only"),
        (lambda x: tf.strings.lower(x, "utf-8"), TEXTS, "encoding"),
        (lambda x: tf.strings.split(x, maxsplit=1).values, TEXTS, "maxsplit"),
        (tf.as_string, floats(2), "formats numbers"),
    ],
)
def test_what_onnx_cannot_express_is_refused_with_the_cause(body, arg, said):
    with pytest.raises(UnsupportedModelError, match=said):
        check(body, arg, opsets=[20])


def test_joining_at_run_time_names_the_opset_that_can():
    with pytest.raises(UnsupportedModelError, match="--opset 20"):
        check(lambda x: tf.strings.join([x, x]), TEXTS)


def test_suggested_cut_lies_after_a_split_into_bytes():
    def count_bytes(texts):
        return tf.strings.bytes_split(tf.strings.strip(texts)).row_lengths()

    with pytest.raises(UnsupportedModelError, match=r"--inputs '[^']*StringSplit:0"):
        check(count_bytes, TEXTS, opsets=[20])


@pytest.mark.parametrize(("opset", "ir_version"), [(9, 6), (13, 7)])
def test_ir_version_knows_the_opset_of_the_ml_domain(opset, ir_version):
    def look_up(words):
        entries = tf.lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([1, 2], tf.int64))
        return tf.lookup.StaticHashTable(entries, -1).lookup(words)

    model = check(look_up, fed(["b", "c"]), opsets=[opset])
    assert {entry.domain for entry in model.opset_import} == {"", "ai.onnx.ml"}
    assert model.ir_version == ir_version
