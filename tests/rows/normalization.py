import numpy as np
import tensorflow as tf

from tests.support import floats, graph, op, raw, weights
from tests.variants import channels_first

IMAGE = floats(2, 4, 5, 7)
PARAMETERS = [weights(7), weights(7), weights(7), weights(7, low=0.05, high=2)]
INFERENCE = {"epsilon": 0.01, "is_training": False}


def global_norm(x, is_scaled):
    # The op was retired at GraphDef version 9. A graph takes the oldest version that it imports.
    tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": 8}))
    gamma, beta, m, v = PARAMETERS
    return raw.BatchNormWithGlobalNormalization(
        t=x,
        m=m,
        v=v,
        beta=beta,
        gamma=gamma,
        variance_epsilon=0.01,
        scale_after_normalization=is_scaled,
    )


def batch_norm(x, *parameters, outputs=1, **attrs):
    return op("FusedBatchNormV3", x, *parameters, **attrs).but(outputs=outputs)


CASES = [
    op("FusedBatchNorm", IMAGE, *PARAMETERS, **INFERENCE).but(outputs=1),
    op("FusedBatchNormV2", floats(2, 4, 5, 7, dtype=np.float16), *PARAMETERS, **INFERENCE).but(
        outputs=1
    ),
    batch_norm(floats(2, 3, 4, 5, 7), *PARAMETERS, data_format="NDHWC", **INFERENCE),
    channels_first(batch_norm(IMAGE.open(), *PARAMETERS, **INFERENCE)),
    batch_norm(IMAGE.open(0), *PARAMETERS[:2], [], [], outputs=3),
    batch_norm(floats(1, 4, 5, 7).open(1, 2), *PARAMETERS[:2], [], []),
    batch_norm(IMAGE, floats(7), *PARAMETERS[1:], exponential_avg_factor=0.3, outputs=3),
    graph("BatchNormWithGlobalNormalization", global_norm, IMAGE, True),
    graph("BatchNormWithGlobalNormalization", global_norm, IMAGE, False),
    op("LRN", IMAGE, depth_radius=2, bias=1.5, alpha=0.3, beta=0.75),
    op("LRN", IMAGE.open(), depth_radius=9),
    op("LRN", IMAGE, depth_radius=1, beta=-0.4),
]
