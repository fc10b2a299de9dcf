"""Refuse nodes that ONNX allows and onnxruntime rejects or gets wrong, so that they are lowered."""

from __future__ import annotations

from tfconv.ir import DType
from tfconv.legalizer.registry import version_adapter
from tfconv.legalizer.versions.editing import require
from tfconv.target.form import Form


@version_adapter("Conv", "ConvTranspose")
def no_automatic_padding_with_dilation(form: Form) -> None:
    is_dilated = any(step > 1 for step in form.attrs.get("dilations", ()))
    is_automatic = form.attrs.get("auto_pad", "").startswith("SAME")
    require(not (is_dilated and is_automatic), "takes no auto_pad with dilation in onnxruntime")


@version_adapter("Gather")
def strings_one_at_a_time(form: Form) -> None:
    """The kernel copies only the first string of each row that it picks."""
    x, axis = form.inputs[0], form.attrs["axis"]
    if x.dtype is DType.STRING and axis != -1:
        is_single = x.shape is not None and set(x.shape[axis + 1 :]) <= {1}
        require(is_single, "takes no rows of strings in onnxruntime")


@version_adapter("Slice", since=10, before=11)
def no_dynamic_axis_changes_size(form: Form) -> None:
    """Shape inference keeps a sliced dynamic axis's name, and onnxruntime plans memory by it."""
    x, *bounds = form.inputs
    if all(bound is None or bound.is_constant for bound in bounds):
        pairs = zip(x.shape or (), form.outputs[0].shape or (), strict=False)
        is_safe = all(isinstance(old, int) or old == new for old, new in pairs)
        require(is_safe, "gets a dynamic size wrong at opset 10")


@version_adapter("QuantizeLinear", before=13)
def no_quantized_layer_with_float_weights(form: Form) -> None:
    """Weights with a scale per channel are floats here, and onnxruntime would requantize them."""
    layer = form.inputs[0].producer
    if layer and layer.op in ("Clip", "Relu"):
        layer = layer.inputs[0].producer
    if layer and layer.op in ("Conv", "ConvTranspose", "Gemm"):
        x, *weights = (value.op == "DequantizeLinear" for value in layer.inputs)
        require(not x or all(weights), "would have onnxruntime quantize the weights before it")


@version_adapter("Sign")
def no_sign_of_half_floats(form: Form) -> None:
    is_half = form.inputs[0].dtype in (DType.FLOAT16, DType.BFLOAT16)
    require(not is_half, "loses NaN in 16-bit floats in onnxruntime")


@version_adapter("GRU", "LSTM", "RNN")
def time_major_only(form: Form) -> None:
    require(not form.attrs.get("layout"), "takes no batch-major layout in onnxruntime")


@version_adapter("ScatterElements", "ScatterND")
def reductions_on_plain_numbers(form: Form) -> None:
    is_half = form.inputs[0].dtype in (DType.FLOAT16, DType.BFLOAT16)
    is_reducing = form.attrs.get("reduction", "none") != "none"
    require(not (is_half and is_reducing), "has no reduction on 16-bit floats in onnxruntime")
