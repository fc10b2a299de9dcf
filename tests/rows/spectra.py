import numpy as np
import tensorflow as tf

from tests.support import fed, floats, graph, op, weights

LOW_RANK = fed(np.float32([[1, 2, 3], [2, 4, 6], [0, 0, 0], [-1, -2, -3]]))
SYMMETRIC = floats(2, 5, 5)  # Only the lower triangle counts.


def gram(x):
    return tf.matmul(x, x, transpose_a=True)


def svd_facts(x, full_matrices=False):
    """What holds whatever the signs are: the values, the product, and orthonormal vectors."""
    s, u, v = tf.linalg.svd(x, full_matrices)
    count = tf.shape(s)[-1]
    product = tf.matmul(u[..., :count] * s[..., None, :], v[..., :count], transpose_b=True)
    return s, product, gram(u), gram(v)


def eigh_facts(x):
    e, v = tf.linalg.eigh(x)
    return e, tf.matmul(v * e[..., None, :], v, transpose_b=True), gram(v)


CASES = [
    op("Svd", floats(2, 6, 3), compute_uv=False).but(outputs=1),
    graph("Svd", svd_facts, floats(2, 3, 7, dtype=np.float64)),
    graph("Svd", svd_facts, LOW_RANK, full_matrices=True),
    graph("Svd", svd_facts, floats(2, 4).open(0), full_matrices=True),
    graph("Svd", svd_facts, fed(np.stack([np.zeros((3, 3)), np.eye(3), 1e20 * np.ones((3, 3))]))),
    graph("Svd", tf.linalg.pinv, LOW_RANK.open()).but(opset=10),
    op("SelfAdjointEigV2", SYMMETRIC, compute_v=False).but(outputs=1),
    graph("SelfAdjointEigV2", eigh_facts, SYMMETRIC.open()).but(opset=10),
    graph("SelfAdjointEigV2", eigh_facts, fed([[0, 1, 0], [1, 0, 0], [0, 0, 1]], np.float64)),
    op("MatrixSolveLs", LOW_RANK, floats(4, 2), 0.0, fast=False),
    op("MatrixSolveLs", floats(2, 3, 5), floats(2, 3, 1), 0.5, fast=False),
    op("TridiagonalMatMul", *(floats(2, 1, 4) for _ in range(3)), floats(2, 4, 3)),
    op("TridiagonalSolve", fed(weights(2, 3, 6) + np.float32([[2], [0], [2]])), floats(2, 6, 2)),
    op("TridiagonalSolve", fed([[1.0, 2, 9], [0, 0, 3], [9, 4, 1]]).open(1), floats(3, 1).open()),
    op("TridiagonalSolve", floats(3, 1, low=1), floats(1, 2), partial_pivoting=False),
    op("BandedTriangularSolve", floats(2, 3, 5, low=1), floats(2, 5, 2)),
    op("BandedTriangularSolve", floats(2, 4, low=1), floats(4, 1), lower=False, adjoint=True),
]
