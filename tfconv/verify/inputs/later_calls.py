"""Samples of a stateful model's later calls, for which each runtime carries its own state."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from itertools import cycle, islice, pairwise

from tfconv.ir import Tensor
from tfconv.readers.model import SourceModel
from tfconv.verify.inputs.samples import Sample
from tfconv.verify.runtimes.candidate import Candidate
from tfconv.verify.runtimes.source import Feed, Source

CALLS_IN_A_ROW = 4


def later_calls(
    model: SourceModel, source: Source, candidate: Candidate, feeds: Sequence[Feed]
) -> Generator[Sample, None, None]:
    """Until the next sample is drawn, every run starts from the state before the current one.

    That holds for the variants too, which share `model.state`. Closing restores the saved state.
    """
    # State may have the size of an earlier input, so all calls take the same sizes.
    alike = [feed for feed in feeds if all(x.shape == feeds[0][k].shape for k, x in feed.items())]
    calls, saved = list(islice(cycle(alike), CALLS_IN_A_ROW)), dict(model.state)
    try:
        for count, (previous, feed) in enumerate(pairwise(calls), 1):
            for name, array in candidate.next_state(previous).items():
                model.state[name] = saved[name][0], Tensor.of(array)
            source.start_after(calls[:count])
            purpose = f"call {count + 1} in a row, with the state fed back"
            yield Sample(feed, source.run(feed, source.outputs), purpose, is_later_call=True)
    finally:
        model.state.update(saved)
        source.start_after([])
