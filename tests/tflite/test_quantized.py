"""Whole quantized networks: what onnxruntime makes of them, their size, and plain float."""

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.support import fed, floats, op_counts, run_onnx, weights
from tests.tflite.models import Case, Model, Scaled, call, convert, interpreter, invoke, slot
from tests.tflite.parts import INT8, UINT8, filters, levels, quantized_network, stored, window

NETWORK = quantized_network()


def test_a_network_agrees_with_litert():
    Case("", NETWORK, steps=2).check(10, 13, 18, 21)


@pytest.mark.parametrize("opset", [13, 18, 21])
def test_onnxruntime_fuses_every_convolution(opset, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(convert(NETWORK, opset=opset).SerializeToString(), options)
    counts = op_counts(onnx.load(tmp_path / "fused.onnx"))
    assert (counts["QLinearConv"], counts["QLinearAdd"], counts["QGemm"]) == (4, 1, 1)


def test_weights_stay_in_eight_bits():
    hybrid = Model(call("FULLY_CONNECTED", floats(1, 256), filters(INT8, 64, 256)[0], weights(64)))
    for model in (NETWORK, hybrid):
        assert convert(model).ByteSize() < 1.3 * len(model.pack())


@pytest.mark.parametrize("op", ["CONV_2D", "FULLY_CONNECTED"])
def test_a_float_layers_weights_are_decoded_once(op, tmp_path):
    shapes, options = [(1, 128), (64, 128)], {}
    if op == "CONV_2D":
        shapes, options = [(1, 4, 4, 16), (32, 3, 3, 16)], window("SAME")
    kernel = filters(INT8, *shapes[1])[0]
    model = Model(call(op, floats(*shapes[0]), kernel, weights(shapes[1][0]), **options))
    converted = convert(model)
    assert converted.ByteSize() < 1.3 * len(model.pack())

    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    settings.optimized_model_filepath = str(tmp_path / "loaded.onnx")
    session = onnxruntime.InferenceSession(converted.SerializeToString(), settings)
    assert not {"Cast", "DequantizeLinear"} & op_counts(onnx.load(tmp_path / "loaded.onnx")).keys()
    (expected,) = run_onnx(convert(model, dequantize=True), model.feed).values()
    np.testing.assert_allclose(session.run(None, model.feed)[0], expected, atol=1e-5)


def test_dequantizing_gives_a_float_model_that_keeps_each_range():
    """The range of the result implies a ReLU6, which the file therefore leaves out."""
    x, result = levels(INT8, 1, 5, 5, 8), Scaled("int8", 6 / 255, -128)
    model = Model(call("CONV_2D", x, *filters(INT8, 4, 3, 3, 8), out=result, **window("SAME")))
    plain = convert(model, dequantize=True)
    assert not [op for op in op_counts(plain) if "Linear" in op]
    reals = fed((x.array.astype(int) - INT8.zero) * INT8.scale, np.float32).array
    (actual,) = run_onnx(plain, dict.fromkeys(model.feed, reals)).values()
    (expected,) = invoke(interpreter(model.pack()), model.feed).values()
    assert expected.min() == -128
    np.testing.assert_allclose(actual, (expected + 128.0) * result.scale, atol=0.51 * result.scale)


def test_a_uint8_convolution_is_summed_in_integers_whatever_the_runtime_fuses():
    kernel = stored(Scaled("uint8", 0.003, 127), 4, 3, 3, 8)
    bias = stored(Scaled("int32", UINT8.scale * 0.003), 4, reach=5000)
    model = Model(call("CONV_2D", levels(UINT8, 1, 5, 5, 8), kernel, bias, **window("SAME")))
    assert op_counts(Case("", model, steps=1).check(10, 28, 18)).keys() == {
        "QLinearConv",
        "Transpose",
    }


def large_products(op, data, kernel, **options):
    """Any two products of these weights and the largest input overflow 16 bits."""
    channels = kernel[-1 if op == "DEPTHWISE_CONV_2D" else 0]
    weight, result = Scaled("int8", 0.01), Scaled("int8", 1.0, -100)
    x = slot(fed(np.full(data, 127, np.int8)), INT8)
    bias = stored(Scaled("int32", INT8.scale * weight.scale), channels)
    full = slot(np.full(kernel, 127, np.int8), weight)
    return Model(call(op, x, full, bias, out=result, **options))


LARGE_PRODUCTS = {
    "dense": large_products("FULLY_CONNECTED", (2, 32), (16, 32)),
    "conv": large_products("CONV_2D", (1, 3, 3, 8), (16, 2, 2, 8), **window("VALID")),
    **{
        f"depthwise-{inputs}-{outputs}": large_products(
            "DEPTHWISE_CONV_2D",
            (1, 4, 4, inputs),
            (1, 3, 3, outputs),
            depth_multiplier=outputs // inputs,
            **window("VALID"),
        )
        for inputs, outputs in [(1, 8), (4, 8), (3, 3), (16, 16)]
    },
}


@pytest.mark.parametrize("model", LARGE_PRODUCTS.values(), ids=LARGE_PRODUCTS)
def test_a_default_session_does_not_saturate(model):
    session = onnxruntime.InferenceSession(convert(model).SerializeToString())
    (expected,) = invoke(interpreter(model.pack()), model.feed).values()
    assert expected.max() < 127
    np.testing.assert_allclose(session.run(None, model.feed)[0], expected.astype(int), atol=1)


def test_weights_are_unsigned_unless_the_target_takes_them_signed(tmp_path):
    centered = Scaled("int8", 0.02)
    x, kernel = levels(centered, 1, 5, 5, 8), filters(centered, 4, 3, 3, 8)
    model = Model(call("CONV_2D", x, *kernel, out=centered, **window("SAME")))

    def kernel_type(**options):
        graph = convert(model, **options).graph
        return max(graph.initializer, key=lambda tensor: len(tensor.raw_data)).data_type

    (tmp_path / "vnni.yaml").write_text("version: 1\nint8_weights: true")
    assert kernel_type() == onnx.TensorProto.UINT8
    assert kernel_type(target=tmp_path / "vnni.yaml") == onnx.TensorProto.INT8
    assert kernel_type(target="tensorrt") == onnx.TensorProto.INT8


@pytest.mark.parametrize(
    ("weight", "stored_as"), [(64, "INT8"), (-64, "INT8"), (65, "UINT8"), (-65, "UINT8")]
)
def test_weights_stay_signed_while_two_products_fit_in_16_bits(weight, stored_as):
    x = slot(fed(np.full((2, 32), 127, np.int8)), INT8)
    kernel = slot(np.full((16, 32), weight, np.int8), Scaled("int8", 0.01))
    bias = stored(Scaled("int32", INT8.scale * 0.01), 16)
    model = Model(call("FULLY_CONNECTED", x, kernel, bias, out=Scaled("int8", 2.0)))
    graph = Case("", model, steps=1).check(18).graph
    largest = max(graph.initializer, key=lambda tensor: len(tensor.raw_data))
    assert onnx.TensorProto.DataType.Name(largest.data_type) == stored_as


def test_int8_inputs_and_outputs_convert_for_a_target_that_cannot_cast_them():
    x = levels(INT8, 1, 5, 5, 8)
    model = Model(call("CONV_2D", x, *filters(INT8, 4, 3, 3, 8), out=INT8, **window("SAME")))
    converted = convert(model, target="tensorrt")
    (expected,) = invoke(interpreter(model.pack()), model.feed).values()
    (actual,) = run_onnx(converted, model.feed).values()
    assert actual.dtype == np.int8
    np.testing.assert_allclose(actual, expected.astype(int), atol=1)
