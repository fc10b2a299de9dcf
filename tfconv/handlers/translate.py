"""Run the handlers over a source graph, and collect every node's problems."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from tfconv.errors import (
    ConversionError,
    InternalError,
    Problem,
    Unsupported,
    UnsupportedModelError,
)
from tfconv.handlers.calling import Handler
from tfconv.handlers.common.operands import Complex, Composite, Operand
from tfconv.handlers.inexpressible import refusal_of
from tfconv.handlers.loading import load_all
from tfconv.handlers.registry import dispatch, select
from tfconv.handlers.table import rows_of
from tfconv.ir import Builder, Context, Graph, Node, Origin, Value
from tfconv.ir.dialects import dialect_of, unqualified

# What sizes, axes and options out of range raise. A damaged file can hold any.
_BAD_VALUES = (ArithmeticError, LookupError, ValueError)


def translate(source: Graph, context: Context, own: Mapping[str, Handler]) -> Graph:
    """The ONNX graph for `source`, which is left as it is. `own` handlers go before the table's."""
    graph = Graph()
    inputs = [graph.add_input(value.dtype, value.shape, value.name) for value in source.inputs]
    translator = _Translator(context, own)
    try:
        with context.shapes.learning(graph):
            results = translator.call(Builder(context, graph, Origin("", "")), source, inputs)
    except _BlockedError:
        pass  # What blocked it is among the problems.
    else:
        graph.outputs = translator.as_tensors(source.outputs, results)
    if translator.problems:
        late = below_their_rows(context.floors, context)
        raise UnsupportedModelError([*translator.problems, *late]) from translator.first_error
    graph.prune()
    return graph


def below_their_rows(origins: Iterable[Origin], context: Context) -> list[Problem]:
    """The problems of those source nodes that the table does not list until a later opset."""
    floors = {origin: context.floors.get(origin, 1) for origin in origins}
    late = {origin: floor for origin, floor in floors.items() if floor > context.target.opset}
    return [Problem(*origin, f"needs opset {floor}", floor) for origin, floor in late.items()]


class _BlockedError(Exception):
    """A result depends on a node that could not be converted, and whose problem is on record."""


class _Translator:
    def __init__(self, context: Context, own: Mapping[str, Handler]) -> None:
        self.context = context
        self.own = own
        self.problems: dict[Problem, None] = {}
        self.first_error: Exception | None = None  # For the traceback that --debug shows.

    def call(self, b: Builder, source: Graph, arguments: Sequence[Operand]) -> list[Operand]:
        known: dict[Value, Operand] = dict(zip(source.inputs, arguments, strict=True))
        for node in source.nodes():
            inner = Builder(self.context, b.graph, node.origin)
            try:
                inputs = [value and _look_up(inner, known, value) for value in node.inputs]
                known.update(zip(node.outputs, self._convert(inner, node, inputs), strict=False))
            except _BlockedError:
                self._survey(node)
            except Unsupported as refusal:
                self.problems[refusal.at(*node.origin)] = None
        return [_look_up(b, known, value) for value in source.outputs]

    def _convert(self, b: Builder, node: Node, inputs: Sequence[Operand | None]) -> list[Operand]:
        results = self._run_handler(b, node, inputs)
        for index, value in enumerate(node.outputs[len(results) :], len(results)):
            if value.users:
                raise Unsupported(f"has its output {index} used, which has no ONNX form")
        if all(isinstance(result, Value) and result.is_constant for result in results):
            self.context.floors.pop(node.origin, None)
        for value, result in zip(node.outputs, results, strict=False):
            # Only the rank: sizes that a file records go stale when its inputs are edited.
            if isinstance(result, Value) and result.shape is None and value.shape is not None:
                b.shapes.refine(result.graph or b.graph, result, [None] * len(value.shape))
        return results

    def _run_handler(
        self, b: Builder, node: Node, inputs: Sequence[Operand | None]
    ) -> list[Operand]:
        self._require_handler(node)
        own = self.own.get(unqualified(node.op))
        try:
            return (own or dispatch)(b, node, inputs, self.call)
        except (Unsupported, ConversionError, MemoryError, _BlockedError):
            raise
        except Exception as error:
            what = f"{type(error).__name__}: {error}"
            if not own and not isinstance(error, _BAD_VALUES):
                raise InternalError(
                    f"a fault in tfconv at {node.origin.op} (node {node.name!r}): {what}; "
                    "--debug shows where"
                ) from error
            self.first_error = self.first_error or error
            culprit = "the handler that you gave" if own else "tfconv"
            raise Unsupported(
                f"could not be converted ({what})",
                remedy=f"if TensorFlow runs this model, that is a fault in {culprit}",
            ) from error

    def _require_handler(self, node: Node) -> None:
        if unqualified(node.op) in self.own:
            return
        if select(node.op, self.context.target):
            self.context.floors[node.origin] = rows_of(node.op)[0]
            self.context.dialects.add(dialect_of(node.op))
            return
        load_all()
        raise refusal_of(node.op)

    def _survey(self, node: Node) -> None:
        """Check a node whose inputs failed to convert against the table alone."""
        for each in (node, *node.inner_nodes()):
            try:
                self._require_handler(each)
            except Unsupported as refusal:
                self.problems[refusal.at(*each.origin)] = None

    def as_tensors(self, sources: list[Value], results: list[Operand]) -> list[Value]:
        for source, result in zip(sources, results, strict=True):
            if isinstance(result, Composite):
                op, name = source.producer.origin if source.producer else ("Const", source.name)
                cause = f"gives {result.description}, which an ONNX model cannot return"
                remedy = "choose other --outputs"
                self.problems[Problem(op, name, cause, remedy=remedy)] = None
        return [result for result in results if isinstance(result, Value)]


def _look_up(b: Builder, known: dict[Value, Operand], value: Value) -> Operand:
    if value not in known:
        if value.tensor is None:
            raise _BlockedError
        if value.dtype.is_complex:
            array = value.tensor.load()
            known[value] = Complex(b.const(array.real), b.const(array.imag))
        else:
            known[value] = constant = b.const(value.tensor)
            constant.name = constant.name or value.name
    return known[value]
