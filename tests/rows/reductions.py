import numpy as np
import tensorflow as tf

from tests.rows.elementwise import each
from tests.support import bools, fed, floats, graph, ints, op

X = floats(2, 3, 4)
TIES = ints(4, 9, low=0, high=2, dtype=np.float32)
STAMPS = fed(2**60 + np.int64([23, 1, 26]))
NOTHING = floats(0, 3).open(0)
SCORES = fed([[1.0, 3, 2, 2], [4, 0, 1, 2], [0, np.nan, 5, -2], [1, 2, 3, 4]])

CASES = [
    *each("Sum Prod Max Min Mean EuclideanNorm", X, [0, -1]),
    *each("Sum Max Mean", X, np.int32([]), keep_dims=True),
    *(c.but(opset=18) for c in each("Sum Max Mean", X, fed([2, 0]))),
    *(c.but(opset=13) for c in each("Sum Max Min Mean", STAMPS, 0)),
    *(c.but(opset=13) for c in each("Sum Prod Max Min Mean", NOTHING, 0)),
    *each("All Any", bools(4, 3, 2), [-1], keep_dims=True),
    *(c.but(opset=13) for c in each("All Any", bools(0, 2).open(0), 0)),
    *each("ArgMax ArgMin", TIES, -1, output_type=tf.int32),
    op("Mean", fed([[-7, 2], [2**31 - 1, 2**31 - 1]]), 1).but(opset=13),
    op("L2Loss", X),
    op("TopKV2", TIES, 3),
    op("TopKV2", TIES.open(), fed(2)).but(opset=10),
    op("InTopKV2", SCORES, fed([3, 2, 2, 7]), 2),
    op("InTopK", SCORES, fed([3, 2, 2, -1]), 2),
    op("Cumsum", X.open(0), -2, exclusive=True, reverse=True),
    op("Cumprod", floats(2, 5), 1, exclusive=True),
    op("Cumprod", floats(7, 2).open(), 0, reverse=True).but(opset=11),
    op("CumulativeLogsumexp", floats(2, 5, low=95, high=100), 1, reverse=True),
    op("CumulativeLogsumexp", X.open(), -1, exclusive=True).but(opset=11),
    graph(
        "ApproxTopK",
        tf.function(lambda x: tf.math.approx_max_k(x, 3), jit_compile=True),
        floats(2, 9),
    ),
    graph(
        "ApproxTopK",
        tf.function(lambda x: tf.math.approx_min_k(x, 2, 0), jit_compile=True),
        floats(5, 3).open(1),
    ),
]
