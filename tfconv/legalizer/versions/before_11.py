"""Version adapters for the changes made in opsets 8 to 11."""

from __future__ import annotations

import math

import numpy as np

from tfconv.ir import Dim, DType, Value
from tfconv.ir.ops import Trait, ops_with
from tfconv.legalizer.registry import version_adapter
from tfconv.legalizer.versions.editing import (
    OLD_VARIADIC,
    SOFTMAXES,
    constant,
    elements_of,
    require,
    to_attributes,
)
from tfconv.target.form import Form


@version_adapter(*ops_with(Trait.REDUCES), *SOFTMAXES, before=11)
@version_adapter("ArgMax", "ArgMin", "Concat", "Flatten", "Gather", "ScatterElements", before=11)
@version_adapter("Split", "Squeeze", "Unsqueeze", before=11)
def no_negative_axes(form: Form) -> None:
    """The builder normalizes axes, so one is negative only if the rank is unknown."""
    rank = form.inputs[0].rank
    if form.op == "Flatten" and rank is not None and form.attrs.get("axis", 1) < 0:
        form.attrs["axis"] += rank
    lowest = min([form.attrs.get("axis", 0), *form.attrs.get("axes", ())])
    require(lowest >= 0, "cannot count axes from the end before opset 11")


@version_adapter("Gather", "OneHot", "ScatterElements", before=11)
def no_negative_indices(form: Form) -> None:
    """Only constants are checked: TensorFlow has no negative indices to pass on at run time."""
    indices = form.inputs[form.op != "OneHot"].array
    is_negative = indices is not None and (indices < 0).any()
    require(not is_negative, "cannot count indices from the end before opset 11")


@version_adapter("ScatterElements", before=11)
def scatter(form: Form) -> None:
    form.op = "Scatter"


@version_adapter("Clip", before=11)
def bounds_as_attributes(form: Form) -> None:
    for index, name, default in ((1, "min", -math.inf), (2, "max", math.inf)):
        form.attrs[name] = float((elements_of(form, index, name, 11) or [default])[0])
    del form.inputs[1:]


@version_adapter("Pad", before=11)
def pads_as_attributes(form: Form) -> None:
    require(form.inputs[0].dtype.is_float, "takes only floats before opset 11")
    to_attributes(form, 11, "pads", "value")
    if fill := form.attrs.pop("value", [0])[0]:
        with np.errstate(over="ignore"):
            is_exact = math.isnan(fill) or float(np.float32(fill)) == fill
        require(is_exact, "takes only a float32 value before opset 11")
        form.attrs["value"] = fill


@version_adapter("Gemm", before=11)
def gemm_always_adds(form: Form) -> None:
    if len(form.inputs) == 2 and form.inputs[0].dtype.is_float:
        form.inputs.append(constant(form.inputs[0].dtype, (1,), 0))


@version_adapter("If", before=11)
def branches_of_one_shape(form: Form) -> None:
    """onnxruntime assumes that a size it knows from one branch holds for both."""
    then, otherwise = form.attrs["then_branch"], form.attrs["else_branch"]
    known = {dim for x in (*then.captures(), *otherwise.captures()) for dim in x.shape or ()}

    def outline(y: Value) -> list[Dim | None] | None:
        sizes = (dim if isinstance(dim, int) or dim in known else None for dim in y.shape or ())
        return None if y.shape is None else list(sizes)

    agree = list(map(outline, then.outputs)) == list(map(outline, otherwise.outputs))
    require(agree, "takes no branches whose shapes may differ before opset 11")


@version_adapter("Loop", before=11)
def loop_carries_something(form: Form) -> None:
    require(len(form.inputs) > 2, "must carry a value before opset 11")


@version_adapter("Resize", before=11)
def resize_by_whole_factors(form: Form) -> None:
    """The old ops leave coordinates unspecified. All runtimes agree on repeating each pixel."""
    x, y, attrs = form.inputs[0], form.outputs[0], form.attrs
    is_plain = attrs.get("mode", "nearest") == "nearest" and attrs.get("nearest_mode") == "floor"
    is_plain &= attrs.get("coordinate_transformation_mode") == "asymmetric" and "axes" not in attrs
    scales = elements_of(form, 2, "scales", 11)
    if not scales and x.shape is not None and y.shape is not None:
        pairs = list(zip(x.shape, y.shape, strict=True))
        scales = [new // old if old != 0 and new // old * old == new else 0.5 for old, new in pairs]
    is_whole = scales and all(isinstance(n, int | float) and n >= 1 and n % 1 == 0 for n in scales)
    require(is_plain and is_whole, "can only repeat pixels before opset 11")
    assert scales
    form.inputs = [x, constant(DType.FLOAT32, (len(scales),), *scales)]
    form.attrs = {"mode": "nearest"}


@version_adapter("Resize", before=10)
def upsample(form: Form) -> None:
    form.op = "Upsample"


@version_adapter("Resize", before=9)
def scales_as_attribute(form: Form) -> None:
    to_attributes(form, 9, "scales")


@version_adapter("Slice", before=11)
def no_negative_slice_axes(form: Form) -> None:
    axes = form.input(3)
    is_negative = axes is not None and axes.array is not None and (axes.array < 0).any()
    require(not is_negative, "cannot count axes from the end before opset 11")


@version_adapter("Slice", before=10)
def slice_bounds_as_attributes(form: Form) -> None:
    to_attributes(form, 10, "starts", "ends", "axes", "steps")
    require(set(form.attrs.pop("steps", ())) <= {1}, "has no steps before opset 10")


@version_adapter("TopK", before=11)
def always_sorted(form: Form) -> None:
    form.attrs.pop("sorted", None)


@version_adapter("TopK", before=10)
def k_as_attribute(form: Form) -> None:
    to_attributes(form, 10, "k")
    form.attrs["k"] = form.attrs["k"][0]


@version_adapter("AveragePool", "MaxPool", before=10)
def no_dilations(form: Form) -> None:
    if set(form.attrs.get("dilations", ())) <= {1}:
        form.attrs.pop("dilations", None)


@version_adapter(*OLD_VARIADIC, before=8)
def no_broadcasting(form: Form) -> None:
    shapes = {x.shape for x in form.inputs}
    require(len(shapes) == 1 and None not in shapes, "does not broadcast before opset 8")
