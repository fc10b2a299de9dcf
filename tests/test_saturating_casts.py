"""A float that is out of an integer type's range saturates, as it does in the source's runtime."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support import check, fed, floats, op_counts
from tests.tflite.models import case

NARROW = ["uint8", "int8", "uint16", "int16"]
# Whole vectors of them, since TensorFlow's scalar code for the remainder wraps.
BEYOND = np.repeat([-6e4, -300.5, -128.5, -0.5, 127.5, 255.5, 256, 32768, 65504], 64)
EXTREMES = [-np.inf, -1e19, -3e9, -7e4, -1.5, 300.5, 7e4, 2**31, 3e9, 1e20, np.inf, np.nan]


@pytest.mark.parametrize("source", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("dtype", NARROW)
def test_narrow_integers_saturate(source, dtype):
    # From float16 and float64, TensorFlow's vector code goes to uint8 through 16 signed bits.
    values = BEYOND[BEYOND < 2**15] if dtype == "uint8" and source != np.float32 else BEYOND
    check(lambda x: tf.cast(x, dtype), fed(values.astype(source)), opsets=(6, 18))


def test_a_constant_saturates_too():
    check(lambda x: x + tf.cast(BEYOND.astype(np.float32), tf.uint8), fed(0, np.uint8))


@pytest.mark.parametrize("dtype", [*NARROW, "int32", "uint32", "int64"])
def test_litert_saturates_at_every_width(dtype):
    case("CAST", fed(EXTREMES), out=dtype).check(13)


@pytest.mark.parametrize("dtype", ["int16", "int32", "int64"])
def test_xla_saturates_at_every_width(dtype):
    compiled = tf.function(lambda x: tf.cast(x, dtype), jit_compile=True, autograph=False)
    check(compiled, fed(EXTREMES))


@pytest.mark.parametrize(
    ("picture", "clips"),
    [
        (lambda x: tf.sigmoid(x) * 255, 0),
        (lambda x: tf.round((tf.tanh(x) + 1) * 127.5), 0),
        (lambda x: tf.transpose(tf.clip_by_value(x, 0, 1)) * 255, 1),
        (lambda x: (tf.clip_by_value(x, -1, 1) + 1) * 128, 2),
    ],
)
def test_only_a_range_that_is_not_proved_is_clipped(picture, clips):
    counts = op_counts(check(lambda x: tf.cast(picture(x), tf.uint8), floats(8, 8)))
    assert counts["Clip"] + counts["Min"] == clips
