"""StableHLO's ops, as JAX writes them."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tests.stablehlo.cases import case, text
from tests.support import bools, fed, floats, ints

NHWC = ("NHWC", "HWIO", "NHWC")
SPECIAL = fed([[0.0, np.nan, -0.0, np.inf, 2, -np.inf, 2, -1], [3, 1, 1, -0.0, 0, 7, 7, -5]])
POSITIVE_DEFINITE = fed([[[4.0, 1, 0], [1, 3, 1], [0, 1, 2]], [[1, 2, 0], [2, 1, 0], [0, 0, 1]]])


def unary(row, function, low=-3, high=3):
    return case(row, function, floats(2, 3, low=low, high=high))


def binary(row, function):
    return case(row, function, floats(2, 3), floats(2, 3))


def chlo(name, low=-3, high=3):
    body = f"%y = chlo.{name} %x0 : [5xf32] -> [5xf32]\nreturn %y : [5xf32]"
    return text(f"chlo.{name}", body, floats(5, low=low, high=high))


def pool(x, initial=-np.inf, combine=lax.max):
    return lax.reduce_window(x, initial, combine, (1, 3, 2, 1), (1, 2, 2, 1), "SAME")


def convolve(x, w):
    return lax.conv_general_dilated(x, w, (2, 2), "SAME", dimension_numbers=NHWC)


def _complex(x, y):
    z = lax.complex(x, y)
    z = jnp.exp(z) * z / jnp.sqrt(z + 4) + z.sum(0) + (z @ z.T)[:, :1]
    return z.real, z.imag, abs(z), z == z.conj()


def _eigh(x):
    """What holds whatever the signs are."""
    v, e = lax.linalg.eigh(x, lower=False, symmetrize_input=False)
    return e, (v * e[..., None, :]) @ v.mT, v.mT @ v


def _svd(x):
    u, s, vh = lax.linalg.svd(x)
    count = s.shape[-1]
    return s, (u[..., :count] * s[..., None, :]) @ vh[..., :count, :], u.mT @ u, vh @ vh.mT


def _random_bits(key, dtype):
    key, bits = lax.rng_bit_generator(key, (3, 3), dtype)
    return bits, *lax.rng_bit_generator(key, (2,), dtype)


KEY = fed(np.uint32([7, 2**32 - 5, 2**32 - 2, 2**32 - 1]))  # Its counter carries.
WITH_NAN = fed([[[1.0, 2], [2, 0]], [[1, np.nan], [np.nan, 1]]])
SHIFTS = ints(2, 9, low=-99, high=99), ints(2, 9, low=-2, high=34)
DIVISIONS = fed([7, -7, 7, -(2**31), 0]), fed([2, 2, 0, -1, -3])

CASES = [
    unary("abs", lax.abs),
    unary("cbrt", lax.cbrt),
    unary("ceil", lax.ceil),
    unary("cosine", lax.cos),
    unary("exponential", lax.exp),
    unary("exponential_minus_one", lax.expm1),
    unary("floor", lax.floor),
    unary("log", lax.log, 0.1),
    unary("log_plus_one", lax.log1p, -0.9),
    unary("negate", lax.neg),
    unary("round_nearest_afz", lax.round),
    unary("round_nearest_even", jnp.round),
    unary("rsqrt", lax.rsqrt, 0.1),
    unary("sign", lax.sign),
    unary("sine", lax.sin),
    unary("sqrt", lax.sqrt, 0),
    unary("tan", lax.tan, -1, 1),
    unary("tanh", lax.tanh),
    unary("constant", lambda x: x * np.arange(6, dtype=np.float32).reshape(2, 3)),
    unary("optimization_barrier", lambda x: lax.optimization_barrier(x * x)),
    unary("composite", lax.composite(lambda x: x * x, "tests.square")),
    unary("reduce_precision", lambda x: lax.reduce_precision(x**9, 4, 3)),
    case("is_finite", lax.is_finite, SPECIAL),
    text("logistic", "%y = stablehlo.logistic %x0 : [5xf32]\nreturn %y : [5xf32]", floats(5)),
    *(chlo(name, -0.9, 0.9) for name in "acos asin atanh erf_inv tan".split()),
    *(chlo(name) for name in "asinh atan cosh erf erfc sinh square".split()),
    *(chlo(name, 1.1) for name in "acosh digamma lgamma".split()),
    binary("add", lax.add),
    binary("atan2", lax.atan2),
    binary("divide", lax.div),
    binary("maximum", lax.max),
    binary("minimum", lax.min),
    binary("multiply", lax.mul),
    binary("subtract", lax.sub),
    binary("remainder", lax.rem),
    binary("clamp", lambda x, y: lax.clamp(-1.0, x, y)),
    binary("compare", lambda x, y: (x < y, x > y)),
    binary("complex", lambda x, y: abs(lax.complex(x, y))),
    binary("real", lambda x, y: jnp.square(lax.complex(x, y)).real),
    binary("imag", lambda x, y: (lax.complex(x, y) * lax.complex(y, x)).imag),
    binary("complex", _complex).but(opset=13),
    case("power", lax.pow, floats(4, low=0.1), floats(4)),
    case("divide", lax.div, *DIVISIONS).but(opset=13),
    case("remainder", lax.rem, *DIVISIONS).but(opset=13),
    case("select", lax.select, bools(4), floats(4), floats(4)),
    case("convert", lambda x: x.astype(np.float32), ints(4)),
    case("convert", lambda x: (x.astype(np.int32), x.astype(bool)), SPECIAL).but(opset=13),
    case("and", lax.bitwise_and, bools(8), bools(8)),
    case("or", lax.bitwise_or, bools(8), bools(8)),
    case("xor", lax.bitwise_xor, bools(8), bools(8)),
    case("not", lax.bitwise_not, bools(8)),
    case("and", lambda x, y: (x & y, x | y, x ^ y, ~x), ints(8), ints(8)).but(opset=13),
    case("shift_left", lax.shift_left, *SHIFTS),
    case("shift_right_arithmetic", lax.shift_right_arithmetic, *SHIFTS),
    case("shift_right_logical", lax.shift_right_logical, *SHIFTS),
    case("popcnt", lax.population_count, ints(9, low=-99, high=99)),
    case("count_leading_zeros", lax.clz, fed([0, 1, -1, 5, 2**30, 2**16 - 1])),
    case("bitcast_convert", lambda x: lax.bitcast_convert_type(x, np.int32), floats(6)),
    case("fft", lambda x: jnp.fft.irfft(jnp.fft.fft(jnp.fft.rfft(x))), floats(2, 8)),
    unary("broadcast_in_dim", lambda x: jnp.broadcast_to(x[:, None], (4, 2, 5, 3))),
    unary("concatenate", lambda x: jnp.concatenate([x, x * x], 1)),
    unary("iota", lambda x: x * lax.broadcasted_iota(np.float32, (2, 3), 0)),
    unary("pad", lambda x: lax.pad(x, 2.0, [(1, -1, 2), (-1, 2, 0)])),
    unary("reshape", lambda x: x.reshape(3, 2)),
    unary("reverse", lambda x: x[::-1]),
    unary("slice", lambda x: lax.slice(x, (1, 0), (2, 2))),
    unary("transpose", lambda x: x.T),
    case("get_dimension_size", lambda x: x * x.shape[0], floats(2, 3).open(0)),
    case("shape_assertion", lax.add, floats(2, 3).open(), floats(2, 3).open()),
    case("dynamic_broadcast_in_dim", lambda x: jnp.ones_like(x), floats(2, 3).open(0)),
    case("dynamic_iota", lambda x: jnp.arange(x.shape[0]), floats(4).open()),
    case("dynamic_pad", lambda x: lax.pad(x, 1.0, [(x.shape[0], -1, 1)]), floats(4).open()),
    case("dynamic_reshape", lambda x: x.reshape(-1), floats(2, 3).open()),
    case("real_dynamic_slice", lambda x: lax.slice_in_dim(x, 1, None, 2, 1), floats(2, 5).open(0)),
    case("dynamic_slice", lambda x, i: lax.dynamic_slice(x, (i, i), (1, 3)), floats(4, 4), fed(2)),
    case(
        "dynamic_update_slice",
        lambda x, y, i: lax.dynamic_update_slice(x, y, (0, i, 0)),
        *(floats(2, 5, 3), floats(2, 2, 3), fed(4)),
    ),
    case("dot_general", jnp.matmul, floats(2, 3, 4), floats(4, 5)),
    case("convolution", lambda x: convolve(x, np.ones((3, 3, 2, 4), "f")), floats(1, 5, 6, 2)),
    case("dynamic_conv", convolve, floats(1, 5, 6, 2).open(1, 2), floats(3, 3, 2, 4)),
    case("gather", lambda x, i: x[i], floats(5, 3), ints(4)),
    case("dynamic_gather", lambda x, i: x[:, i], floats(2, 5).open(0), ints(4)),
    case("scatter", lambda x, i, y: x.at[i].add(y), floats(5, 3), ints(8), floats(8, 3)),
    unary("reduce", lambda x: x.sum(1)),
    case("reduce", lambda x: (x.argmax(1), x.argmin(1), x.max(1)), SPECIAL).but(opset=13),
    case("reduce", lambda x: lax.reduce(x, 0, lax.bitwise_xor, [0]), ints(5, 2)).but(opset=13),
    case("reduce_window", lambda x: pool(jnp.abs(x)), floats(1, 5, 6, 2)),
    case("reduce_window", lambda x: pool(x[None, ..., None]), SPECIAL).but(opset=13),
    case("dynamic_reduce_window", lambda x: jnp.cumsum(x, 1), floats(2, 5).open()),
    case("select_and_scatter", jax.grad(lambda x: (pool(x) ** 2).sum()), floats(1, 5, 6, 2)),
    case("sort", lambda x: (jnp.sort(x), jnp.argsort(x, descending=True)), SPECIAL),
    case("chlo.top_k", lambda x: lax.top_k(x, 6), SPECIAL),
    case("ApproxTopK", lambda x: lax.approx_min_k(x, 2), floats(2, 9)),
    case("while", lambda x: lax.while_loop(lambda x: x.sum() < 50, jnp.exp, x), floats(3)),
    case("case", lambda i, x: lax.switch(i, [jnp.exp, jnp.abs, jnp.tanh], x), fed(1), floats(3)),
    case("lapack.potrf", jnp.linalg.cholesky, POSITIVE_DEFINITE),
    case("lapack.getrf", lambda x: lax.linalg.lu(x)[:2], floats(2, 4, 3)),
    case("lapack.geqrf", lambda x: jnp.linalg.qr(x, "r"), floats(2, 3, 4)),
    case("lapack.orgqr", lambda x: tuple(jnp.linalg.qr(x, "complete")), floats(2, 4, 3)),
    case("lapack.syevd", _eigh, floats(2, 4, 4)),
    case("lapack.syevd", jnp.linalg.eigvalsh, WITH_NAN).but(opset=13),
    case("lapack.gesdd", _svd, floats(2, 4, 3)),
    case("lapack.gesdd", jnp.linalg.pinv, floats(2, 3, 5).open(0)).but(opset=13),
    case("lapack.gesdd", jnp.linalg.svdvals, floats(5, 3)).but(opset=13),
    case("lapack.gesdd", lambda x: lax.linalg.svd(x, compute_uv=False), floats(5, 3)).but(opset=13),
    case("lapack.gesdd", jnp.linalg.svdvals, WITH_NAN).but(opset=13),
    case("rng_bit_generator", partial(_random_bits, dtype=np.uint32), KEY),
    case("rng_bit_generator", partial(_random_bits, dtype=np.uint8), KEY).but(opset=18),
    case("rng_bit_generator", partial(_random_bits, dtype=np.uint64), fed(np.uint64([7, 9]))).but(
        opset=18
    ),
    case("lapack.trsm", jax.scipy.linalg.solve_triangular, POSITIVE_DEFINITE, floats(2, 3, 2)),
    text(
        "cholesky",
        "%y = stablehlo.cholesky %x0, lower = true : [2x2xf32]\nreturn %y : [2x2xf32]",
        fed([[4.0, 1], [1, 3]]),
    ),
    text(
        "triangular_solve",
        """%y = "stablehlo.triangular_solve"(%x0, %x1) {left_side = false, lower = true,
            unit_diagonal = true, transpose_a = #stablehlo<transpose TRANSPOSE>}
            : ([3x3xf32], [2x3xf32]) -> [2x3xf32]
        return %y : [2x3xf32]""",
        *(floats(3, 3), floats(2, 3)),
    ),
    text(
        "batch_norm_inference",
        """%y = "stablehlo.batch_norm_inference"(%x0, %x1, %x2, %x1, %x2)
            {epsilon = 0.1 : f32, feature_index = 0 : i64}
            : ([2x3xf32], [2xf32], [2xf32], [2xf32], [2xf32]) -> [2x3xf32]
        return %y : [2x3xf32]""",
        *(floats(2, 3), floats(2), floats(2, low=1)),
    ),
    text(
        "batch_norm_training",
        """%y:3 = "stablehlo.batch_norm_training"(%x0, %x1, %x1)
            {epsilon = 0.1 : f32, feature_index = 1 : i64}
            : ([4x3xf32], [3xf32], [3xf32]) -> ([4x3xf32], [3xf32], [3xf32])
        return %y#0, %y#1, %y#2 : [4x3xf32], [3xf32], [3xf32]""",
        *(floats(4, 3), floats(3)),
    ),
    text(
        "batch_norm_grad",
        """%y:3 = "stablehlo.batch_norm_grad"(%x0, %x1, %x1, %x2, %x3)
            {epsilon = 0.1 : f32, feature_index = 1 : i64}
            : ([4x3xf32], [3xf32], [3xf32], [3xf32], [4x3xf32]) -> ([4x3xf32], [3xf32], [3xf32])
        return %y#0, %y#1, %y#2 : [4x3xf32], [3xf32], [3xf32]""",
        *(floats(4, 3), floats(3), floats(3, low=1), floats(4, 3)),
    ),
    text(
        "map",
        """%y = "stablehlo.map"(%x0) ({^bb0(%a: [f32]):
            %b = stablehlo.multiply %a, %a : [f32]
            stablehlo.return %b : [f32]}) {dimensions = array<i64: 0>} : ([3xf32]) -> [3xf32]
        return %y : [3xf32]""",
        floats(3),
    ),
    text(
        "if",
        """%y = "stablehlo.if"(%x0) ({stablehlo.return %x1 : [3xf32]}, {
            %b = stablehlo.negate %x1 : [3xf32]
            stablehlo.return %b : [3xf32]}) : ([i1]) -> [3xf32]
        return %y : [3xf32]""",
        *(fed(False), floats(3)),
    ),
    *(
        text(
            row,
            """%t = stablehlo.tuple %x0, %x1 : tuple<[3xf32], [3xf32]>
            %a = stablehlo.get_tuple_element %t[1] : (tuple<[3xf32], [3xf32]>) -> [3xf32]
            %y = stablehlo.subtract %a, %x0 : [3xf32]
            return %y : [3xf32]""",
            *(floats(3), floats(3)),
        )
        for row in ("tuple", "get_tuple_element")
    ),
]
