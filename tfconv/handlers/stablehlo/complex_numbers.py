"""Complex numbers and Fourier transforms."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.handlers.common.complex_algebra import from_real
from tfconv.handlers.common.operands import Complex
from tfconv.handlers.elementwise import complex_numbers
from tfconv.handlers.registry import complex_handler, handler
from tfconv.handlers.signals import fourier
from tfconv.handlers.signals.dft import DFTS, Dft
from tfconv.handlers.stablehlo.elementwise import convert
from tfconv.ir import Builder, Node, Value

handler("stablehlo.complex")(complex_numbers.make_complex)
complex_handler("stablehlo.abs")(complex_numbers.magnitude)
complex_handler("stablehlo.divide")(complex_numbers.divide)
complex_handler("stablehlo.exponential")(complex_numbers.exp)
complex_handler("stablehlo.log")(complex_numbers.log)
complex_handler("stablehlo.multiply")(complex_numbers.multiply)
complex_handler("stablehlo.power")(complex_numbers.power)
complex_handler("stablehlo.sign")(complex_numbers.sign)
complex_handler("stablehlo.sqrt")(complex_numbers.sqrt)


@handler("stablehlo.real")
def real(b: Builder, z: Value | Complex) -> Value:
    return z.real if isinstance(z, Complex) else z


@handler("stablehlo.imag")
def imag(b: Builder, z: Value | Complex) -> Value:
    return (z if isinstance(z, Complex) else from_real(b, z)).imag


@complex_handler("stablehlo.convert")
def convert_complex(b: Builder, x: Value | Complex, *, node: Node) -> Value | Complex:
    if node.output.dtype.is_complex:
        return complex_numbers.cast_complex(b, x, DstT=node.output.dtype)
    return convert(b, real(b, x), node=node)


@complex_handler("stablehlo.compare")
def compare_complex(b: Builder, x: Complex, y: Complex, *, comparison_direction: str) -> Value:
    """The order is that of the real parts, then of the imaginary ones."""
    same_real = b.Equal(x.real, y.real)
    equal = b.And(same_real, b.Equal(x.imag, y.imag))
    if comparison_direction in ("EQ", "NE"):
        return equal if comparison_direction == "EQ" else b.Not(equal)
    x, y = (x, y) if comparison_direction.startswith("L") else (y, x)
    less = b.Or(b.Less(x.real, y.real), b.And(same_real, b.Less(x.imag, y.imag)))
    return b.Or(less, equal) if comparison_direction.endswith("E") else less


@handler("stablehlo.fft", strategies=DFTS)
def fft(
    b: Builder, x: Value | Complex, *, fft_type: str, fft_length: Sequence[int], strategy: Dft
) -> Value | Complex:
    lengths = b.const(list(fft_length))
    if isinstance(x, Value):
        return fourier.rfft(b, x, lengths, strategy=strategy)
    if fft_type == "IRFFT":
        return fourier.irfft(b, x, lengths, strategy=strategy)
    return fourier.complex_fft(b, strategy, x, len(fft_length), is_inverse=fft_type == "IFFT")
