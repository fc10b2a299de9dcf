"""Each pass keeps results. TFCONV_FUZZ=20000 makes a long run."""

import os

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

from tests.optimizer.harness import build, feed, session
from tests.optimizer.random_graphs import MOVING, ROUNDING, SMOOTH, Grower
from tests.support import assert_same, op_counts
from tfconv.optimizer import PASSES

FIRST = int(os.environ.get("TFCONV_FUZZ_SEED", 0))
COUNT = int(os.environ.get("TFCONV_FUZZ", 200))
BATCH = 50
SHAPES = [(2, 4, 4, 2), ("n", 4, 3, 4), ("n", "h", "w", 2), ("n", "w", 4), ("n", 1, 1, 4), (3, 4)]


@pytest.mark.parametrize("start", range(FIRST, FIRST + COUNT, BATCH))
def test_each_pass_and_all_together_keep_results(start):
    changed = [check_seed(seed) for seed in range(start, start + BATCH)]
    assert sum(changed) > BATCH // 2


def check_seed(seed):
    """Whether the optimizer changed the graph."""
    is_smooth = seed % 3 > 0
    steps = MOVING + (SMOOTH * 2 if is_smooth else ROUNDING * 2)
    shapes, opset = [SHAPES[seed // 3 % len(SHAPES)]] * 2, (18, 23)[seed // 18 % 2]

    def body(b, *inputs):
        return Grower(b, inputs, steps, seed).grow(3 + seed % 10)

    plain = build(body, shapes, (), opset)
    expectations = list(expected_results(plain, shapes, seed, is_smooth))
    for passes in [*([each] for each in PASSES), PASSES]:
        model = build(body, shapes, passes, opset)
        if model == plain:
            continue
        runner = session(model)
        for inputs, results in expectations:
            for actual, expected in zip(runner.run(None, inputs), results, strict=True):
                scaled = 1e-4 * max(
                    1, 1 / np.abs(expected[np.isfinite(expected)]).max(initial=1e-3)
                )
                assert_same(actual, expected, f"seed {seed}, {[p.name for p in passes]}", scaled)
    return model != plain


def expected_results(model, shapes, seed, with_specials):
    runner, rng = session(model), np.random.default_rng(seed)
    usual = feed(shapes, {"n": 2, "h": 3, "w": 4}, rng)
    yield usual, runner.run(None, usual)
    if with_specials:
        for special in (np.nan, np.inf):
            odd = feed(shapes, {"n": 3, "h": 1, "w": 2}, rng)
            odd["x1"].flat[rng.integers(odd["x1"].size)] = special
            yield odd, runner.run(None, odd)
    if op_counts(model)["ConvTranspose"]:  # onnxruntime's crashes on an image with no pixels.
        return
    empty = feed(shapes, {"n": 0, "h": 2, "w": 2}, rng)
    try:
        yield empty, runner.run(None, empty)
    except (Fail, InvalidArgument, RuntimeException):  # Such as a Gather from an empty axis.
        return
