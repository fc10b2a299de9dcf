"""What JAX lowers comes out as it does from TensorFlow."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, nn

from tests.rows.stablehlo import NHWC, pool
from tests.stablehlo.cases import check
from tests.support import fed, floats, weights


def ops_of(model):
    return [node.op_type for node in model.graph.node]


def _layer_norm(x):
    mean = x.mean(-1)
    variance = jnp.maximum(0, (x * x).mean(-1) - mean * mean)
    return (x - mean[..., None]) * lax.rsqrt(variance[..., None] + 1e-6)


RAISED = {
    "Softmax": nn.softmax,
    "LogSoftmax": nn.log_softmax,
    "Sigmoid": nn.sigmoid,
    "Relu": nn.relu,
    "LeakyRelu": nn.leaky_relu,
    "Elu": nn.elu,
    "Softplus": nn.softplus,
    "HardSwish": nn.hard_swish,
    "Gelu": lambda x: nn.gelu(x, approximate=False),
    "LayerNormalization": _layer_norm,
    "CumSum": lambda x: x.cumsum(1),
    "Add": lambda x: x + np.arange(4, dtype=np.float32),
    "AveragePool": lambda x: lax.reduce_window(x, 0.0, lax.add, (1, 1, 2), (1, 1, 2), "VALID") / 2,
}


@pytest.mark.parametrize("op", RAISED)
def test_function_becomes_one_node(op):
    found = ops_of(check(RAISED[op], floats(2, 3, 4).open(0), opsets=[20]))
    glue = ("Reshape", "Squeeze", "Transpose", "Unsqueeze") if op == "AveragePool" else ()
    assert [each for each in found if each not in glue] == [op]


def test_a_gate_that_only_looks_like_erfc_stays():
    def gated(x):
        return 0.5 * x * jnp.where(abs(x) < 1, 1 + 0.8 * x, 2 / (1 + jnp.exp(-2 * x)))

    assert "Gelu" not in ops_of(check(gated, floats(9), opsets=[20]))


@pytest.mark.parametrize("projects_first", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_scanned_cell_becomes_a_recurrent_layer(reverse, projects_first):
    w, r = weights(3, 12), weights(4, 12)

    def step(h, x):
        x = x if projects_first else x @ w
        (xz, xr, xn), (hz, hr, hn) = jnp.split(x, 3, -1), jnp.split(h @ r, 3, -1)
        z = nn.sigmoid(xz + hz)
        h = z * h + (1 - z) * jnp.tanh(xn + nn.sigmoid(xr + hr) * hn)
        return h, h

    def layer(x):
        x = x @ w if projects_first else x
        return lax.scan(step, jnp.zeros((x.shape[1], 4)), x, reverse=reverse)

    found = ops_of(check(layer, floats(5, 2, 3).open(0, 1)))
    assert "GRU" in found
    assert "Loop" not in found


def test_projection_stays_outside_a_loop_that_is_no_cell():
    def layer(x):
        rows = x @ np.ones((3, 4), np.float32)
        return lax.scan(lambda h, row: (jnp.sin(h + row), h), jnp.zeros((2, 4)), rows)

    assert "MatMul" in ops_of(check(layer, floats(5, 2, 3)))


def test_loop_that_runs_past_the_end_keeps_its_clamps():
    def shifted(x):
        def step(t, y):
            row = lax.dynamic_index_in_dim(x, t + 1)
            return lax.dynamic_update_slice_in_dim(y, row, t + 2, 0)

        return lax.fori_loop(0, 4, step, x)

    assert "Loop" in ops_of(check(shifted, floats(4, 2)))


@pytest.mark.parametrize("activation", [nn.relu, jnp.negative])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_max_pool_keeps_a_nan_from_a_layer_and_makes_none(activation, dtype):
    image = floats(1, 12, 12, 1, dtype=dtype).array.copy()
    image[0, [0, 3, 4, 11], [0, 4, 9, 11]] = np.nan
    image[0, 8, 2:4, 0] = np.inf, -np.inf
    kernel = np.linspace(-1, 1, 16, dtype=dtype).reshape(1, 1, 1, 16)

    def layers(x):
        x = lax.conv_general_dilated(x, kernel, (1, 1), "SAME", None, None, NHWC)
        return nn.relu(pool(activation(x)))

    assert ops_of(check(layers, fed(image), opsets=[13, 18])).count("MaxPool") == 1


@pytest.mark.parametrize("image", [floats(2, 3, 5, 8).open(0), floats(1, 3, 5, 8), floats(2, 5, 8)])
def test_statistics_repeated_for_each_group_become_a_normalization(image):
    def group_norm(x):
        groups, axes = x.reshape(*x.shape[:-1], 2, 4), (*range(1, x.ndim - 1), -1)
        mean = groups.mean(axes)
        variance = jnp.maximum(0, (groups * groups).mean(axes) - mean * mean)
        mean, variance = (jnp.expand_dims(y.repeat(4, -1), axes[:-1]) for y in (mean, variance))
        return (x - mean) * (lax.rsqrt(variance + 1e-6) * np.arange(8, dtype=np.float32))

    found = ops_of(check(group_norm, image))
    assert "InstanceNormalization" in found
    assert "Sqrt" not in found
