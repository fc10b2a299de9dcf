"""The bodies of reductions, scatters and sorts: functions of scalars, applied to whole tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tfconv.errors import Unsupported
from tfconv.handlers.arrays.accumulation import Reduction, neutral
from tfconv.handlers.common.operands import Call
from tfconv.handlers.flow.passing import tensors_of
from tfconv.handlers.stablehlo.operands import unbroadcast
from tfconv.ir import Builder, DType, Graph, Value
from tfconv.ir.dialects import STABLEHLO, dialect_of
from tfconv.ir.idioms import cast, rank_of
from tfconv.ir.regions import Region

_ON_NUMBERS: dict[str, Reduction] = {
    **dict.fromkeys(["stablehlo.add", "tflite.ADD", "Add", "AddV2"], "Add"),
    **dict.fromkeys(["stablehlo.multiply", "tflite.MUL", "Mul"], "Mul"),
    **dict.fromkeys(["stablehlo.maximum", "tflite.MAXIMUM", "Maximum"], "Max"),
    **dict.fromkeys(["stablehlo.minimum", "tflite.MINIMUM", "Minimum"], "Min"),
}
_ON_BOOLS: dict[str, Reduction] = {
    **dict.fromkeys(["stablehlo.or", "stablehlo.add", "stablehlo.maximum", "LogicalOr"], "Max"),
    **dict.fromkeys(["stablehlo.and", "stablehlo.multiply", "stablehlo.minimum"], "Min"),
    "LogicalAnd": "Min",
}


@dataclass(frozen=True)
class Body:
    region: Region
    call: Call

    @property
    def graph(self) -> Graph:
        return self.region.graph

    @property
    def reduction(self) -> Reduction | None:
        """What it does, if it is one op on its two arguments. On bools, Max is Or."""
        node = self.graph.outputs[0].producer
        if node is None or len(self.graph.inputs) != 2 or {*node.inputs} != {*self.graph.inputs}:
            return None
        return (_ON_BOOLS if node.output.dtype is DType.BOOL else _ON_NUMBERS).get(node.op)

    def __call__(self, b: Builder, *xs: Value) -> list[Value]:
        """Its results for each element of `xs`, which have one shape or are scalars."""
        if not self._is_elementwise(b):
            raise Unsupported("has a body that is not elementwise")
        results = tensors_of(self.call(b, self.graph, xs))
        widest = max(xs, key=rank_of)
        return [y if y.rank == widest.rank else b.Expand(y, b.Shape(widest)) for y in results]

    def _is_elementwise(self, b: Builder) -> bool:
        nodes = self.graph.nodes()
        if any(dialect_of(node.op) != STABLEHLO for node in nodes):  # These may not state ranks.
            trial = b.nested()
            scalars = [trial.graph.add_input(x.dtype, ()) for x in self.graph.inputs]
            trial.graph.outputs = tensors_of(self.call(trial, self.graph, scalars))
            nodes = trial.graph.nodes()
        return not any(node.subgraphs() or any(y.rank for y in node.outputs) for node in nodes)

    def promoted(self, b: Builder, xs: Sequence[Value]) -> list[Value]:
        """The operands in the body's types, which may be wider."""
        return [cast(b, x, own.dtype) for x, own in zip(xs, self.graph.inputs, strict=False)]


def identity(b: Builder, reduction: Reduction, dtype: DType) -> Value:
    return b.const(reduction == "Min" if dtype is DType.BOOL else neutral(reduction, dtype), dtype)


def with_initial(b: Builder, reduction: Reduction, x: Value, initial: Value) -> Value:
    if unbroadcast(b, initial).scalar == identity(b, reduction, x.dtype).scalar:
        return x
    return b.apply(
        {"Max": "Or"}.get(reduction, "And") if x.dtype is DType.BOOL else reduction, x, initial
    )
