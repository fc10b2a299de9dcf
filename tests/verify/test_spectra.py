"""What the source leaves open in a decomposition is no mismatch, and all else is."""

import pytest
import tensorflow as tf

from tests.verify.models import assert_blames, assert_verified, outcome, spec
from tfconv.handlers.matrices import spectra
from tfconv.ir.idioms import flip


def svd_with(change):
    def handler(b, x, *, compute_uv, full_matrices):
        return change(b, *spectra.svd(b, x, compute_uv=compute_uv, full_matrices=full_matrices))

    return {"Svd": handler}


def eigh_with(change):
    return {"SelfAdjointEigV2": lambda b, x: change(b, *spectra.eigh(b, x))}


def projection(x):
    """As in a principal component analysis."""
    return x @ tf.linalg.svd(x)[2][:, :2]


@pytest.mark.parametrize(
    "body",
    [
        tf.linalg.svd,
        projection,
        lambda x: tf.linalg.svd(x, full_matrices=True)[1],
        lambda x: tf.linalg.svd(x[:, :1] * x[:1]),  # All but one value are equal, at zero.
    ],
)
def test_singular_vectors_may_have_either_sign(body):
    negated = svd_with(lambda b, s, u, v: [s, b.Neg(u), b.Neg(v)])
    assert_verified(outcome(body, spec(6, 3), handlers=negated))


@pytest.mark.parametrize(
    ("body", "change"),
    [
        (tf.linalg.svd, lambda b, s, u, v: [s, b.Neg(u), v]),
        (tf.linalg.svd, lambda b, s, u, v: [b.Mul(s, 1.01), u, v]),
        (projection, lambda b, s, u, v: [s, u, flip(b, v, 1)]),
        (projection, lambda b, s, u, v: [s, u, b.Transpose(v, perm=[1, 0])]),
        (projection, lambda b, s, u, v: [s, u, b.Mul(v, 1.01)]),
    ],
)
def test_a_wrong_svd_is_a_mismatch(body, change):
    assert_blames(outcome(body, spec(6, 3), handlers=svd_with(change)), "Svd")


def test_eigenvectors_may_have_either_sign_but_no_other_order():
    square = spec(None, 4, 4)
    assert_verified(outcome(tf.linalg.eigh, square))
    negated = eigh_with(lambda b, e, v: [e, b.Neg(v)])
    assert_verified(outcome(tf.linalg.eigh, square, handlers=negated))
    reordered = eigh_with(lambda b, e, v: [e, flip(b, v, 2)])
    assert_blames(outcome(tf.linalg.eigh, square, handlers=reordered), "SelfAdjointEigV2")
