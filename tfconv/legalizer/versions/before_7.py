"""Version adapters for the changes made in opsets 2 to 7."""

from __future__ import annotations

import onnx

from tfconv.ir.schemas import canonical_schema
from tfconv.legalizer.registry import version_adapter
from tfconv.legalizer.versions.editing import OLD_BINARY, require, to_attributes
from tfconv.target.form import Form
from tfconv.target.restrictions import attribute_defaults


@version_adapter(*OLD_BINARY, before=7)
def old_broadcasting(form: Form) -> None:
    """Only the second input broadcasts: a single number, or a run of the first's dims."""
    x, y = form.inputs
    if x is y or (x.shape is not None and x.shape == y.shape):
        return
    form.attrs["broadcast"] = 1
    fits = y.shape == () or (
        x.shape is not None
        and y.shape is not None
        and len(y.shape) <= len(x.shape)
        and ("axis" in form.attrs or set(y.shape) == {1} or x.shape[-len(y.shape) :] == y.shape)
    )
    require(fits, "has limited broadcasting before opset 7")


@version_adapter("Gemm", before=7)
def gemm_broadcasts_on_request(form: Form) -> None:
    shape = form.inputs[-1].shape
    if shape != form.outputs[0].shape:
        require(shape is not None and len(shape) < 2, "has limited broadcasting before opset 7")
        form.attrs["broadcast"] = 1


@version_adapter("PRelu", before=7)
def one_slope(form: Form) -> None:
    require(form.inputs[1].shape == (1,), "does not broadcast before opset 7")


@version_adapter("BatchNormalization", "Dropout", before=7)
def inference_on_request(form: Form) -> None:
    form.attrs["is_test"] = 1


@version_adapter("GRU", "LSTM", "RNN", before=7)
def sequence_on_request(form: Form) -> None:
    form.attrs["output_sequence"] = 1


@version_adapter("BatchNormalization", before=6)
def statistics_are_consumed(form: Form) -> None:
    require(form.inputs[0].rank == 4, "takes only images before opset 6")
    form.attrs["consumed_inputs"] = [0, 0, 0, 1, 1]


@version_adapter("InstanceNormalization", before=6)
def images_only(form: Form) -> None:
    require(form.inputs[0].rank == 4, "takes only images before opset 6")


@version_adapter("Cast", before=6)
def dtype_by_name(form: Form) -> None:
    form.attrs["to"] = onnx.TensorProto.DataType.Name(form.attrs["to"].value)


@version_adapter("Selu", before=6)
def selu_constants_in_full(form: Form) -> None:
    form.attrs = attribute_defaults(canonical_schema("Selu")) | form.attrs


@version_adapter("Tile", before=6)
def tile_along_one_axis(form: Form) -> None:
    """A lowering makes the old form, whose count and axis are tensors of the data's dtype."""
    require(len(form.inputs) == 3, "repeats along one axis only before opset 6")


@version_adapter("Reshape", before=5)
def shape_as_attribute(form: Form) -> None:
    to_attributes(form, 5, "shape")
    require(form.attrs["shape"], "cannot make a scalar before opset 5")


@version_adapter("Pad", before=2)
def paddings(form: Form) -> None:
    form.attrs["paddings"] = form.attrs.pop("pads")
    require(min(form.attrs["paddings"]) >= 0, "cannot crop before opset 2")
