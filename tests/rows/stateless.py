import numpy as np
import tensorflow as tf

from tests.support import fed, floats, op

SEED = fed([-1, 2])
# The second block carries into the counter's high half.
KEY = {"key": fed([2**63 + 7], np.uint64), "counter": fed([2**64 - 1, 2], np.uint64), "alg": 1}
LOGITS = fed([[0.5, -np.inf, 1, np.nan, -1], [2, 1, np.inf, 0, 3]])


CASES = [
    op("StatelessRandomUniform", [2, 3], SEED),
    op("StatelessRandomUniformV2", [2, 3], **KEY),
    op("StatelessRandomNormal", [3, 3], SEED),
    op("StatelessRandomNormalV2", [3, 3], **KEY),
    op("StatelessTruncatedNormal", [11, 9], SEED),
    op("StatelessTruncatedNormalV2", [11, 9], **KEY),
    op("StatelessRandomUniformInt", [2, 3], SEED, -(2**31), 2**31 - 9),
    op("StatelessRandomUniformIntV2", [2, 3], **KEY, minval=fed(-3), maxval=5),
    op("StatelessRandomUniformFullInt", [5], SEED, tf.int64),
    op("StatelessRandomUniformFullIntV2", [5], **KEY, dtype=tf.uint32),
    op("StatelessMultinomial", LOGITS, 9, SEED),
    op("StatelessShuffle", floats(9, 2), **KEY),
    op("StatelessRandomGetKeyCounter", SEED),
    op("StatelessRandomGetKeyCounterAlg", SEED),
    op("StatelessRandomGetAlg"),
]
