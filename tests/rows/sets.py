import numpy as np
import tensorflow as tf

from tests.rows.sparse import CELLS, SHAPE, int64s
from tests.support import bools, fed, floats, ints, op

REPEATS = fed([4, -1, 4, 7, -1, 0, 4]).open()
ODD_FLOATS = fed([3, np.nan, -0.0, 0, np.nan, 1, 3])
WORDS = fed(["b", "", "a", "b", "B"]).open()
NOTHING = fed(np.zeros(0, np.int32)).open()
SPARSE_SETS = CELLS, fed([3, 1, 2, 2, 0]).open(), SHAPE
SOUGHT = fed([[-10, -3, 0, 0.5, 9, 10, np.nan]] * 2)
NO_WEIGHTS = np.zeros(0, np.float32)


def sorted_rows(*shape):
    return fed(np.sort(ints(*shape).array).astype(np.float32))


CASES = [
    *(op("Unique", x) for x in [REPEATS, ODD_FLOATS, WORDS, NOTHING, bools(5)]),
    op("UniqueWithCounts", REPEATS, out_idx=tf.int64),
    op("UniqueV2", ints(2, 9, low=0, high=1).open(), [-1]),
    op("UniqueWithCountsV2", fed([[1.5, 2], [0, 1], [1.5, 2]]), [0]),
    op("UniqueWithCountsV2", WORDS, np.zeros(0, np.int32)),
    op("ListDiff", REPEATS, fed([7, 9, -1]).open()),
    op("ListDiff", ODD_FLOATS, fed([np.nan, 0])),
    op("ListDiff", WORDS, fed(["a"])),
    op("ListDiff", REPEATS, NOTHING),
    *(
        op("DenseToDenseSetOperation", ints(2, 2, 6, high=-3).open(), ints(2, 2, 3, high=-3), kind)
        for kind in ["a-b", "b-a", "intersection", "union"]
    ),
    op("DenseToDenseSetOperation", fed([["b", "a", "B"]]), fed([["c", "a"]]), "union"),
    op("DenseToDenseSetOperation", fed([[1]]), fed([[2]]), "intersection"),
    op("DenseToSparseSetOperation", ints(5, 2, low=0, high=3), *SPARSE_SETS, "a-b"),
    op("SparseToSparseSetOperation", *SPARSE_SETS, CELLS, ints(5, low=0, high=3), SHAPE, "union"),
    op("SetSize", *SPARSE_SETS),
    op("Bincount", fed([1, 4, 1, 0, 9, 4]).open(), 6, np.zeros(0, np.int32)),
    op("Bincount", ints(2, 4, low=0), fed(5), floats(2, 4).open()),
    op("Bincount", ints(8, low=0), 5, floats(0).open()),
    op("DenseBincount", ints(3, 8, low=0).open(0), 6, floats(3, 8).open(0)),
    op("DenseBincount", ints(8, low=0), 6, NO_WEIGHTS, binary_output=True),
    op("SparseBincount", *SPARSE_SETS, 3, floats(5)),
    op("RaggedBincount", int64s([0, 2, 2, 6]), ints(6, low=0, high=4), 4, NO_WEIGHTS),
    op("HistogramFixedWidth", floats(4, 9).open(), fed([-2.0, 1.5]), 5),
    op("HistogramFixedWidth", ints(30), [-5, 5], fed(4)),
    op("NthElement", floats(2, 7), 2),
    op("NthElement", ints(2, 7).open(), fed(3), reverse=True).but(opset=11),
    op("LowerBound", sorted_rows(2, 6), SOUGHT),
    op("UpperBound", sorted_rows(2, 6), SOUGHT),
    op("LowerBound", sorted_rows(2, 0).open(1), SOUGHT).but(opset=11),
    op("LowerBound", sorted_rows(2, 70), sorted_rows(2, 30)).but(opset=11),
    op("UpperBound", sorted_rows(2, 21).open(), sorted_rows(2, 30), tf.int64).but(opset=11),
]
