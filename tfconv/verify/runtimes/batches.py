"""Runs a sample as rows of a larger batch, to compare it with a source whose batch is fixed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle

import numpy as np

from tfconv.ir import Array

Run = Callable[[Mapping[str, Array], Sequence[str]], list[Array]]

_ROWS_BEFORE_AND_AFTER = ((1, 1), (0, 1), (3, 0))


class AmongOtherRows:
    """`axes` has the batch axis of each input that has one. A sample has `rows` rows."""

    def __init__(self, run: Run, axes: Mapping[str, int], rows: int) -> None:
        self._run, self._axes, self._rows = run, axes, rows
        self._places = cycle(_ROWS_BEFORE_AND_AFTER)
        self._last: Mapping[str, Array] = {}
        self._output_axes: dict[str, int | None] = {}

    def __call__(self, feed: Mapping[str, Array], fetches: Sequence[str]) -> list[Array]:
        before, after = next(self._places)
        total, other, batch = before + self._rows + after, self._other_sample(feed), dict(feed)
        for name, axis in self._axes.items():
            first, last = (other[name].take(range(n), axis, mode="wrap") for n in (before, after))
            batch[name] = np.concatenate([first, feed[name], last], axis)
        results = self._run(batch, fetches)
        if not self._output_axes.keys() >= set(fetches):
            alone = self._run(feed, fetches)
            self._output_axes.update(zip(fetches, map(_growing_axis, alone, results), strict=True))
        self._last = feed
        for index, name in enumerate(fetches):
            if (along := self._output_axes[name]) is not None:
                step = results[index].shape[along] // total
                own = range(before * step, (before + self._rows) * step)
                results[index] = results[index].take(own, along)
        return results

    def _other_sample(self, feed: Mapping[str, Array]) -> Mapping[str, Array]:
        """The last one, if it fits. Integers stay in place, since each may have its own range."""
        if all(
            name in self._last and self._last[name].shape == x.shape for name, x in feed.items()
        ):
            return self._last
        return {name: np.roll(x, 1) if x.dtype.kind == "f" else x for name, x in feed.items()}


def _growing_axis(alone: Array, together: Array) -> int | None:
    sizes = enumerate(zip(alone.shape, together.shape, strict=False))
    return next((axis for axis, (few, many) in sizes if few != many), None)
