"""The ONNX model in a runtime, addressed by the source's names and in the source's layout."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np

from tfconv.batching import is_per_row
from tfconv.config import Boundary
from tfconv.ir import Array
from tfconv.readers.model import SourceModel
from tfconv.readers.names import quoted
from tfconv.verify.runtimes.host import Rejection
from tfconv.verify.runtimes.onnx_model import OnnxSession
from tfconv.verify.runtimes.source import Feed
from tfconv.verify.runtimes.worker import Crash, Worker


class Fault(Exception):  # noqa: N818
    """The ONNX model fails before there is anything to compare."""


class Candidate:
    def __init__(
        self,
        worker: Worker,
        slot: str,
        path: Path,
        model: SourceModel,
        boundary: Boundary,
        is_foreign: bool = False,
        session: Callable[[Path], object] = OnnxSession,
    ) -> None:
        """Another tool's model may hold as int64 what the source holds in a narrower integer."""
        self._is_foreign, self._widened = is_foreign, set[str]()
        self._worker, self._slot, self._model, self._boundary = worker, slot, model, boundary
        self._exposed = {output for output, _ in model.state.values()}
        self._outputs = [name for name in model.output_names if name not in self._exposed]
        self._names: tuple[dict[str, str], dict[str, str]] | None = None
        self._session, self.path = session, path.absolute()
        worker.send(slot, session, self.path)

    def edited(self, slot: str, path: Path) -> Candidate:
        """A copy of the model that has more inputs and outputs, once it has loaded."""
        self.load()
        other = copy.copy(self)
        other._slot, other.path = slot, path.absolute()
        self._worker.send(slot, self._session, other.path)
        self._wait(self._worker.send(slot, "interface"), "load")
        return other

    def load(self) -> tuple[dict[str, str], dict[str, str]]:
        """Wait for the model. Returns the ONNX names of the source's inputs and outputs."""
        if self._names is None:
            self._names = self._match()
            self._surround_with_rows(self._names[0])
        return self._names

    def start(self, feed: Feed) -> Future[Any]:
        """Begin a run, from the values in `model.state`."""
        return self._start(feed, {}, [])

    def finish(self, run: Future[Any]) -> Feed:
        return self._named(self._wait(run, "run"))

    def run_with(self, feed: Feed, inputs: Feed, outputs: Sequence[str]) -> tuple[Feed, Feed]:
        """Run with further ONNX inputs and outputs. Returns those outputs, then the usual ones."""
        results, count = self._wait(self._start(feed, inputs, outputs), "run"), len(outputs)
        return dict(zip(outputs, results[:count], strict=True)), self._named(results[count:])

    def next_state(self, feed: Feed) -> Feed:
        """Run, and return what the model asks to be fed as its state on the next call."""
        inputs, outputs = self.load()
        wanted = {output: name for name, (output, _) in self._model.state.items() if name in inputs}
        theirs = self._wait(self._worker.send(self._slot, "interface"), "load").outputs
        others = [name for name in theirs if name not in outputs.values()]
        twins = match_names([*wanted], [*wanted], others, self._boundary.output_names, {})
        if absent := [output for output in wanted if output not in twins]:
            raise Fault(f"the ONNX model takes state, but lacks {quoted(absent)}")
        results, _ = self.run_with(feed, {}, list(twins.values()))
        for output in self._boundary.channels_first_outputs & twins.keys():
            results[twins[output]] = np.moveaxis(results[twins[output]], 1, -1)
        return {name: results[twins[output]] for output, name in wanted.items()}

    def _start(self, feed: Feed, more_inputs: Feed, more_outputs: Sequence[str]) -> Future[Any]:
        inputs, outputs = self.load()
        feed = {name: saved.load() for name, (_, saved) in self._model.state.items()} | feed
        for name in self._boundary.channels_first_inputs:
            feed[name] = np.moveaxis(feed[name], -1, 1)
        fed = {inputs[name]: feed[name] for name in inputs} | more_inputs
        fed = {
            name: np.array(array, np.int64 if name in self._widened else None, order="C")
            for name, array in fed.items()
        }
        fetched = [*more_outputs, *(outputs[name] for name in self._outputs)]
        return self._worker.send(self._slot, "run", fed, fetched)

    def _named(self, arrays: Sequence[Array]) -> Feed:
        results = dict(zip(self._outputs, arrays, strict=True))
        for name in self._boundary.channels_first_outputs - self._exposed:
            results[name] = np.moveaxis(results[name], 1, -1)
        for name, value in zip(self._model.output_names, self._model.graph.outputs, strict=True):
            array = results.get(name) if self._is_foreign and value.dtype.is_integer else None
            if array is not None and array.dtype == np.int64:
                narrowed = array.astype(value.dtype.numpy)
                results[name] = narrowed if np.array_equal(narrowed, array) else array
        return results

    def _match(self) -> tuple[dict[str, str], dict[str, str]]:
        """Pair the source's inputs and outputs with the model's, which may lack unused inputs."""
        model, boundary = self._model, self._boundary
        theirs = self._wait(self._worker.send(self._slot, "interface"), "load")
        inputs = [value.name for value in model.graph.inputs]
        used = [value.name for value in model.graph.inputs if value.users]
        fed = match_names(inputs, used, theirs.inputs, boundary.input_names, model.original.feeds)
        fetched = match_names(
            *(self._outputs, self._outputs, theirs.outputs),
            *(boundary.output_names, model.original.fetches),
        )
        if unfed := [name for name in theirs.inputs if name not in fed.values()]:
            raise Fault(
                f"the ONNX model needs {quoted(unfed)}, and the source takes {quoted(inputs)}; "
                "pass the --inputs or --expose-state with which it was converted"
            )
        if absent := [name for name in self._outputs if name not in fetched]:
            raise Fault(
                f"the ONNX model lacks {quoted(absent)}, and gives {quoted(theirs.outputs)}; "
                "if it is a part of the source, name that part with --outputs"
            )
        if self._is_foreign:
            integers = {fed.get(x.name) for x in model.graph.inputs if x.dtype.is_integer}
            self._widened = theirs.takes_int64 & integers
        self._widened |= {fed[name] for name in boundary.int64_inputs & fed.keys()}
        return fed, fetched

    def _surround_with_rows(self, onnx_names: Mapping[str, str]) -> None:
        """Where the source has a fixed batch and the model has not, run it on a larger one."""
        inputs = {x.name: x for x in self._model.graph.inputs}
        axes = dict(self._boundary.batch_axes)
        rows = next(((inputs[name].shape or ())[axis] for name, axis in axes.items()), None)
        if not isinstance(rows, int):
            return
        axes |= {name: 0 for name in self._model.state if is_per_row(inputs[name], rows)}
        for name in self._boundary.channels_first_inputs & axes.keys():
            axes[name] += axes[name] > 0
        named = {onnx_names[name]: axis for name, axis in axes.items() if name in onnx_names}
        self._worker.send(self._slot, "surround_with_rows", named, rows)

    def _wait(self, reply: Future[Any], verb: str) -> Any:
        try:
            return self._worker.wait(reply)
        except Rejection as rejection:
            failure = f"{self._worker.runtime} cannot {verb} the model: {rejection.summary}"
            raise Fault(failure) from rejection
        except Crash as crash:
            raise Fault(f"{crash}, when it had to {verb} the model") from crash


def match_names(
    ours: Sequence[str],
    needed: Sequence[str],
    theirs: Sequence[str],
    renamed: Mapping[str, str],
    tensors: Mapping[str, str],
) -> dict[str, str]:
    """Pair names by what they were renamed to, by their tensors, and at last by position."""
    pairs: dict[str, str] = {}
    for spellings, plain in ((renamed, str), (renamed, _bare), (tensors, _bare)):
        free = {plain(name): name for name in theirs if name not in pairs.values()}
        for name in ours:
            if name not in pairs and (twin := free.pop(plain(spellings.get(name, name)), None)):
                pairs[name] = twin
    unpaired = [name for name in theirs if name not in pairs.values()]
    for candidates in (ours, needed):
        left = [name for name in candidates if name not in pairs]
        if len(left) == len(unpaired):
            return pairs | dict(zip(left, unpaired, strict=True))
    return pairs


def _bare(name: str) -> str:
    return name.removesuffix(":0")
