"""Version adapters for the changes made in opset 12 and later."""

from __future__ import annotations

from tfconv.ir import DType, Symbol, Value
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.ops.operands import listed
from tfconv.legalizer.registry import version_adapter
from tfconv.legalizer.versions.editing import SOFTMAXES, constant, require, to_attributes
from tfconv.target.form import Form


@version_adapter(*(op for op in ops_with(Trait.REDUCES) if op != "ReduceSum"), before=18)
def reduced_axes_as_attribute(form: Form, opset: int = 18) -> None:
    to_attributes(form, opset, "axes")
    is_idle = form.attrs.pop("noop_with_empty_axes", 0) and not form.attrs.get("axes")
    require(not is_idle, f"has no noop_with_empty_axes before opset {opset}")
    if form.attrs.get("axes") == []:
        del form.attrs["axes"]


@version_adapter("ReduceSum", before=13)
def summed_axes_as_attribute(form: Form) -> None:
    reduced_axes_as_attribute(form, 13)


@version_adapter("Split", before=18)
def split_counts_its_outputs(form: Form) -> None:
    form.attrs.pop("num_outputs", None)


@version_adapter("ScatterElements", "ScatterND", before=18)
def no_scattered_extremes(form: Form) -> None:
    reduction = form.attrs.get("reduction")
    require(reduction not in ("max", "min"), f"has no reduction {reduction} before opset 18")


@version_adapter("RoiAlign", before=16)
def roi_align_without_half_pixels(form: Form) -> None:
    mode = form.attrs.pop("coordinate_transformation_mode", "half_pixel")
    require(mode == "output_half_pixel", "has no half-pixel coordinates before opset 16")


@version_adapter("Reshape", before=14)
def zero_copies_a_dim(form: Form) -> None:
    if form.attrs.pop("allowzero", 0):
        require(_copying_is_harmless(*form.inputs), "cannot make a dim of size 0 before opset 14")


def _copying_is_harmless(x: Value, shape: Value) -> bool:
    """Whether `x` has a size of 0 wherever `shape` may have one."""
    sizes = listed(shape)
    for axis, size in enumerate([None] if sizes is None else sizes):
        own = x.shape[axis] if x.shape is not None and axis < len(x.shape) else None
        if isinstance(size, Symbol) and isinstance(own, Symbol):
            if own // size * size != own:
                return False
        elif size is None or isinstance(size, Symbol) or (size == 0 and own != 0):
            return False
    return True


@version_adapter("Squeeze", "Unsqueeze", before=13)
def axes_as_attribute(form: Form) -> None:
    to_attributes(form, 13, "axes")


@version_adapter("Split", before=13)
def sizes_as_attribute(form: Form) -> None:
    to_attributes(form, 13, "split")


@version_adapter(*SOFTMAXES, before=13)
def last_axis_only(form: Form) -> None:
    """The old ops flatten all axes from `axis` on, so they agree only on the last axis."""
    last = (form.inputs[0].rank or 0) - 1
    require(form.attrs["axis"] in (-1, last), "works on the last axis only before opset 13")


@version_adapter("DequantizeLinear", "QuantizeLinear", before=13)
def one_scale_for_all(form: Form) -> None:
    require(form.inputs[1].shape in ((), (1,)), "takes only one scale before opset 13")
    form.attrs.pop("axis", None)


@version_adapter("Resize", before=13)
def resize_has_no_absent_inputs(form: Form) -> None:
    nothing = constant(DType.FLOAT32, (0,))
    form.inputs[1:3] = [form.input(1) or nothing, form.input(2) or nothing]


@version_adapter("Dropout", before=12)
def dropout_does_nothing(form: Form) -> None:
    require(len(form.inputs) + len(form.outputs) == 2, "cannot train before opset 12")


@version_adapter("Cast", since=19)
def float8_overflows_to_nan(form: Form) -> None:
    if form.attrs["to"] is DType.FLOAT8E4M3FN:
        form.attrs["saturate"] = 0


@version_adapter("DFT", since=20)
def dft_axis_as_input(form: Form) -> None:
    axis = constant(DType.INT64, (), form.attrs.pop("axis", 1))
    form.inputs = [form.inputs[0], form.input(1), axis]


@version_adapter("GridSample", since=20)
def grid_sample_modes(form: Form) -> None:
    form.attrs["mode"] = form.attrs.get("mode", "bilinear").removeprefix("bi")
