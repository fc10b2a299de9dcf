"""Finds inputs that the source accepts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, product
from typing import NamedTuple, NoReturn

import numpy as np

from tfconv.ir import Array, Graph, Value
from tfconv.ir.shapes import ShapeEnv
from tfconv.readers.model import SourceModel
from tfconv.verify.compare.distance import is_non_finite
from tfconv.verify.inputs.aims import Aim, Aims, Edit
from tfconv.verify.inputs.domains import find_domain
from tfconv.verify.inputs.sizes import Plan, Planner, Shapes
from tfconv.verify.inputs.values import MOST_CAUTION, Style, draw
from tfconv.verify.outcome import CannotVerify
from tfconv.verify.runtimes.host import Rejection
from tfconv.verify.runtimes.source import Feed, Source

GIVE_DATA = "give real inputs with --verify-data"
LARGEST_INPUT = 2**26
"""The most elements that are generated for one sample."""

_MOST_PLANS = 80
_MOST_DRAWS = 16
_MOST_VOID_ELEMENTS = 2**19


class Sample(NamedTuple):
    feed: Feed
    expected: dict[str, Array]
    aim: str = ""
    """What it is meant to try. Empty for an ordinary sample, and for the user's."""
    is_saturating: bool = False
    """Whether its values are far larger than any that the model was made for."""
    is_later_call: bool = False
    """If so, each runtime starts from its own state, which rounding has moved apart."""

    @property
    def shapes(self) -> Shapes:
        return {name: array.shape for name, array in self.feed.items()}

    @property
    def is_void(self) -> bool:
        return all(is_non_finite(array).all() for array in self.expected.values())


def fed_inputs(model: SourceModel) -> list[Value]:
    return [value for value in model.graph.inputs if value.name not in model.state]


def _first_convolutions(graph: Graph) -> dict[Value, int]:
    """The images that reach a convolution without passing one, and its filter's channels."""
    channels = {}
    convolved: set[Value] = set()
    for node in graph.nodes():
        is_later = not convolved.isdisjoint(node.inputs)
        if is_later or node.op in ("Conv2D", "Conv3D"):
            convolved.update(node.outputs)
            shape = None if is_later else node.inputs[1].static_shape
            if shape and node.attrs["data_format"].endswith("C"):
                channels[node.inputs[0]] = shape[-2]
    return channels


class Sampler:
    """Seeded, so that a model gets the same samples every time."""

    def __init__(self, model: SourceModel, source: Source, shapes: ShapeEnv) -> None:
        self._source = source
        self._inputs = fed_inputs(model)
        self._domains = [find_domain(value) for value in self._inputs]
        self._planner = Planner(self._inputs, shapes)
        self._channels = _first_convolutions(model.graph) if self._planner.has_open_channels else {}
        self._rng = np.random.default_rng(0)
        has_integers = any(value.dtype.is_integer for value in self._inputs)
        self._cautions = range(MOST_CAUTION + 1 if has_integers else 1)
        self._complaint = ""
        own = zip(self._inputs, self._domains, strict=True)
        plain = {value: domain for value, domain in own if not source.is_quantized(value)}
        self.aims = Aims(
            model.graph, plain, [x for x in self._inputs if x not in plain], self._planner
        )
        self._plan: Plan = {}  # The smallest that has given results.
        self._caution = 0
        self.has_one_size = False
        """Whether the inputs have dynamic dims for which the source took no second size."""
        self.has_fixed_rows = self._planner.axes in ([], [0])
        """Whether no dim but the batch is dynamic."""

    def __iter__(self) -> Iterator[Sample]:
        """Samples of two sizes in turn, for as long as the source accepts them."""
        plan, first = self._best(self._planner.first_plans(), 0) or self._give_up()
        self._plan, plans = {0: 1} if self.has_fixed_rows and plan else plan, [plan]
        yield first
        second = self._best(self._planner.plans_unlike(plan), 1)
        if second and not first.is_void and second[1].is_void:
            second = None
        self.has_one_size = bool(plan) and (not second or second[1].shapes == first.shapes)
        plans += [second[0]] if second else []
        self._plan = plans[-1] if first.is_void else min(plans, key=self._planner.elements)
        if second:
            yield second[1]
        for number in range(len(plans), _MOST_DRAWS):
            if sample := self._attempt(plans[number % len(plans)], number):
                yield sample

    def direct_aims(self) -> Iterator[Aim]:
        return self.aims.direct(self._plan)

    def exploring_aims(self) -> Iterator[Aim]:
        return self.aims.exploring(self._plan)

    def feed_for(self, aim: Aim) -> Feed:
        return self._feed(aim.shapes, Style(0, caution=self._caution, is_aimed=True), aim.edits)

    def aimed(self, aim: Aim, feed: Feed) -> Sample | None:
        """None if the source rejects the input, or has nothing to give for it."""
        try:
            expected = self._source.run(feed, self._source.outputs)
            if aim.also_accepted:
                other = self.feed_for(aim._replace(shapes=aim.also_accepted))
                self._source.run(other, self._source.outputs)
        except Rejection:
            return None
        sample = Sample(feed, expected, aim.purpose, aim.is_saturating)
        return None if sample.is_void else sample

    def _best(self, plans: Iterable[Plan], number: int) -> tuple[Plan, Sample] | None:
        """The first sample that gives results. An input that is too small gives nothing, or NaN."""
        void, spent = None, 0
        for plan in islice(plans, _MOST_PLANS):
            sample = self._attempt(plan, number)
            if sample and not sample.is_void:
                return plan, sample
            if sample:
                void = void or (plan, sample)
                spent += sum(array.size for array in sample.feed.values())
            if spent > _MOST_VOID_ELEMENTS:
                break
        return void

    def _attempt(self, plan: Plan, number: int) -> Sample | None:
        # The relations come from the conversion, which may be wrong, so they are only tried first.
        related, unrelated = self._planner.shapes(plan), self._planner.unrelated(plan)
        for shapes, caution in product(
            [related, *[unrelated] * (unrelated != related)], self._cautions
        ):
            feed = self._feed(shapes, Style(number, caution=caution), {})
            try:
                self._require_ungrouped(feed)
                sample = Sample(feed, self._source.run(feed, self._source.outputs))
            except Rejection as rejection:
                self._complaint = self._complaint or rejection.summary
                self._planner.learn(rejection.summary)
            else:
                self._caution = caution
                return sample
        return None

    def _require_ungrouped(self, feed: Feed) -> None:
        """Reject a feed with a multiple of a filter's channels, which TensorFlow would group."""
        images = {value: feed[value.name] for value in self._inputs if value in self._channels}
        if len(images) < len(self._channels):
            images |= self._source.run(feed, self._source.ends_of(list(self._channels)))
        for value, image in images.items():
            if image.shape[-1:] != (wanted := self._channels[value],):
                raise Rejection(f"a convolution needs {wanted} channels")

    def _give_up(self) -> NoReturn:
        raise CannotVerify(
            f"{self._source.runtime} accepts none of the generated inputs ({self._complaint}); "
            f"{GIVE_DATA}"
        )

    def _feed(self, shapes: Shapes, style: Style, edits: Mapping[str, Edit]) -> Feed:
        if sum(map(math.prod, shapes.values())) > LARGEST_INPUT:
            raise CannotVerify(
                f"the inputs pass the limit of {LARGEST_INPUT} elements; {GIVE_DATA}"
            )
        lengths = [
            size
            for value in self._inputs
            for size, dim in zip(shapes[value.name][1:], (value.shape or ())[1:], strict=True)
            if size > 1 or not isinstance(dim, int)
        ]
        style = style._replace(smallest_size=min(*lengths or [4], 16))
        feed = {}
        for value, domain in zip(self._inputs, self._domains, strict=True):
            divided = shapes.get(domain.divides.name, ()) if domain.divides else ()
            style = style._replace(divided_length=divided[0] if divided else 0)
            dtype = self._source.own_dtype(value)
            array = draw(self._rng, dtype, shapes[value.name], domain, style)
            edited = edits[value.name](array) if value.name in edits else array
            feed[value.name] = np.asarray(edited, array.dtype)
        return self._source.as_declared(feed)
