"""The geometry that convolutions, pools and patches share: data formats, strides and padding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tfconv.errors import Unsupported
from tfconv.ir import Builder, Dim, Shape, Value
from tfconv.ir.dims import ceil_div
from tfconv.ir.idioms import GIVE_SHAPES, dims, shape_of, vector

_T = TypeVar("_T")

NO_WIDE_GAPS = "in 3-D with SAME padding, a stride at most one longer than the window"


class Layout:
    """Where a data format keeps its channels. ONNX always has them first, after the batch."""

    def __init__(self, data_format: str, rank: int) -> None:
        if "VECT" in data_format:
            raise Unsupported(f"has the data format {data_format}, which has no ONNX form")
        is_first = data_format.startswith("NC") or data_format == "CHANNELS_FIRST"
        self.rank = rank
        self.channel_axis = 1 if is_first else rank - 1
        self.spatial_axes = [axis for axis in range(1, rank) if axis != self.channel_axis]
        self._order = [0, self.channel_axis, *self.spatial_axes]

    def to_onnx(self, b: Builder, x: Value) -> Value:
        return b.Transpose(x, perm=self._order)

    def from_onnx(self, b: Builder, y: Value) -> Value:
        return b.Transpose(y, perm=[self._order.index(axis) for axis in range(self.rank)])

    def spatial(self, per_axis: Sequence[_T]) -> list[_T]:
        return [per_axis[axis] for axis in self.spatial_axes]

    def steps(self, per_axis: Sequence[int], what: str) -> list[int]:
        """The spatial part of a list of sizes, strides or dilations. An empty list is all ones."""
        per_axis = per_axis or [1] * self.rank
        if len(per_axis) != self.rank or min(per_axis) < 1:
            raise Unsupported(f"needs {self.rank} positive {what}, and has {list(per_axis)}")
        if per_axis[0] != 1 or per_axis[self.channel_axis] != 1:
            raise Unsupported(f"has {what} other than 1 along the batch or the channels")
        return self.spatial(per_axis)

    def window(
        self,
        kernel: Sequence[Dim],
        strides: Sequence[int],
        padding: str,
        dilations: Sequence[int] = (),
        explicit_paddings: Sequence[int] = (),
    ) -> Window:
        """From a spatial `kernel`, and TensorFlow's attributes, which cover every axis."""
        widths = explicit_paddings if padding == "EXPLICIT" else [0] * (2 * self.rank)
        return Window(
            kernel,
            self.steps(strides, "strides"),
            self.steps(dilations, "dilations"),
            None if padding == "SAME" else self.spatial(widths[::2]) + self.spatial(widths[1::2]),
        )


@dataclass(frozen=True)
class Window:
    """A sliding window. Pads are in ONNX's order: before each axis, then after each."""

    kernel: Sequence[Dim]
    strides: list[int]
    dilations: list[int]
    fixed_pads: list[int] | None
    """None is SAME padding: as much as gives `ceil(size / stride)` places, the odd one after."""

    @property
    def reaches(self) -> list[int]:
        """The dilated kernel's extent along each axis."""
        sizes = [size for size in self.kernel if isinstance(size, int)]
        if len(sizes) < len(self.kernel):
            raise Unsupported("needs its filter's size to be known", remedy=GIVE_SHAPES)
        return [(size - 1) * step + 1 for size, step in zip(sizes, self.dilations, strict=True)]

    def constant_pads(self, sizes: Shape) -> list[int] | None:
        """The pads for these spatial sizes, unless they have to be worked out at run time."""
        if self.fixed_pads is not None:
            return self.fixed_pads
        totals: list[Any] = []
        for size, reach, stride in zip(sizes, self.reaches, self.strides, strict=True):
            total = (ceil_div(size, stride) - 1) * stride + reach - size
            least = total if isinstance(total, int) else reach - stride
            if len(sizes) == 3 and least < -1:  # XLA starts at the edge, and the CPU centers them.
                raise Unsupported(
                    "has SAME windows with gaps, on which TensorFlow's kernels differ"
                )
            totals.append(0 if reach == 1 else max(total, 0) if isinstance(total, int) else None)
        if None in totals:
            return None
        return [total // 2 for total in totals] + [total - total // 2 for total in totals]

    def attributes(self, x: Value) -> dict[str, Any] | None:
        """ONNX's attributes for sliding over `x`, unless it has to be `padded` first."""
        is_open = not all(isinstance(size, int) for size in self.kernel)
        if is_open and self.fixed_pads is None and max(self.strides + self.dilations) == 1:
            return {**self.unpadded_attributes(), "auto_pad": "SAME_UPPER"}
        pads = self.constant_pads(shape_of(x)[2:])
        if pads is not None:
            return {**self.unpadded_attributes(), "pads": pads if any(pads) else None}
        # onnxruntime's auto_pad takes no dilation, and goes negative where windows leave gaps.
        if max(self.dilations) > 1 or any(map(int.__lt__, self.reaches, self.strides)):
            return None
        return {**self.unpadded_attributes(), "auto_pad": "SAME_UPPER"}

    def prepared(self, b: Builder, x: Value) -> tuple[Value, dict[str, Any]]:
        """The input and the attributes of a Conv, which pads `x` itself where it can."""
        attributes = self.attributes(x)
        return (x, attributes) if attributes else (self.padded(b, x), self.unpadded_attributes())

    def unpadded_attributes(self) -> dict[str, Any]:
        is_static = all(isinstance(size, int) for size in self.kernel)
        return {
            "kernel_shape": list(self.kernel) if is_static else None,
            "strides": self.strides,
            "dilations": self.dilations if max(self.dilations) > 1 else None,
        }

    def padded(self, b: Builder, x: Value, fill: float | None = None, first_axis: int = 2) -> Value:
        """`x` with this window's padding along the spatial axes, which start at `first_axis`."""
        count = len(self.kernel)
        stop = first_axis + count
        pads = self.constant_pads(shape_of(x)[first_axis:stop])
        before: Any
        after: Any
        if pads is None:
            sizes = dims(b, x, first_axis, stop)
            overhang = b.Mod(b.Add(sizes, [stride - 1 for stride in self.strides]), self.strides)
            total = b.Max(b.Sub([reach - 1 for reach in self.reaches], overhang), 0)
            before = b.Div(total, 2)
            after = b.Sub(total, before)
        else:
            before, after = pads[:count], pads[count:]
        leading, trailing = [0] * first_axis, [0] * (len(shape_of(x)) - stop)
        return b.Pad(x, vector(b, leading, before, trailing, leading, after, trailing), fill)
