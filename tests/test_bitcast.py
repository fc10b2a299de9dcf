"""Bits that are read as another type at run time."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from tests.support import check, fed, graph, op_counts

PAIRS = [
    (np.float32, np.int32),
    (np.float32, np.uint8),
    (np.float16, np.uint16),
    (np.float16, np.int32),
    (np.int64, np.int8),
    (np.uint64, np.uint16),
]


def samples(dtype):
    """Random bits without NaNs, and a float's edges."""
    x = np.frombuffer(np.random.default_rng(0).bytes(512), dtype)
    if x.dtype.kind != "f":
        return x
    info = np.finfo(dtype)
    edges = [0, -0.0, np.inf, -np.inf, info.max, info.tiny, 1, 8, 1 - info.epsneg, 1 + info.eps]
    x = np.concatenate([np.array(edges, dtype), x[np.abs(x) >= info.tiny]])
    return x[: len(x) // 4 * 4]


@pytest.mark.parametrize(("source", "target"), PAIRS + [pair[::-1] for pair in PAIRS])
def test_bits_come_through(source, target):
    x = samples(source)
    pieces = np.dtype(target).itemsize // x.itemsize
    x = x.reshape(-1, pieces) if pieces > 1 else x
    case = graph("Bitcast", lambda x: tf.bitcast(x, target), fed(x).open(0))
    case.but(tolerance=1e-300).check(13, 26)


ODD_NANS = np.array([0x7FC00001, 0xFFC00000, 0x7FFFFFFF], np.uint32).view(np.float32)


def test_a_nan_keeps_its_bits_from_opset_26():
    check(lambda x: tf.bitcast(x, tf.int32), fed(ODD_NANS), opsets=[26])
    check(lambda x: tf.bitcast(x, tf.uint16), fed(ODD_NANS.astype(float)), opsets=[26])


def test_a_nan_stops_the_run_before_opset_26():
    with pytest.raises(InvalidArgument, match="out of"):
        check(lambda x: tf.bitcast(x, tf.int32), fed(ODD_NANS))


def test_keras_argmax_needs_no_bits():
    x = fed([[-0.0, 0.0, -1], [0.0, -0.0, -1], [-np.inf, 2, np.inf]]).open(0)
    model = check(
        lambda x: (keras.ops.argmax(x, -1), keras.ops.argmin(x, -1), keras.ops.signbit(x)),
        x,
        opsets=(9, 18),
    )
    assert "Log" not in op_counts(model)
