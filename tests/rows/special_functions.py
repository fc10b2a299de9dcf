import numpy as np
import tensorflow as tf

from tests.support import fed, floats, graph, op


def steps_taken(x, toward):
    """The step is exact, and shows an error of one bit."""
    y = tf.math.nextafter(x, toward)
    return 1e12 * (y - x) / x, y


CASES = [
    *(op(name, floats(40, low=-5, high=5)) for name in ["BesselI0", "BesselI1"]),
    *(
        case
        for name in ["BesselI0e", "BesselI1e"]
        for case in [
            op(name, fed([0, -0.5, 12, 49, -51, 1e4, np.inf])),
            op(name, floats(40, low=-80, high=80, dtype=np.float64)),
        ]
    ),
    op("Digamma", floats(40, low=-6, high=30)),
    op("Digamma", fed([0, -2, 1e-3, 1, -0.5, np.inf, np.nan], np.float64)),
    op("Erfinv", floats(40, low=-1, high=1)),
    op("Erfinv", fed([-1, 1, 0, 1e-4, 0.99999, 2, -2, np.nan])),
    op("Ndtri", floats(40, low=0, high=1)),
    op("Ndtri", fed([0, 1, 0.5, 1e-30, 0.01, 0.99999, 2, -2, np.nan])),
    *(
        case
        for name in ["Igamma", "Igammac"]
        for case in [
            op(name, floats(5, 1, low=0.01, high=30), floats(9, low=0, high=40)),
            op(
                name,
                fed([[0.5], [900], [0], [-1]], np.float64),
                fed([0, 1e-9, 880, 950, -1, np.nan], np.float64),
            ),
        ]
    ),
    op("Betainc", *(floats(30, low=0.1, high=high, dtype=np.float64) for high in (40, 9, 1))),
    op("Betainc", fed([2.0, 2, 2, 0, 0.5]), 3.0, fed([0, 1, 1.5, 0.5, 1e-4])),
    op(
        "Zeta",
        floats(4, 1, low=1.01, high=9, dtype=np.float64),
        floats(5, low=0.5, high=9, dtype=np.float64),
    ),
    op("Zeta", fed([[0.5], [1], [2], [3], [2.5]]), fed([-2.5, -2, 0, 1])),
    op("Polygamma", fed([[0], [1], [2], [3], [1.5]]), fed([-1.25, 0.7, 3, 40])),
    *(
        graph(
            "NextAfter",
            steps_taken,
            fed([[1], [-2], [3e-7], [np.inf]], dtype),
            fed([-9, 1, np.nan], dtype),
        )
        for dtype in (np.float32, np.float64)
    ),
    *(
        op(f"BesselK{order}", x)
        for order in ["0", "0e", "1", "1e"]
        for x in [fed([0, -1, 0.01, 2, 30, 1e4]), floats(20, low=0.01, high=9, dtype=np.float64)]
    ),
    *(op(f"BesselJ{order}", floats(60, low=-90, high=90, dtype=np.float64)) for order in "01"),
]
