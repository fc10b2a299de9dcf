"""A weight that is read in several layouts is stored once."""

import numpy as np
import pytest

from tests.optimizer.harness import build, optimized
from tfconv.ir import DType
from tfconv.optimizer import PASSES

TABLE = np.random.default_rng(0).normal(size=(100, 60)).astype(np.float32)
SQUARE = np.random.default_rng(1).normal(size=(70, 70)).astype(np.float32)


def embedded(b, x, table):
    return b.Tanh(b.Gather(table, b.Cast(b.Abs(x), to=DType.INT32)))


def tied(b, x):
    table = b.const(TABLE)
    return b.MatMul(embedded(b, x, table), b.Transpose(b.Unsqueeze(table, [0]), perm=[0, 2, 1]))


def with_a_temperature(b, x):
    return b.Div(tied(b, x), 0.7)


def as_a_gemm(b, x):
    table = b.const(SQUARE)
    rows = embedded(b, b.Reshape(x, [-1]), table)
    return b.Mul(b.Add(b.MatMul(rows, b.Transpose(table, perm=[1, 0])), SQUARE[0]), SQUARE[1])


def autoencoder(b, x):
    table = b.const(TABLE)
    code = b.Tanh(b.MatMul(b.Tile(x, [1, 20]), table))
    return b.MatMul(code, b.Transpose(table, perm=[1, 0]))


def reshaped(b, x):
    table = b.const(TABLE)
    return b.MatMul(embedded(b, x, table), b.Reshape(table, [60, 100]))


@pytest.mark.parametrize("body", [tied, with_a_temperature, as_a_gemm, autoencoder, reshaped])
def test_one_matrix_is_stored_and_a_product_reads_it(body):
    optimized(body, ("n", 5))
    graph = build(body, [("n", 5)], PASSES).graph
    (weight,) = [x for x in graph.initializer if len(x.raw_data) > 1000]
    assert len(weight.dims) == 2
    assert any(x.op_type in ("Gemm", "MatMul") and weight.name in x.input for x in graph.node)


def test_a_batch_of_one_stays_where_it_raises_the_rank():
    assert optimized(lambda b, x: b.MatMul(x, TABLE[None]), (3, 100)) == ["MatMul"]
