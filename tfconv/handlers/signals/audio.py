"""What audio models start with: a spectrogram and a cepstrum."""

from __future__ import annotations

import numpy as np

from tfconv.errors import Unsupported
from tfconv.handlers.common.complex_algebra import squared_magnitude
from tfconv.handlers.common.positions import as_column, length
from tfconv.handlers.registry import handler
from tfconv.handlers.signals.dft import DFTS, Dft
from tfconv.ir import Array, Builder, DType, Value
from tfconv.ir.idioms import cast, dim, iota, reshape

_QUIETEST_BAND = 1e-12


@handler("AudioSpectrogram", strategies=DFTS)
def audio_spectrogram(
    b: Builder,
    audio: Value,
    *,
    window_size: int,
    stride: int,
    magnitude_squared: bool,
    strategy: Dft,
) -> Value:
    """[samples, channels] to [channels, frames, bins], through a periodic Hann window."""
    if window_size < 2 or stride < 1:
        raise Unsupported("needs a window of 2 samples or more, and a positive stride")
    count = b.Div(b.Max(b.Add(length(b, audio), stride - window_size), 0), stride)
    samples = b.Add(as_column(b, b.Mul(iota(b, count), stride)), np.arange(window_size))
    frames = b.Gather(b.Transpose(audio, perm=[1, 0]), samples, axis=1)
    windowed = b.Mul(frames, np.hanning(window_size + 1)[:-1])
    points = 1 << (window_size - 1).bit_length()
    power = squared_magnitude(b, strategy(b, windowed, b.const(points), b.const(points // 2 + 1)))
    return power if magnitude_squared else b.Sqrt(power)


@handler("Mfcc")
def mfcc(
    b: Builder,
    power: Value,
    sample_rate: Value,
    *,
    lower_frequency_limit: float,
    upper_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Value:
    limits = lower_frequency_limit, upper_frequency_limit
    filters = _mel_filters(b, dim(b, power, 2), sample_rate, *limits, filterbank_channel_count)
    bands = b.MatMul(b.Sqrt(power), cast(b, filters, power.dtype))
    cosines = _cosine_basis(filterbank_channel_count, dct_coefficient_count)
    return b.MatMul(b.Log(b.Max(bands, _QUIETEST_BAND)), cosines)


def _mel_filters(
    b: Builder, bins: Value, sample_rate: Value, lowest: float, highest: float, count: int
) -> Value:
    """[bins, count] triangles, evenly spaced in mels. The sample rate may come at run time."""
    rate = cast(b, reshape(b, sample_rate, []), DType.FLOAT64)
    hertz_per_bin = b.Div(b.Mul(rate, 0.5), cast(b, b.Sub(bins, 1), DType.FLOAT64))
    number = as_column(b, cast(b, iota(b, bins), DType.FLOAT64))
    first = b.Floor(b.Add(b.Div(lowest, hertz_per_bin), 1.5))
    is_unused = b.Or(b.Less(number, first), b.Greater(number, b.Div(highest, hertz_per_bin)))

    # The mel scale is log(1 + hertz / 700), times a factor that cancels here.
    low, high = np.log1p(lowest / 700), np.log1p(highest / 700)
    edges, spacing = np.linspace(low, high, count + 2, retstep=True)
    mels = b.Log(b.Add(b.Mul(number, b.Div(hertz_per_bin, 700)), 1))
    distance = b.Abs(b.Sub(b.Div(mels, spacing), edges[1:-1] / spacing))
    return b.Mul(b.Max(b.Sub(1, distance), 0), cast(b, b.Not(is_unused), DType.FLOAT64))


def _cosine_basis(inputs: int, outputs: int) -> Array:
    angles = np.pi / inputs * np.outer(np.arange(inputs) + 0.5, np.arange(outputs))
    return np.sqrt(2 / inputs) * np.cos(angles)
