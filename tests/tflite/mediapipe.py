"""Calls of MediaPipe's custom operators."""

import struct

import numpy as np

from tests.support import Fed, floats, weights
from tests.tflite.models import call

PADDINGS = {"SAME": 1, "VALID": 2}


def shaped(made, *shape):
    """XNNPACK takes the shapes of results from the file."""
    for result in made.results:
        result.fields["shape"] = list(shape)
    return made


def transposed(x, kernel, strides, padding, size):
    options = struct.pack("<3i", PADDINGS[padding], *strides[::-1])
    operands = x, weights(2, *kernel, 3), weights(2)
    return shaped(call("Convolution2DTransposeBias", *operands, raw=options), 1, *size, 2)


def window(kernel, strides=None, padding="SAME", activation=0):
    sizes = *(strides or kernel)[::-1], *kernel[::-1]
    return struct.pack("<10i", PADDINGS[padding], *sizes, activation, 0, 0, 0, 0)


def pooled(x, *geometry, **more):
    return call("MaxPoolingWithArgmax2D", x, out=["float32"] * 2, raw=window(*geometry, **more))


def unpooled(x, indices, *geometry):
    return call("MaxUnpooling2D", x, indices, raw=window(*geometry, padding="VALID"))


def transform(op, *operands, version=2, **options):
    made = call(op, *operands, **options)
    made.version = version
    return made


def crop_matrix(landmarks, **changes):
    options = {
        "left_rotation_idx": 1,
        "right_rotation_idx": 3,
        "subset_idxs": [0, 2, 4],
        "output_height": 3,
        "output_width": 4,
        "scale_x": 1.5,
        "scale_y": 1.25,
        "target_rotation_radians": 0.25,
    }
    return transform("Landmarks2TransformMatrix", landmarks, **options | changes)


def cropped(x, matrix, size=(3, 4)):
    return transform(
        "TransformTensorBilinear", x, matrix, output_height=size[0], output_width=size[1]
    )


def affine(batch=1):
    """Matrices that put a part of a small crop outside a 5 by 6 image."""
    matrices = np.tile(np.eye(4, dtype=np.float32), (batch, 1, 1))
    matrices[:, :2, :2] += floats(batch, 2, 2, low=-0.5, high=0.5).array
    matrices[:, :2, 3] = floats(batch, 2, low=-0.5, high=2).array
    return Fed(matrices)
