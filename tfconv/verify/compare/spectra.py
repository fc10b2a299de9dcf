"""Judges singular vectors and eigenvectors by their definition, which leaves their signs open.

It also leaves open how the vectors of equal values are turned within the space that they span.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tfconv.ir import Array


def are_eigenvectors(x: Array, v: Array, precision: float) -> bool:
    """For the ascending eigenvalues of the symmetric matrices with `x`'s lower triangle."""
    if not np.isfinite(x).all():
        return False
    x, v = _normalized(np.tril(x) + _transposed(np.tril(x, -1))), v.astype(float)
    return _are_small([_skew(v), x @ v - v * np.linalg.eigvalsh(x)[..., None, :]], precision)


def are_singular_vectors(x: Array, u: Array | None, v: Array | None, precision: float) -> bool:
    """For the descending singular values of `x`. A side that the model does not use is None."""
    return bool(np.isfinite(x).all()) and _are_small(_svd_errors(_normalized(x), u, v), precision)


def _svd_errors(x: Array, u: Array | None, v: Array | None) -> Iterator[Array]:
    s = np.linalg.svd(x, compute_uv=False)[..., None, :]
    count = s.shape[-1]
    for matrix, side in ((_transposed(x), u), (x, v)):
        if side is not None:
            yield _skew(side.astype(float))
            # Orthonormal vectors that are each stretched by their own value, in order, are those.
            images = matrix @ side[..., :count]
            yield np.linalg.norm(images, axis=-2, keepdims=True) - s
            yield _transposed(matrix) @ images - side[..., :count] * s * s
    if u is not None and v is not None:
        yield x @ v[..., :count] - u[..., :count] * s


def _are_small(errors: Iterator[Array] | list[Array], precision: float) -> bool:
    return all((np.abs(error) <= precision).all() for error in errors)


def _normalized(x: Array) -> Array:
    """Each matrix scaled to a largest singular value of 1."""
    x = x.astype(float)
    largest = np.linalg.svd(x, compute_uv=False)[..., :1, None]
    return x / np.where(largest > 0, largest, 1) if x.size else x


def _skew(vectors: Array) -> Array:
    return _transposed(vectors) @ vectors - np.eye(vectors.shape[-1])


def _transposed(x: Array) -> Array:
    return x.swapaxes(-1, -2)
