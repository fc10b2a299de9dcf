import numpy as np
import tensorflow as tf

from tests.support import fed, floats, graph, op, raw


def parts(z):
    return [tf.math.real(z), tf.math.imag(z)] if z.dtype.is_complex else z


def on_complex(row, function, *operands):
    """A case of `function` on complex tensors. An operand is a shape, or its two parts."""

    def body(*pairs):
        return parts(function(*(tf.complex(*pair) for pair in pairs)))

    pairs = [(floats(*x), floats(*x)) if isinstance(x[0], int) else x for x in operands]
    return graph(row, body, *pairs)


Z = (2, 5)
ON_THE_AXES = fed([0.0, -2, 3, 0, 0]), fed([0.0, 0, 0, 1, -1])
HUGE_AND_TINY = fed([1e30, 1e-30]), fed([1e30, -2e-30])

CASES = [
    on_complex("Complex", tf.identity, Z),
    on_complex("Complex", tf.identity, (floats(3, 1).open(0), floats(4))).but(opset=8),
    on_complex("Real", tf.math.real, Z),
    on_complex("Imag", tf.math.imag, Z),
    on_complex("Conj", tf.math.conj, Z),
    on_complex("ComplexAbs", tf.abs, Z),
    on_complex("Angle", tf.math.angle, Z),
    on_complex("Angle", tf.math.angle, ON_THE_AXES),
    on_complex("ConjugateTranspose", lambda z: tf.transpose(z, conjugate=True), Z),
    op("ConjugateTranspose", floats(2, 3), [1, 0]),
    on_complex("Mul", lambda x, y: x * y * (1 - 2j) + x, Z, (5,)),
    on_complex("Square", tf.square, Z),
    on_complex("OnesLike", lambda z: z + raw.OnesLike(x=z), Z).but(opset=9),
    on_complex("Cast", lambda z: tf.cast(z, tf.complex128), Z).but(opset=7),
    on_complex("Cast", lambda z: raw.Cast(x=z, DstT=tf.int32), Z),
    graph("Cast", lambda x: parts(tf.cast(x, tf.complex64) * 1j), floats(3)),
    *(
        on_complex(row, function, *operands).but(opset=9)
        for row, function, *operands in [
            ("RealDiv", tf.realdiv, Z, Z),
            ("RealDiv", tf.realdiv, HUGE_AND_TINY, HUGE_AND_TINY[::-1]),
            ("DivNoNan", tf.math.divide_no_nan, Z, ON_THE_AXES),
            ("Reciprocal", tf.math.reciprocal, Z),
            ("Sign", tf.sign, ON_THE_AXES),
            ("Exp", tf.exp, Z),
            ("Log", tf.math.log, Z),
            ("Pow", tf.pow, Z, Z),
            ("Pow", lambda z: z**0.3, ON_THE_AXES),
            ("Sqrt", tf.sqrt, Z),
            ("Sqrt", tf.sqrt, ON_THE_AXES),
            ("Equal", lambda z: tf.equal(z, tf.math.conj(z)), ON_THE_AXES),
            ("NotEqual", lambda z: tf.not_equal(z, np.complex64(1j)), ON_THE_AXES),
        ]
    ),
    *(
        on_complex(name, getattr(tf, name.lower()), (2, 20)).but(opset=9)
        for name in "Sin Cos Tan Sinh Cosh Tanh Asin Acos Atan Asinh Acosh Atanh".split()
    ),
]
