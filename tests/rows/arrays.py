import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from tests.rows.elementwise import each
from tests.support import fed, floats, graph, ints, op

X = floats(2, 3, 4)
OPEN = X.open()
PADDINGS = [[0, 1], [2, 0], [1, 3]]
WORDS = fed([["a", "b"], ["c", "d"]])


def flattened(x):
    return tf.reshape(x, [tf.shape(x)[0], -1])


def kept_rows_in_pairs(x):
    kept = tf.gather(x, tf.where(x[:, 0, 0] > 0)[:, 0])
    return tf.reshape(kept, [tf.shape(kept)[0], -1, 4])


def compiled(function):
    """XLA's own ops have no other kernel."""
    return tf.function(function, jit_compile=True, autograph=False)


CASES = [
    *each("Identity StopGradient PreventGradient Snapshot DeepCopy ZerosLike OnesLike Rank", X),
    *each("Shape Size", X.open(0)),
    graph("GuaranteeConst", lambda x: x + tf.guarantee_const(tf.ones(4)), X),
    op("IdentityN", [X, ints(5)]),
    op("EnsureShape", X.open(0, 1), [None, 3, None]),
    op("ShapeN", [X, OPEN], out_type=tf.int64),
    op("ZerosLike", WORDS.open(0)).but(opset=13),
    op("Reshape", X, [4, -1, 2]),
    op("Reshape", floats(0, 3).open(), fed([3, 0])).but(opset=14),
    op("Reshape", floats(0, 2, 6), [0, -1, 3]).but(opset=14),
    graph("Reshape", kept_rows_in_pairs, floats(3, 4, 2, high=-1).open(0, 1)).but(opset=13),
    graph("Reshape", kept_rows_in_pairs, floats(3, 4, 2, low=1).open(0, 1)).but(opset=13),
    graph("Reshape", kept_rows_in_pairs, floats(3, 4, 2, high=-1)).but(opset=13),
    graph("Flatten", flattened, X.open(0)),
    op("ExpandDims", X, -2),
    op("ExpandDims", X, fed(1)).but(opset=13),
    op("Squeeze", floats(1, 3, 1, 4, 1), axis=[0, -1]),
    op("Squeeze", floats(1, 3, 1)),
    op("Transpose", X, [2, 0, 1]),
    op("Tile", X, [2, 1, 3]),
    op("Tile", OPEN, fed([1, 0, 2])).but(opset=7),
    op("BroadcastTo", floats(3, 1), fed([2, 3, 4])),
    op("BroadcastArgs", fed([2, 1, 4]), fed([0, 1])),
    op("Fill", fed([2, 3]), floats()),
    op("Fill", fed([2, 3]), 1.5),
    graph("Empty", lambda x: x + tf.raw_ops.Empty(shape=[4], dtype=x.dtype, init=True), X),
    op("Range", fed(7), fed(-4), fed(-2)),
    op("Range", fed(0.5), fed(999.0), fed(0.1)),
    op("LinSpace", floats(), floats(), 5),
    op("Concat", 1, [X, floats(2, 2, 4)]),
    op("ConcatV2", [X, floats(2, 3, 0), floats(2, 3, 1)], -1),
    op("Pack", [X, X], axis=-2),
    op("Unpack", X, 3, axis=-2),
    op("Split", -1, X, 2),
    op("SplitV", X, [2, -1, 1], -1, 3),
    op("SplitV", OPEN, fed([-1, 1]), 1, 2).but(opset=13),
    op("Pad", X, PADDINGS),
    op("Pad", OPEN, fed(PADDINGS)).but(opset=11),
    op("PadV2", X, PADDINGS, -1.5),
    op("PadV2", WORDS, [[1, 0], [0, 2]], "-").but(opset=11),
    *(op("MirrorPad", X, PADDINGS, mode) for mode in ("REFLECT", "SYMMETRIC")),
    op("MirrorPad", OPEN, fed(PADDINGS), "SYMMETRIC").but(opset=11),
    op("Slice", X, [1, 0, 1], [1, -1, 2]),
    op("Slice", OPEN, fed([1, 0, 1]), fed([1, -1, 2])).but(opset=10),
    graph("StridedSlice", lambda x: x[1, ..., None, 3::-2], X),
    graph("StridedSlice", lambda x: x[-9::-1, :-9:-1, 1:-1], OPEN).but(opset=10),
    graph("StridedSlice", lambda x, i, s: x[i, i::s], OPEN, fed(-2), fed(-1)).but(opset=11),
    op("TensorStridedSliceUpdate", X, [0, 2], [0, 0], [1, -2], floats(4), begin_mask=1, end_mask=3),
    op("ReverseV2", X.open(0), [0, -1]),
    op("Reverse", X, [False, True, True]),
    op("ReverseSequence", X, fed([4, 0], np.int64), 2, batch_dim=0),
    op("ReverseSequence", X, fed([2, 1, 0], np.int64), 0, batch_dim=1),
    op("Roll", X.open(0), [1, -5, 3], [1, 2, 0]),
    op("Gather", X, ints(3, 2, low=0, high=1)),
    op("GatherV2", X, ints(2, 5, low=0, high=2), -2),
    op("GatherV2", OPEN, ints(2, 5, low=0, high=2), 2, batch_dims=1).but(opset=12),
    op("GatherNd", X, ints(5, 2, low=0, high=1)),
    op("OneHot", fed([[0, 4, -1], [2, 5, 1]]), 5, 2.5, -1.0, axis=1),
    op("OneHot", fed([0, 3, -1]).open(), fed(4), 1.0, 0.0).but(opset=11),
    op("ParallelConcat", [floats(1, 3), floats(1, 3)], [2, 3]),
    graph("XlaDynamicSlice", compiled(xla.dynamic_slice), floats(4, 5), [3, 1], [2, 3]),
    graph(
        "XlaDynamicSlice",
        lambda x, at: compiled(lambda x, at: xla.dynamic_slice(x, at, [2, 3]))(x, at),
        floats(4, 5),
        fed([-1, 4]),
    ).but(opset=10),
    graph(
        "XlaDynamicUpdateSlice",
        compiled(xla.dynamic_update_slice),
        floats(4, 5),
        floats(2, 2),
        [1, 4],
    ),
    graph(
        "XlaDynamicUpdateSlice",
        compiled(xla.dynamic_update_slice),
        ints(2, 5).open(0),
        ints(2, 1).open(0),
        fed([0, 3]),
    ).but(opset=11),
]
