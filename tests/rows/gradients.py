import numpy as np
import tensorflow as tf

from tests.support import fed, floats, graph, op, raw

X, GRADIENT = floats(3, 8, low=-8, high=8), floats(3, 8)
IMAGES = floats(2, 7, 6, 3)


def saliency(function):
    return lambda x: tf.convert_to_tensor(tf.gradients(tf.square(function(x)), x)[0])


def batch_norm(x):
    parameters = np.float32([[2, -1, 3], [0, 1, 2], [1, 0, -1], [0.5, 2, 4]])
    return tf.compat.v1.nn.fused_batch_norm(x, *parameters, is_training=False)[0]


def resized(size, method, **options):
    return saliency(lambda x: tf.image.resize(x, size, method, **options))


def resized_as_in_v1(size, method, align_corners):
    return saliency(lambda x: tf.compat.v1.image.resize(x, size, method, align_corners))


def batch_norm_grad(name):
    return op(name, IMAGES, IMAGES, floats(3), floats(3), floats(3, low=1), is_training=False)


def through_cond(x, limit):
    """Each branch hands intermediates of its own to the gradient, one of them a nested one's."""

    def nested():
        return x * tf.cond(x[0, 0] > limit, lambda: tf.exp(x) * x, lambda: tf.tanh(x[:1]) * x)

    return saliency(lambda x: tf.cond(limit > 0, lambda: tf.sin(x) * x, nested))(x)


def chosen_optional(x):
    optional = tf.experimental.Optional
    spec = tf.TensorSpec(x.shape)
    chosen = tf.cond(x[0, 0] > 9, lambda: optional.from_value(x), lambda: optional.empty(spec))
    return chosen.has_value(), optional.from_value(-x).get_value()


OPTIONALS = [f"Optional{name}" for name in ["None", "HasValue", "FromValue", "GetValue"]]
VOLUMES = floats(2, 5, 4, 6, 2)
RESIZES = {"Bilinear": "bilinear", "Bicubic": "bicubic", "NearestNeighbor": "nearest"}

CASES = [
    *(
        graph(f"Resize{name}Grad", body, images)
        for name, method in RESIZES.items()
        for body, images in [
            (resized([11, 4], method), IMAGES),
            (resized_as_in_v1([3, 13], method, True), IMAGES.open()),
            (resized_as_in_v1([9, 5], method, False), IMAGES),
        ]
    ),
    graph("ScaleAndTranslateGrad", resized([4, 9], "lanczos3", antialias=True), IMAGES),
    op("MirrorPadGrad", IMAGES, [[0, 0], [2, 1], [0, 2], [0, 0]], "REFLECT"),
    op("MirrorPadGrad", floats(9, 5).open(), fed([[3, 3], [0, 1]]), "SYMMETRIC"),
    *(
        graph(row, saliency(lambda x, pool=pool, window=window: pool(x, *window)), volumes)
        for row, pool in [("MaxPool3DGrad", tf.nn.max_pool3d), ("AvgPool3DGrad", tf.nn.avg_pool3d)]
        for window, volumes in [
            ((3, 2, "SAME"), VOLUMES),
            ((2, [2, 1, 3], "VALID"), VOLUMES),
            ((2, 2, "SAME"), fed(VOLUMES.array.round())),
        ]
    ),
    graph(
        "MaxPoolGradV2",
        saliency(
            lambda x: raw.MaxPoolV2(
                input=x, ksize=[1, 3, 2, 1], strides=[1, 2, 2, 1], padding="SAME"
            )
        ),
        IMAGES,
    ),
    graph(
        "MaxPoolGradWithArgmax",
        saliency(lambda x: tf.nn.max_pool_with_argmax(x, 3, 2, "SAME")[0]),
        IMAGES,
    ),
    graph("LRNGrad", saliency(lambda x: tf.nn.lrn(x, 1, 2.0, 0.3, 0.75)), IMAGES),
    *(batch_norm_grad(f"FusedBatchNormGrad{version}").but(outputs=1) for version in ["", "V2"]),
    op("SoftsignGrad", GRADIENT, X),
    graph("OptionalFromValue", through_cond, X, fed(1.0)).but(opset=11),
    graph("OptionalGetValue", through_cond, X, fed(-9.0)).but(opset=11),
    graph("OptionalGetValue", through_cond, fed([[-2.0, 1], [0.5, 3]]).open(), fed(-1.0)).but(
        opset=13
    ),
    *(graph(row, chosen_optional, X) for row in OPTIONALS),
    graph("FusedBatchNormGradV3", saliency(batch_norm), IMAGES),
    *(op(f"{name}Grad", GRADIENT, X) for name in ["Relu", "Relu6", "Elu", "Selu", "Softplus"]),
    op("LeakyReluGrad", GRADIENT, X, alpha=0.3),
    *(
        op(f"{name}Grad", X, GRADIENT)
        for name in ["Sigmoid", "Tanh", "Sqrt", "Rsqrt", "Inv", "Reciprocal"]
    ),
    op("BroadcastGradientArgs", fed([2, 1, 1, 4]), fed([3, 1, 1])),
    op("BroadcastGradientArgs", fed([2, 1]), fed([2, 1])),
    op("BroadcastGradientArgs", fed([1, 1, 2]), fed([1, 2])),
    op("ConcatOffset", -1, [fed([2, 3]), fed([2, 1]), fed([2, 4])]),
    graph("StridedSliceGrad", saliency(lambda x: x[:, None, ::-2, 1]), IMAGES.open(0)),
    graph("MaxPoolGrad", saliency(lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME")), IMAGES.open(0)),
    graph(
        "MaxPoolGrad",
        saliency(lambda x: tf.nn.max_pool2d(x, 2, 1, "VALID")),
        fed(np.ones((1, 3, 3, 1), np.float32)),
    ),
    graph("AvgPoolGrad", saliency(lambda x: tf.nn.avg_pool2d(x, 3, 2, "SAME")), IMAGES),
    graph(
        "AvgPoolGrad", saliency(lambda x: tf.nn.avg_pool2d(x, 2, 2, "VALID")), IMAGES.open(0, 1, 2)
    ).but(opset=11),
    op("BiasAddGrad", IMAGES.open(0)),
    op("BiasAddGrad", IMAGES, data_format="NCHW"),
]
