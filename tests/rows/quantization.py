import numpy as np
import tensorflow as tf

from tests.support import Fed, fed, floats, graph, ints, op, raw, weights

X = floats(3, 5, 4)
# Every one of these lies halfway between two levels of the range -1 to 1.
SCALED_BYTES = Fed(np.arange(256, dtype=np.float32) / np.float32(127.5) - 1)
HALVES = fed([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 300])
LOWS, HIGHS = [-1.0, -2.2, 0.3, -3.0], [2.0, 1.1, 2.5, -0.5]
GIVEN = {"range_given": True}


def with_quantized_weights(x):
    return x + tf.quantization.fake_quant_with_min_max_vars_per_channel(
        weights(5, 4, low=-3, high=3), LOWS, HIGHS, narrow_range=True
    )


def dequantized(x, dtype, low, high, **attrs):
    return raw.Dequantize(input=tf.bitcast(x, dtype), min_range=low, max_range=high, **attrs)


def quantized(x, dtype, low, high, **attrs):
    levels, *span = raw.QuantizeV2(input=x, min_range=low, max_range=high, T=dtype, **attrs)
    return tf.bitcast(levels, dtype.name[1:]), *span


BYTES = ints(3, 4, low=0, high=255, dtype=np.uint8)
SIGNED_BYTES = ints(4, 3, low=-128, high=127, dtype=np.int8)

CASES = [
    op("FakeQuantWithMinMaxArgs", X, min=-1.3, max=2.1, narrow_range=True),
    op("FakeQuantWithMinMaxArgs", SCALED_BYTES, min=-1, max=1),
    op("FakeQuantWithMinMaxArgs", HALVES, min=-128, max=127),
    op("FakeQuantWithMinMaxVars", X, -1.3, 2.1, num_bits=6),
    op("FakeQuantWithMinMaxVars", X, fed(0.5), fed(2.1), num_bits=12),
    op("FakeQuantWithMinMaxVars", X, 0.0, 0.0),
    op("FakeQuantWithMinMaxVars", SCALED_BYTES, -1.0, 1.0),
    op("FakeQuantWithMinMaxVars", fed([-1.0]), -1.0, 1.0, num_bits=16),
    op("FakeQuantWithMinMaxVars", fed([1.0]), 0.0, 2.0, num_bits=4),
    op("FakeQuantWithMinMaxVarsPerChannel", fed([1.0, 1.0]), [0.0, 0.0], [2.0, 0.0], num_bits=4),
    op("FakeQuantWithMinMaxVarsPerChannel", X, LOWS, HIGHS),
    graph("FakeQuantWithMinMaxVarsPerChannel", with_quantized_weights, X),
    op("QuantizeAndDequantizeV2", X, -1.5, 2.0, **GIVEN),
    op("QuantizeAndDequantizeV2", HALVES, -128.0, 127.0, **GIVEN),
    op("QuantizeAndDequantizeV2", HALVES, -128.0, 127.0, round_mode="HALF_UP", **GIVEN),
    op("QuantizeAndDequantizeV2", X, 0.0, 2.0, signed_input=False, num_bits=5, **GIVEN),
    op("QuantizeAndDequantizeV2", X, -6.0, -4.0, signed_input=False, **GIVEN),
    op("QuantizeAndDequantizeV3", X, -2.5, 1.0, 4),
    op("QuantizeAndDequantizeV3", floats(3, 4, 2), LOWS, HIGHS, 8, axis=1, narrow_range=True),
    op("QuantizeAndDequantizeV4", X, -1.0, 2.0, narrow_range=True, **GIVEN),
    op("QuantizeAndDequantizeV4", X.open(), 0.0, 0.0, num_bits=6),
    op("QuantizeAndDequantizeV4", X, [0.0] * 5, [0.0] * 5, axis=1),
    op("QuantizeAndDequantizeV4", fed([0.0, 0.0]), 0.0, 0.0),
    *(
        graph("Dequantize", dequantized, x, dtype, -1.3, 2.1, mode=mode)
        for x, dtype in [(BYTES, tf.quint8), (SIGNED_BYTES, tf.qint8)]
        for mode in ["MIN_COMBINED", "MIN_FIRST", "SCALED"]
    ),
    graph("Dequantize", dequantized, SIGNED_BYTES, tf.qint8, LOWS, HIGHS, mode="SCALED", axis=0),
    *(
        graph("QuantizeV2", quantized, x, dtype, low, high, mode=mode)
        for x, low, high in [(X, -1.3, 2.1), (SCALED_BYTES, 0.5, 0.5), (HALVES, -128.0, 127.0)]
        for dtype in [tf.quint8, tf.qint8, tf.qint16]
        for mode in ["MIN_COMBINED", "MIN_FIRST", "SCALED"]
    ),
    graph("QuantizeV2", quantized, X, tf.quint8, fed(LOWS), fed(HIGHS), axis=2),
    graph("QuantizeV2", quantized, X, tf.qint8, LOWS, HIGHS, mode="SCALED", axis=2),
    graph(
        "QuantizeV2",
        quantized,
        *(HALVES, tf.qint8, -127.0, 127.0),
        mode="SCALED",
        round_mode="HALF_TO_EVEN",
        narrow_range=True,
    ),
]
