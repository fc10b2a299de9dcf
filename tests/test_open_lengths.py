"""A vector of open length converts wherever its op fixes the length."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support import fed, floats, op, weights

IMAGE, X = floats(1, 4, 5, 2), floats(4, 6)
SIZE, BEGIN = fed([6, 3]).open(), fed([1, 2]).open()
POINTS = [[0, 1], [2, 2]]
CASES = [
    op("ResizeBilinear", IMAGE, SIZE),
    op("ResizeNearestNeighbor", IMAGE, SIZE),
    op("ResizeBicubic", IMAGE, SIZE, half_pixel_centers=True),
    op("ResizeArea", IMAGE, SIZE),
    op(
        "FusedResizeAndPadConv2D",
        *(IMAGE, SIZE, np.zeros((4, 2), np.int32), weights(2, 2, 2, 3)),
        *("REFLECT", [1, 1, 1, 1], "VALID"),
    ),
    op("StridedSlice", X, BEGIN, [3, 4], [1, 1]),
    op("StridedSlice", X, [0, 1], SIZE, BEGIN),
    op("StridedSliceGrad", [4, 6], BEGIN, [3, 4], [1, 1], floats(2, 2)),
    op("TensorStridedSliceUpdate", X, BEGIN, [3, 4], [1, 1], floats(2, 2)),
    op("Slice", X, BEGIN, fed([2, -1]).open()),
    op("RFFT", X, fed([4]).open()),
    op("RFFT2D", X, fed([4, 4]).open()),
    op("ScatterNd", POINTS, floats(2), SIZE),
    op("SparseToDense", POINTS, SIZE, floats(2), 0.0),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.row)
def test_the_op_fixes_the_length(case):
    def as_reals(*args, **kwargs):
        y = case.body(*args, **kwargs)
        return [tf.math.real(y), tf.math.imag(y)] if y.dtype.is_complex else y

    case.but(body=as_reals).check(13, 18)
