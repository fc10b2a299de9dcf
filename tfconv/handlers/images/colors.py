"""Color spaces, and the adjustments of hue, saturation and contrast."""

from __future__ import annotations

from tfconv.handlers.registry import handler
from tfconv.ir import Builder, DType, Value
from tfconv.ir.idioms import cast, split


@handler("RGBToHSV")
def rgb_to_hsv(b: Builder, rgb: Value) -> Value:
    hue, chroma, value = _hue_chroma_value(b, rgb)
    return b.Concat(hue, _saturation(b, chroma, value), value, axis=-1)


@handler("HSVToRGB")
def hsv_to_rgb(b: Builder, hsv: Value) -> Value:
    hue, saturation, value = split(b, hsv, 3, -1)
    return _rgb(b, hue, b.Mul(saturation, value), value)


@handler("AdjustHue")
def adjust_hue(b: Builder, rgb: Value, delta: Value) -> Value:
    hue, chroma, value = _hue_chroma_value(b, cast(b, rgb, DType.FLOAT32))
    turned = b.Add(hue, delta)
    return cast(b, _rgb(b, b.Sub(turned, b.Floor(turned)), chroma, value), rgb.dtype)


@handler("AdjustSaturation")
def adjust_saturation(b: Builder, rgb: Value, factor: Value) -> Value:
    hue, chroma, value = _hue_chroma_value(b, cast(b, rgb, DType.FLOAT32))
    saturation = b.Clip(b.Mul(_saturation(b, chroma, value), factor), 0, 1)
    return cast(b, _rgb(b, hue, b.Mul(saturation, value), value), rgb.dtype)


@handler("AdjustContrastv2")
def adjust_contrast(b: Builder, images: Value, factor: Value) -> Value:
    x = cast(b, images, DType.FLOAT32)
    mean = b.ReduceMean(x, [-3, -2])
    return cast(b, b.Add(b.Mul(b.Sub(x, mean), factor), mean), images.dtype)


def _hue_chroma_value(b: Builder, rgb: Value) -> tuple[Value, Value, Value]:
    """The hue in [0, 1), the range of the channels, and the largest of them."""
    red, green, blue = split(b, rgb, 3, -1)
    value = b.Max(red, green, blue)
    chroma = b.Sub(value, b.Min(red, green, blue))
    divisor = b.Where(b.Greater(chroma, 0), chroma, 1)

    def sixths(start: int, rising: Value, falling: Value) -> Value:
        return b.Add(b.Div(b.Sub(rising, falling), divisor), start)

    unless_red = b.Where(b.Less(green, value), sixths(4, red, green), sixths(2, blue, red))
    hue = b.Div(b.Where(b.Less(red, value), unless_red, sixths(0, green, blue)), 6)
    return b.Sub(hue, b.Floor(hue)), chroma, value


def _saturation(b: Builder, chroma: Value, value: Value) -> Value:
    return b.Where(b.Greater(value, 0), b.Div(chroma, value), 0)


def _rgb(b: Builder, hue: Value, chroma: Value, value: Value) -> Value:
    # Red dims as the hue nears cyan; green and blue dim as it leaves their own.
    distance = b.Abs(b.Sub(b.Mul(hue, 6), [3, 2, 4]))
    dimming = b.Clip(b.Add(b.Mul(distance, [-1, 1, 1]), [2, -1, -1]), 0, 1)
    return b.Sub(value, b.Mul(chroma, dimming))
