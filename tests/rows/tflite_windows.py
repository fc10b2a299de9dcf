"""REDUCE_WINDOW and DILATE."""

import numpy as np

from tests.support import floats
from tests.tflite.models import case


def _reduce(function, initial):
    steps = np.array([[2, 3], [1, 2], [2, 1]], np.int64)
    return case(
        "REDUCE_WINDOW", floats(5, 7), np.float32(initial), *steps, reduce_function=function
    )


CASES = [
    case("DILATE", floats(2, 3), np.int32([3, 2]), np.float32(7)),
    *(_reduce(function, initial) for function, initial in [(1, 0), (2, 2), (3, 0), (4, -9)]),
]
