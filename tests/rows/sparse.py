import numpy as np
import tensorflow as tf

from tests.support import fed, floats, graph, ints, op


def int64s(data):
    return fed(data, np.int64)


def ragged_rows_to_dense(values, outer, inner):
    rows = tf.RaggedTensor.from_nested_value_rowids(values, [outer, inner], validate=False)
    return rows.to_tensor(7, shape=[None, 2, 4])


CELLS = int64s([[0, 1], [0, 3], [2, 0], [2, 2], [4, 2]]).open(0)
SHUFFLED = int64s([[2, 2], [0, 3], [4, 2], [2, 0], [0, 1]]).open(0)
NO_CELLS = int64s(np.zeros((0, 2))).open(0)
SHAPE = int64s([5, 4])
VALUES = floats(5).open()
SPARSE = CELLS, VALUES, SHAPE
OTHER = int64s([[0, 3], [1, 1], [2, 2]]).open(0), fed([-2.25, -1, 7]).open(), SHAPE
SPLITS = int64s([0, 0, 2, 2, 5, 6, 6]).open()
OUTER_SPLITS = int64s([0, 3, 3, 6]).open()

CASES = [
    op("SparseToDense", CELLS, SHAPE, VALUES, -1.0),
    op("SparseToDense", fed([3, 1, 3]), [5], fed(["a", "b", "c"]), "", validate_indices=False),
    op("SparseToDense", fed(2), fed([4]), 7, fed(1)),
    op("SparseToDense", NO_CELLS, SHAPE, 1.0, 0.0),
    op("SparseReshape", CELLS, SHAPE, [2, -1, 2]),
    op("SparseReshape", NO_CELLS, int64s([0, 4]), int64s([2, -1])),
    op("SparseReorder", SHUFFLED, VALUES, SHAPE),
    op("SparseFillEmptyRows", SHUFFLED, VALUES, int64s([7, 4]), -1.0),
    op("SparseFillEmptyRows", NO_CELLS, fed(np.zeros(0, object)).open(), SHAPE, "none"),
    op("SparseSlice", *SPARSE, int64s([0, 2]), [3, 9]),
    op("SparseConcat", [CELLS, SHUFFLED], [VALUES, floats(5)], [SHAPE, int64s([5, 6])], -1),
    op("SparseTensorDenseMatMul", *SPARSE, floats(3, 4), adjoint_b=True),
    op("SparseTensorDenseMatMul", *SPARSE, floats(5, 2), adjoint_a=True),
    op("SparseTensorDenseAdd", *SPARSE, floats(5, 4)),
    op("SparseDenseCwiseAdd", *SPARSE, floats(5, 1).open()),
    op("SparseDenseCwiseMul", *SPARSE, floats(4)),
    op("SparseDenseCwiseDiv", *SPARSE, floats(5, 4, low=1)),
    op("SparseAdd", CELLS, fed([0.0, 2, 3, 4, 5]), SHAPE, *OTHER, 0.5),
    op("SparseAdd", CELLS, ints(5), SHAPE, OTHER[0], ints(3), SHAPE, 3),
    op("SparseSparseMaximum", *SPARSE, *OTHER),
    op("SparseSparseMinimum", *SPARSE, *OTHER),
    op("SparseSplit", 0, *SPARSE, 3),
    op("SparseReduceSum", *SPARSE, [0], keep_dims=True),
    op("SparseReduceSum", *SPARSE, [0, 1]),
    op("SparseReduceMax", *SPARSE, [-1]),
    op("SparseSoftmax", SHUFFLED, VALUES, SHAPE),
    op(
        "RaggedRange",
        fed([2, 5, 8, 9]).open(),
        fed([3, 5, 15, 2]).open(),
        fed([1, 1, 3, -3]).open(),
    ),
    op("RaggedRange", 0.0, fed([1.0, -1, 2.5]), 0.3, Tsplits=tf.int32),
    op("RaggedRange", fed(1), fed(0), 2),
    op("RaggedGather", [SPLITS], floats(6, 2), fed([3, 2, 1, 3]).open(), 1),
    op("RaggedGather", [OUTER_SPLITS, SPLITS], floats(6), ints(2, 2, low=0, high=2), 3),
    op("RaggedTensorToSparse", [SPLITS], floats(6)),
    op("RaggedTensorToSparse", [OUTER_SPLITS, SPLITS], floats(6, 2).open()),
    op("RaggedTensorToTensor", -1, floats(6, 2), floats(2), [SPLITS], ["ROW_SPLITS"]),
    op("RaggedTensorToTensor", -1, fed([["a", "b"]]), "", [int64s([0, 0, 1])], ["ROW_SPLITS"]),
    op("RaggedTensorToTensor", int64s([4, -1]), floats(6), 0.0, [SPLITS], ["ROW_SPLITS"]),
    op("RaggedTensorToTensor", [-1, 2], floats(0).open(), 1.0, [int64s([0, 0])], ["ROW_SPLITS"]),
    graph(
        "RaggedTensorToTensor",
        ragged_rows_to_dense,
        *(ints(5).open(), int64s([0, 0, 0, 2]).open(), int64s([0, 0, 1, 2, 3]).open()),
    ),
    op("RaggedFillEmptyRows", int64s([0, 0, 3]).open(), floats(3).open(), int64s(5), 9.0),
    op("SparseReduceSumSparse", SHUFFLED, VALUES, SHAPE, [0]),
    op("SparseReduceSumSparse", *SPARSE, [0, 1], keep_dims=True),
    op("SparseReduceMaxSparse", *SPARSE, -1, keep_dims=True),
]
