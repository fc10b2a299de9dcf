"""Run a list of named passes over a graph."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pkgutil import resolve_name
from typing import Any, NamedTuple, TypeAlias

from tfconv.ir.builder import Builder, Context
from tfconv.ir.graph import Graph, Node

Observer: TypeAlias = Callable[[str, str, Graph], object]
"""Takes the name of a stage, the name of a pass, and the graph after that pass."""

_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


class Pass(NamedTuple):
    """One step of a stage."""

    name: str
    run: Callable[[Any], object] | str
    """Takes the stage, and returns False if it changed nothing. A function that is given as
    "module:name" is imported only when the pass runs."""
    needs: Collection[str] = ()
    """The pass is skipped if none of these ops has been seen in the graph."""


class Stage:
    """A graph under rewriting, and what its passes share."""

    def __init__(self, name: str, graph: Graph, details: dict[str, None]) -> None:
        self.name = name
        self.graph = graph
        self.details = details  # What `--verbose` shows.
        self._nodes: list[Node] | None = None

    def builder(self, node: Node) -> Any:
        """What a rule builds the replacement of `node` with."""
        raise NotImplementedError

    def nodes(self) -> list[Node]:
        """`graph.walk()`, which is kept until the graph changes."""
        if self._nodes is None:
            self._nodes = self.graph.walk()
        return self._nodes

    def ops(self) -> set[str]:
        return {node.op for node in self.nodes()}

    def invalidate(self) -> None:
        """Record that the graph has changed."""
        self._nodes = None

    def run(self, passes: Iterable[Pass]) -> None:
        observe = _observer.get() or (lambda *_: None)
        observe(self.name, "start", self.graph)
        seen: set[str] = set()
        is_stale = True
        for name, run, needs in passes:
            if needs and is_stale and seen.isdisjoint(needs):
                seen, is_stale = seen | self.ops(), False
            if needs and seen.isdisjoint(needs):
                continue
            if (resolve_name(run) if isinstance(run, str) else run)(self) is not False:
                self.invalidate()
                is_stale = True
            observe(self.name, name, self.graph)


class OnnxStage(Stage):
    """A stage on a pruned ONNX graph."""

    def __init__(self, name: str, graph: Graph, context: Context) -> None:
        super().__init__(name, graph, context.details)
        self.context = context

    def builder(self, node: Node) -> Builder:
        return Builder(self.context, node.graph, node.origin)


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Call `observer` at the start of each stage, and after each pass that runs."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)
