"""`tf.data` pipelines and `tf.map_fn` over ragged rows, inside a model."""

import numpy as np
import tensorflow as tf

from tests.support import fed, floats, graph, weights

Dataset = tf.data.Dataset
X, KERNEL = floats(7, 3).open(0), weights(3, 2)
LENGTHS, OUTER = fed(np.int64([2, 0, 4, 1])).open(), fed(np.int64([1, 0, 3])).open()


def whole(data):
    return data.batch(99).get_single_element()


def piped(row, transform, finish=whole):
    return graph(row, lambda x: finish(transform(Dataset.from_tensor_slices(x))), X)


def total(data):
    """Depends on the order of the elements."""
    return data.reduce(0.0, lambda state, x: 0.5 * state + tf.reduce_sum(x))


def count_of(x):
    return tf.shape(x, tf.int64)[0]


def until_large(x):
    """AutoGraph writes a `for` with a `break` as a scan, a take_while and a reduce."""

    @tf.function
    def summed(x):
        result = tf.zeros(3)
        for row in Dataset.from_tensor_slices(x):
            if tf.reduce_sum(tf.abs(result)) > 6:
                break
            result += tf.abs(row)
        return result

    return summed(x)


def cached(x):
    return whole(Dataset.from_tensor_slices(x).map(tf.abs).cache().repeat(2))


def prefixes(x):
    return Dataset.range(count_of(x)).map(lambda n: (x[: n % 3], n))


def ragged(values, *lengths):
    return tf.RaggedTensor.from_nested_row_lengths(values, lengths, validate=False)


def over_rows(function, signature=None):
    def body(values, *lengths):
        result = tf.map_fn(function, ragged(values, *lengths), fn_output_signature=signature)
        return tf.nest.flatten(result, expand_composites=True)

    return body


def ragged_batch(values, lengths):
    rows = Dataset.from_tensor_slices(ragged(values, lengths)).map(lambda row: row[::-1])
    return tf.nest.flatten(rows.ragged_batch(99).get_single_element(), expand_composites=True)


CASES = [
    piped("TensorSliceDataset", lambda data: data),
    piped("BatchDatasetV2", lambda data: data.batch(3), total),
    piped("BatchDatasetV2", lambda data: data.batch(3, drop_remainder=True)),
    piped("ParallelBatchDataset", lambda data: data.batch(2, num_parallel_calls=2), total),
    piped("MapDataset", lambda data: data.map(lambda x: (x[None] @ KERNEL, tf.argmax(x)))),
    piped("ParallelMapDatasetV2", lambda data: data.map(tf.abs, num_parallel_calls=2)),
    piped("FilterDataset", lambda data: data.filter(lambda x: x[0] > 0)),
    piped("FilterDataset", lambda data: data.filter(lambda x: x[0] > 9), total),
    piped("ScanDataset", lambda data: data.scan(tf.ones(3), lambda s, x: (s * x, s + x))),
    piped("ReduceDataset", lambda data: data, total),
    piped("TakeDataset", lambda data: data.take(-1).take(20).take(4)),
    piped("SkipDataset", lambda data: data.skip(2)),
    piped("SkipDataset", lambda data: data.skip(20), total),
    piped("RepeatDataset", lambda data: data.repeat(2).repeat().skip(3).take(17)),
    piped("ZipDataset", lambda data: Dataset.zip(data, data.skip(1))),
    piped("RewriteDataset", lambda data: data.enumerate(5)),
    piped("ConcatenateDataset", lambda data: data.concatenate(data.take(2))),
    piped("UnbatchDataset", lambda data: data.batch(3).map(lambda x: x - x[0]).unbatch()),
    piped("ShardDataset", lambda data: data.shard(3, 1)),
    graph("CacheDataset", cached, X),
    graph("CacheDatasetV2", tf.function(cached), X),
    piped("PrefetchDataset", lambda data: data.prefetch(2)),
    piped("OptionsDataset", lambda data: data.with_options(tf.data.Options())),
    piped("FlatMapDataset", lambda data: data.flat_map(Dataset.from_tensor_slices)),
    piped("WindowDataset", lambda data: data.window(3, 1, 2, True).flat_map(lambda w: w.batch(3))),
    piped("WindowDataset", lambda data: data.window(3, 2).flat_map(lambda w: w.batch(3)), total),
    graph("TakeWhileDataset", until_large, X),
    graph("TensorDataset", lambda x: whole(Dataset.from_tensors((x, -x))), X),
    graph("DatasetToSingleElement", lambda x: Dataset.from_tensors(x).get_single_element(), X),
    graph(
        "DatasetToSingleElement",
        tf.function(lambda x: next(iter(Dataset.from_tensor_slices(x).skip(2)))),
        X,
    ).but(opset=7),
    graph("RangeDataset", lambda x: whole(Dataset.range(count_of(x), -4, -3)), X),
    graph("PaddedBatchDatasetV2", lambda x: prefixes(x).padded_batch(99).get_single_element(), X),
    graph("RaggedTensorToVariant", over_rows(tf.cumsum), floats(7).open(), LENGTHS),
    graph(
        "RaggedTensorToVariant",
        over_rows(lambda row: row[1:] @ KERNEL, tf.RaggedTensorSpec([None, 2], ragged_rank=0)),
        X,
        LENGTHS,
    ),
    graph("RaggedTensorFromVariant", over_rows(tf.reduce_sum, tf.float32), X, LENGTHS),
    graph("RaggedTensorFromVariant", over_rows(lambda rows: rows * 2), X.open(), OUTER, LENGTHS),
    graph("RaggedTensorFromVariant", ragged_batch, X, LENGTHS),
]
