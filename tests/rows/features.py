"""The ops of tabular models: hashes, crosses, counts and printed floats."""

import numpy as np
import tensorflow as tf

from tests.rows.lookup import filled
from tests.support import fed, floats, graph, ints, op, raw

EVERY_LENGTH = fed(np.int64([0, 2**63 - 1, -(2**63), *(-7 * (-10) ** n for n in range(19))]))
CELLS = fed(np.int64([[0, 0], [0, 1], [2, 0], [3, 0], [3, 1], [3, 2]])).open(0)
IDS, SHAPE = fed(np.int64([3, -1, 2**40 + 5, 0, 7, 7])).open(), fed(np.int64([4, 3]))
DENSE = ints(4, 2, dtype=np.int64).open(0)
SPLITS = fed(np.int64([0, 2, 3, 3, 6])).open()
COUNTED = fed([3, 3, 0, 9, 1, 9]).open()
NO_WEIGHTS = np.float32([])
NUMBERS = [1, 1.0000004, 1.0000006, 2.5, 2.504, 0.125, -3, 3, 0, -0.0, -1e-9, np.inf, np.nan, 1e30]


def salted(x):
    return tf.strings.to_hash_bucket_strong(tf.as_string(x), 2**50 + 1, [7, 2**62])


def ragged_cross(cross, values, splits, cells, shape, dense):
    rows = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
    crossed = cross([dense, rows, tf.SparseTensor(cells, values, shape)])
    return crossed.values, crossed.row_splits


def printed_cross(cells, ids, shape, dense):
    crossed = tf.sparse.cross_hashed([tf.SparseTensor(cells, tf.as_string(ids), shape), dense])
    return crossed.indices, crossed.values


def looked_up(words, **layout):
    def body(x):
        table = filled(raw.HashTableV2, ["[UNK]", *words], np.arange(len(words) + 1))
        texts = tf.as_string(x, **layout)[:, None]
        return raw.LookupTableFindV2(table_handle=table, keys=texts, default_value=np.int64(-1))

    return body


CASES = [
    graph("IntegerToHashBucket", salted, EVERY_LENGTH.open()).but(opset=18),
    op(
        "SparseCross",
        [CELLS],
        [IDS],
        [SHAPE],
        [DENSE],
        True,
        1000,
        956888297470,
        tf.int64,
        tf.int64,
    ),
    op("SparseCross", [], [], [], [DENSE, DENSE], True, 0, 1, tf.int64, tf.int64),
    graph("SparseCross", printed_cross, CELLS, IDS, SHAPE, DENSE),
    op(
        "SparseCross",
        [CELLS],
        [fed(list("abcdef"))],
        [SHAPE],
        [fed([["x", "y"]] * 4)],
        False,
        0,
        0,
        tf.string,
        tf.string,
    ).but(opset=20),
    op("SparseCrossV2", [CELLS], [IDS], [SHAPE], [DENSE], "-"),
    op("SparseCrossHashed", [CELLS], [IDS], [SHAPE], [DENSE], 99, False, [1, 2]),
    op("SparseCrossHashed", [CELLS] * 2, [IDS] * 2, [SHAPE] * 2, [], 0, True, [137, -5]).but(
        opset=18
    ),
    graph(
        "RaggedCross",
        ragged_cross,
        lambda x: tf.ragged.cross_hashed(x, 97),
        IDS,
        SPLITS,
        CELLS,
        SHAPE,
        DENSE,
    ),
    graph("RaggedCross", ragged_cross, tf.ragged.cross, IDS, SPLITS, CELLS, SHAPE, DENSE).but(
        opset=20
    ),
    op("DenseCountSparseOutput", COUNTED, NO_WEIGHTS, False, minlength=12),
    op("DenseCountSparseOutput", ints(3, 7, low=0).open(), floats(3, 7).open(), False, maxlength=6),
    op("DenseCountSparseOutput", fed(np.int32([])).open(), NO_WEIGHTS, False),
    op("DenseCountSparseOutput", COUNTED, NO_WEIGHTS, False, maxlength=0),
    op("SparseCountSparseOutput", CELLS, COUNTED, SHAPE, NO_WEIGHTS, True),
    op("RaggedCountSparseOutput", SPLITS, COUNTED, floats(6).open(), False),
    *(
        graph("AsString", looked_up(words, **layout), fed(NUMBERS, dtype).open()).but(opset=11)
        for words, layout, dtype in [
            (["1.000000", "-3.000000", "-0.000000", "2.5", "inf", "nan"], {}, np.float32),
            (["2.50", "0.12", "0.00", "3.00"], {"precision": 2}, np.float64),
            (["  1", "2.5", " -0", "1e+30"], {"shortest": True, "width": 3}, np.float32),
        ]
    ),
]
