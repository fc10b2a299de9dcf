import numpy as np
import tensorflow as tf

from tests.support import fed, floats, graph, op, raw

X = floats(2, 3)
BOXES = fed([[[0.1, 0.2, 0.6, 0.9]]])


def crop(sample):
    return lambda x: sample(image_size=[20, 30, 3], bounding_boxes=x, min_object_covered=0.5)


CASES = [
    case.but(random=True)
    for case in [
        op("RandomUniform", [2, 3], tf.float32, seed=1),
        op("RandomUniform", fed([2, 0]), tf.float64).but(opset=9),
        op("RandomUniform", [3], tf.float16).but(opset=7),
        op("RandomStandardNormal", np.zeros(0, np.int32), tf.float32),
        graph("RandomUniformLike", lambda x: tf.random.uniform(raw.Shape(input=x)), X.open(0)),
        graph("RandomNormal", lambda x: x + tf.random.normal([2, 3], 1.0, 2.0), X),
        graph("RandomNormalLike", lambda x: tf.random.normal(tf.shape(x), 1.0, 2.0), X.open()),
        op("TruncatedNormal", [2, 3], tf.float32),
        op("RandomUniformInt", [2, 3], fed(-3), 8),
        op("Multinomial", X.open(0), 4),
        op("Multinomial", X, fed(4), output_dtype=tf.int32).but(opset=9),
        op("RandomGamma", [4], floats(2, low=0.1)),
        op("RandomPoissonV2", [4], floats(2, low=0, high=30), dtype=tf.int32),
        op(
            "ExtractGlimpseV2",
            floats(2, 4, 4, 1),
            [3, 3],
            floats(2, 2),
            False,
            False,
            False,
            "gaussian",
        ),
        op("ExtractGlimpseV2", floats(2, 4, 4, 1), [3, 3], floats(2, 2)),
        graph("SampleDistortedBoundingBox", crop(raw.SampleDistortedBoundingBox), BOXES),
        graph("SampleDistortedBoundingBoxV2", crop(raw.SampleDistortedBoundingBoxV2), BOXES),
        op("RandomShuffle", X),
        op("RandomShuffle", X.open()).but(opset=10),
    ]
]
