"""Common JAX functions, each of a float tensor [batch, 6, 4] and of indices [batch, 3]."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn, random
from jax.scipy import special

W = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)


def _of_floats(function):
    return lambda x, i: function(x)


def _gram(x):
    return x.mT @ x + jnp.eye(4)


def _key(i):
    return random.fold_in(random.key(0), i[0, 0])


def _fill_rows(x):
    return lax.fori_loop(0, 6, lambda t, y: y.at[:, t].set(y[:, t - 1] + x[:, t]), x)


def _scan(x, **options):
    return lax.scan(lambda h, x: (jnp.tanh(h @ W + x), h * x), x[:, 0], x.swapaxes(0, 1), **options)


def _in_bfloat16(x):
    y = x.astype(jnp.bfloat16) * jnp.array([1, 2, 0.5, -4], jnp.bfloat16)
    return jnp.maximum(y, -1).astype(np.float32)


ACTIVATIONS = """celu elu gelu glu hard_sigmoid hard_silu hard_tanh leaky_relu log_sigmoid
    log_softmax mish relu relu6 selu sigmoid silu soft_sign softmax softplus sparse_plus squareplus
    standardize""".split()
ON_ONE_ARRAY = """arcsinh arctan argmax argsort cbrt cosh count_nonzero cumprod diff exp2 flip i0
    mean median nan_to_num nanmax ptp ravel rint signbit sinc sinh std tril trunc var""".split()

FUNCTIONS = {
    **{name: _of_floats(getattr(nn, name)) for name in ACTIVATIONS},
    **{name: _of_floats(getattr(jnp, name)) for name in ON_ONE_ARRAY},
    **{
        f"resize_{method}": lambda x, i, m=method: jax.image.resize(x, (x.shape[0], 9, 3), m)
        for method in ("nearest", "linear", "cubic", "lanczos3")
    },
    "exact_gelu": lambda x, i: nn.gelu(x, approximate=False),
    "masked_softmax": lambda x, i: nn.softmax(x, 1, where=x > 0),
    "logsumexp": lambda x, i: nn.logsumexp(x, (1, 2)),
    "one_hot": lambda x, i: nn.one_hot(i, 5),
    "attention": lambda x, i: nn.dot_product_attention(*[x[:, :, None]] * 3, is_causal=True),
    "special": lambda x, i: (special.erf(x), special.erfc(x), special.erfinv(x / 4)),
    "gamma": lambda x, i: (special.gammaln(abs(x) + 2.5), special.digamma(abs(x) + 2)),
    "integers": lambda x, i: (i // 3, i % -4, i**3, i >> 1, abs(i), jnp.sign(i), i.max(), i @ i.T),
    "powers": lambda x, i: (x**-2, abs(x) ** x, jnp.hypot(x, 2), jnp.logaddexp(x, 1), x // 0.7),
    "logic": lambda x, i: (
        (x > 0).any(1),
        (x > -2).all(2),
        jnp.isclose(x, 1, atol=1),
        (i > 0).argmax(1),
    ),
    "cumulative": lambda x, i: (lax.cummax(x, 1), lax.cumlogsumexp(x, 2), jnp.cumsum(i, 0)),
    "reverse_cumulative": lambda x, i: (lax.cummin(x, 0, True), lax.cumsum(x, 1, True)),
    "associative_scan": lambda x, i: lax.associative_scan(jnp.add, x, axis=1),
    "pads": lambda x, i: [
        jnp.pad(x, [(0, 0), (2, 1), (0, 3)], m) for m in ("edge", "wrap", "symmetric")
    ],
    "rearrange": lambda x, i: (jnp.roll(x, 2, 1), jnp.tile(x, (2, 1, 2)), jnp.repeat(x, 2, 1)),
    "batch_slices": lambda x, i: (x[-1], x[::-1], x[1:], x[::2], jnp.roll(x, 1, 0), x[..., ::-2]),
    "stack": lambda x, i: (jnp.stack([x, -x], 2), jnp.concatenate([x, x]), *jnp.split(x, 2, 1)),
    "diagonals": lambda x, i: (
        jnp.diagonal(x, 1, 1, 2),
        jnp.trace(x, 0, 1, 2),
        jnp.eye(x.shape[0]),
    ),
    "take": lambda x, i: (jnp.take(x, i, 1), jnp.take(x, i, 2, mode="wrap"), x[i], x[:, i, i]),
    "take_along_axis": lambda x, i: jnp.take_along_axis(x, i[:, :, None], 1),
    "vmapped_index": lambda x, i: jax.vmap(lambda x, i: x[i])(x, i),
    "vmapped_slice": lambda x, i: jax.vmap(lambda x, i: lax.dynamic_slice_in_dim(x, i[0], 2))(x, i),
    "vmapped_update": lambda x, i: jax.vmap(
        lambda x, i: lax.dynamic_update_slice_in_dim(x, -x[:2], i[0], 0)
    )(x, i),
    "updates": lambda x, i: (x.at[:, 1:3].set(7), x.at[:, i[0]].mul(2), x.at[0, i, 1].min(0)),
    "other_updates": lambda x, i: (x.at[:, i[0]].subtract(1), x.at[0, i[0]].apply(jnp.sin)),
    "bincount": lambda x, i: jnp.bincount(i.ravel(), length=5),
    "searchsorted": lambda x, i: jnp.searchsorted(jnp.array([-1.0, 0, 0.5, 2]), x),
    "interp": lambda x, i: jnp.interp(x, jnp.arange(4.0), W[0]),
    "nonzero": lambda x, i: (*jnp.nonzero(x[0] > 0, size=5), jnp.unique(i[0], size=3)),
    "sorts": lambda x, i: (jnp.sort(x, 0), jnp.sort(i), jnp.lexsort((x[:, :3, 0], i // 4))),
    "top_k": lambda x, i: (*lax.top_k(x, 2), *lax.top_k(i, 2), *lax.approx_max_k(x, 2)),
    "einsum": lambda x, i: (jnp.einsum("bij,bkj,jl->lbik", x, x, W), jnp.outer(x[0], W[0])),
    "convolve": lambda x, i: jnp.convolve(x[0, :, 0], W[0]),
    "patches": lambda x, i: lax.conv_general_dilated_patches(x, (2,), (1,), "SAME"),
    "fft": lambda x, i: (abs(jnp.fft.fft2(x)), jnp.fft.irfft(jnp.fft.rfft(x, axis=1) * 1j, axis=1)),
    "norms": lambda x, i: (jnp.linalg.norm(x, axis=1), jnp.linalg.norm(x, 1, axis=(1, 2))),
    "solve": lambda x, i: (jnp.linalg.solve(_gram(x), x.mT), jnp.linalg.inv(_gram(x))),
    "determinant": lambda x, i: (jnp.linalg.det(_gram(x)), *jnp.linalg.slogdet(x[:, :4])),
    "factors": lambda x, i: (jnp.linalg.cholesky(_gram(x)), *jnp.linalg.qr(x)),
    "scan": lambda x, i: _scan(x),
    "reverse_scan": lambda x, i: _scan(x, reverse=True),
    "unrolled_scan": lambda x, i: _scan(x, unroll=4),
    "map": lambda x, i: lax.map(lambda row: row @ W, x),
    "fori_loop": lambda x, i: _fill_rows(x),
    "cond": lambda x, i: lax.cond(i[0, 0] > 0, lambda: x @ W, lambda: _fill_rows(x)),
    "gradient": lambda x, i: jax.grad(lambda x: (nn.softmax(x @ W)[:, i[0]] ** 2).sum())(x),
    "checkpoint": lambda x, i: jax.checkpoint(jnp.sin)(x),
    "bfloat16": lambda x, i: _in_bfloat16(x),
    "narrow_types": lambda x, i: (
        x.astype(np.float16),
        (x * 90).astype(np.int8) + 1,
        i.astype(np.uint8),
    ),
    "random_bits": lambda x, i: (
        random.bits(_key(i), x.shape),
        random.key_data(random.split(_key(i))),
    ),
    "random_floats": lambda x, i: (
        random.uniform(_key(i), x.shape),
        random.normal(_key(i), x.shape),
    ),
    "random_choices": lambda x, i: (
        random.categorical(_key(i), x),
        random.bernoulli(_key(i), 0.3, x.shape),
        random.randint(_key(i), (5,), 0, 10),
        random.permutation(_key(i), 7),
    ),
}
