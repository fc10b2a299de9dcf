import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tests.readers.models import (
    assert_gives,
    assert_like_tensorflow,
    read,
    save,
    save_v1,
    session,
    v1,
)
from tfconv.errors import ReadError, UnsupportedModelError

WORDS = tf.TensorSpec([None], tf.string, "x")
FEED = {"x": np.array(["b", "missing", "a", "é"], object)}
LINE, NUMBER = tf.lookup.TextFileIndex.WHOLE_LINE, tf.lookup.TextFileIndex.LINE_NUMBER


def from_file(path, *columns, **options):
    initializer = tf.lookup.TextFileInitializer(str(path), *columns, **options)
    return tf.lookup.StaticHashTable(initializer, -1)


def filled(table):
    table.insert(["a", "b", "gone"], tf.constant([4, 5, 6], tf.int64))
    table.remove(tf.constant(["gone"]))
    return table


@pytest.mark.parametrize(
    "make",
    [
        lambda: tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(["a", "é"], [1, 2]), 0
        ),
        lambda: filled(tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)),
        lambda: filled(tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "", "$")),
        lambda: tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1),
    ],
    ids=["static", "mutable", "dense", "empty"],
)
def test_a_table_has_its_saved_contents(tmp_path, make):
    table = make()
    save(tmp_path, lambda x: [table.lookup(x), table.size()], WORDS, tracked=table)
    assert_like_tensorflow(tmp_path, FEED)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ((tf.string, 0, tf.int64, NUMBER), {"vocab_size": 2, "value_index_offset": 5}),
        ((tf.string, 0, tf.int64, 1), {"value_index_offset": 5}),
        ((tf.string, 0, tf.int32, 1), {"value_index_offset": 5}),
        ((tf.string, LINE, tf.int64, NUMBER), {}),
    ],
)
def test_a_vocabulary_asset_is_read_as_tensorflow_reads_it(tmp_path, columns, options):
    (tmp_path / "words.txt").write_bytes("a,7\r\nb, 8\né,-9".encode())
    table = from_file(tmp_path / "words.txt", *columns, delimiter=",", **options)
    save(tmp_path / "m", lambda x: table.lookup(x), WORDS, tracked=table)
    (tmp_path / "words.txt").unlink()
    assert_like_tensorflow(tmp_path / "m", FEED)


def test_tensorflow_1_assets_are_found(tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\n")
    with session() as opened:
        x = v1.placeholder(tf.string, [None])
        y = from_file(tmp_path / "words.txt", tf.string, LINE, tf.int64, NUMBER).lookup(x)
        save_v1(tmp_path / "m", opened, {"x": x}, {"y": y})
    (tmp_path / "words.txt").unlink()
    assert_gives(tmp_path / "m", FEED, {"y": [1, -1, 0, -1]})
    binary = tmp_path / "m" / "saved_model.pb"
    binary.with_suffix(".pbtxt").write_text(str(SavedModel.FromString(binary.read_bytes())))
    binary.unlink()
    assert_gives(tmp_path / "m", FEED, {"y": [1, -1, 0, -1]})


def test_an_unused_table_must_keep_to_the_folder_too(tmp_path):
    with session() as opened:
        x = v1.placeholder(tf.float32, [3])
        table = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64)
        fill = tf.raw_ops.InitializeTableFromTextFileV2(
            table_handle=table, filename=str(tmp_path / "words.txt"), key_index=-2, value_index=-1
        )
        v1.add_to_collection(v1.GraphKeys.TABLE_INITIALIZERS, fill)
        save_v1(tmp_path / "m", opened, {"x": x}, {"y": -x})
    with pytest.raises(ReadError, match="outside its folder"):
        read(tmp_path / "m")


def test_a_table_reaches_into_loops(tmp_path):
    layer = keras.layers.StringLookup(vocabulary=["a", "b"])

    def serve(x):
        def body(i, total):
            return i + 1, total + tf.reduce_sum(layer.lookup_table.lookup(x[i:]))

        return tf.while_loop(lambda i, _: i < tf.size(x), body, [0, tf.zeros([], tf.int64)])[1]

    assert_like_tensorflow(save(tmp_path, serve, WORDS, tracked=layer.lookup_table), FEED)


def test_a_frozen_graph_evaluates_its_initializers():
    with tf.Graph().as_default() as graph:
        words = tf.constant(["a", "b"])
        ids = tf.cast(tf.range(tf.size(words, out_type=tf.int32)), tf.int64) + 3
        table = v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(words, ids), -1)
        tf.identity(table.lookup(v1.placeholder(tf.string, [None], "x")), "y")
    assert_gives(graph, {"x:0": FEED["x"]}, {"y:0": [4, -1, 3, -1]})
    stripped = v1.graph_util.extract_sub_graph(graph.as_graph_def(), ["y"])
    with pytest.raises(ReadError, match="nothing in the model fills the table"):
        read(stripped)


def test_an_initializer_may_use_any_op_that_folds():
    with tf.Graph().as_default() as graph:
        keys = tf.concat([tf.range(9000, dtype=tf.int64) * 2, [-1]], 0)
        entries = tf.lookup.KeyValueTensorInitializer(keys, tf.reverse(keys, [0]))
        tf.identity(
            v1.lookup.StaticHashTable(entries, 7).lookup(v1.placeholder(tf.int64, [3], "x")), "y"
        )
    assert_gives(graph, {"x:0": np.int64([0, 1, -1])}, {"y:0": [-1, 7, 0]})


def test_an_initializer_past_the_size_limit_is_refused():
    with tf.Graph().as_default() as graph:
        keys = tf.range(2**40, dtype=tf.int64)
        table = v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, keys), 7)
        tf.identity(table.lookup(v1.placeholder(tf.int64, [3], "x")), "y")
    with pytest.raises(ReadError, match="initialized by Range"):
        read(graph)


def test_tables_of_one_name_in_different_containers_stay_apart():
    with tf.Graph().as_default() as graph:
        x, found = v1.placeholder(tf.string, [None], "x"), []
        for value, container in enumerate(["", "other"]):
            table = tf.raw_ops.HashTableV2(
                key_dtype=tf.string, value_dtype=tf.int32, shared_name="t", container=container
            )
            tf.raw_ops.InitializeTableV2(table_handle=table, keys=["a"], values=[value])
            found += [tf.raw_ops.LookupTableFindV2(table_handle=table, keys=x, default_value=9)]
        tf.concat(found, 0, "y")
    assert_gives(graph, {"x:0": np.array(["a"], object)}, {"y:0": np.int32([0, 1])})


@pytest.mark.parametrize("name", ["../words.txt", "link.txt", "{}/words.txt"])
def test_a_vocabulary_outside_the_folder_needs_the_flag(tmp_path, name):
    (tmp_path / "words.txt").write_text("a\nb\n")
    (tmp_path / "m").mkdir()
    (tmp_path / "m" / "link.txt").symlink_to(tmp_path / "words.txt")
    with tf.Graph().as_default() as graph:
        table = from_file(name.format(tmp_path), tf.string, LINE, tf.int64, NUMBER)
        tf.identity(table.lookup(v1.placeholder(tf.string, [None], "x")), "y")
    path = tmp_path / "m" / "g.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    with pytest.raises(ReadError, match=r"outside its folder.*--allow-outside-files"):
        read(path)
    assert_gives(path, {"x:0": FEED["x"]}, {"y:0": [1, -1, 0, -1]}, allow_outside_files=True)


def test_a_table_that_a_call_changes_is_refused(tmp_path):
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    save(tmp_path, lambda x: filled(table).lookup(x), WORDS, tracked=table)
    with pytest.raises(UnsupportedModelError, match="changes a table while the model runs"):
        read(tmp_path)
