"""Attention in random layouts gives TensorFlow's result. TFCONV_FUZZ=2000 makes a long run."""

import os

import numpy as np
import tensorflow as tf

from tests.support import check, fed, op_counts

COUNT = int(os.environ.get("TFCONV_FUZZ", 25))


def check_seed(seed):
    """Whether the layer was fused. The axes are batch, key heads, groups, queries, keys, depths."""
    rng = np.random.default_rng(seed)
    sizes = {axis: int(rng.choice([1, 2, 2, 3])) for axis in "bhgt"} | {"s": 3, "d": 2, "e": 3}
    dynamic = [axis for axis in "bts" if rng.random() < 0.5]

    def shuffled(axes):
        return "".join(rng.permutation(list(axes)))

    def tensor(axes, broadcast=""):
        shape = [1 if axis in broadcast and rng.random() < 0.3 else sizes[axis] for axis in axes]
        argument = fed(rng.normal(size=shape).astype(np.float32))
        open_axes = [i for i, axis in enumerate(axes) if axis in dynamic]
        return argument.open(*open_axes) if open_axes else argument

    q, k, v, y = map(shuffled, ("bhgtd", "bhsd", "bhse", "bhgte"))
    scores = shuffled("bhgt") + "s"
    masking = rng.integers(4)

    def body(queries, keys, values, mask):
        x = tf.einsum(f"{q},{k}->{scores}", queries * 0.7, keys)
        x = [x, x + mask, tf.where(mask > 0, x, -1e9), tf.where(mask > 0, x, -1e9)][masking]
        p = tf.where(mask > 0, tf.nn.softmax(x), 0.0) if masking == 3 else tf.nn.softmax(x)
        return tf.einsum(f"{scores},{v}->{y}", p, values)

    args = tensor(q), tensor(k), tensor(v), tensor(scores, "bhgts")
    return bool(op_counts(check(body, *args, opsets=[18, 23]))["Attention"])


def test_random_layouts():
    assert sum(map(check_seed, range(COUNT))) > COUNT // 2
