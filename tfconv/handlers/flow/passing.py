"""Pass operands of any kind through an If or a Loop, which take only tensors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from tfconv.errors import Unsupported
from tfconv.handlers.common.operands import Composite, Operand
from tfconv.handlers.flow.ragged_rows import PackedRows
from tfconv.handlers.flow.tensor_list import (
    Blank,
    Dense,
    Ragged,
    TensorList,
    common_sizes,
    static_sizes,
)
from tfconv.ir import Builder, Value
from tfconv.ir.idioms import zeros


@dataclass(frozen=True)
class Maybe(Composite):
    """An optional value. Without one, the components are stand-ins or are absent."""

    description: ClassVar[str] = "an optional value"
    has_value: Value
    components: tuple[Operand, ...] = ()

    def parts(self) -> list[Value]:
        return [self.has_value, *tensors_of(self.components)]

    def rebuilt(self, parts: Sequence[Value]) -> Maybe:
        return Maybe(parts[0], tuple(rebuilt(self.components, parts[1:])))

    def shaped_like(self, b: Builder, other: Maybe) -> Maybe:
        """One that has no value, with stand-ins for the components of `other`."""
        blanks = [
            zeros(b, [max(size, 0) for size in static_sizes(x)], x.dtype)
            for x in tensors_of(other.components)
        ]
        return other.rebuilt([self.has_value, *blanks])


def tensors_of(operands: Iterable[Operand]) -> list[Value]:
    return [part for x in operands for part in ([x] if isinstance(x, Value) else x.parts())]


def rebuilt(operands: Iterable[Operand], tensors: Iterable[Value]) -> list[Operand]:
    """Rebuild `operands` from `tensors`, which replace their parts in order."""
    supply = iter(tensors)
    return [
        next(supply) if isinstance(x, Value) else x.rebuilt([next(supply) for _ in x.parts()])
        for x in operands
    ]


def widened(b: Builder, operand: Operand, other: Operand) -> Operand:
    """Convert `operand` to a representation that can also hold `other`."""
    if isinstance(operand, TensorList) and isinstance(other, TensorList):
        return _widened_list(b, operand, other)
    if isinstance(operand, Blank) and isinstance(other, PackedRows):
        return other.emptied(b, operand.count)
    if isinstance(operand, PackedRows) and isinstance(other, Blank):
        return operand
    if isinstance(operand, Maybe) and isinstance(other, Maybe) and other.components:
        if not operand.components:
            return operand.shaped_like(b, other)
        return Maybe(operand.has_value, tuple(all_widened(b, operand.components, other.components)))
    if type(operand) is not type(other) or (not tensors_of([operand]) and operand != other):
        raise Unsupported("chooses at run time among things that are not tensors")
    return operand


def all_widened(
    b: Builder, operands: Sequence[Operand], others: Sequence[Operand]
) -> list[Operand]:
    return [widened(b, operand, other) for operand, other in zip(operands, others, strict=True)]


def _widened_list(b: Builder, mine: TensorList, other: TensorList) -> TensorList:
    if isinstance(mine, Blank) and isinstance(other, Blank):
        if mine.element_shape is not other.element_shape:
            raise Unsupported("chooses among lists that have no elements yet")
        is_resized = mine.is_resized or other.is_resized or mine.count is not other.count
        return replace(mine, is_resized=is_resized)
    if isinstance(mine, Blank) and isinstance(other, Dense) and _can_be_dense(mine, other):
        return mine.as_dense(b, other.sizes)
    if isinstance(mine, Dense) and isinstance(other, Blank) and _can_be_dense(other, mine):
        return mine
    if isinstance(mine, Dense) and isinstance(other, Dense):
        return mine
    first, *rest = [each.sizes for each in (mine, other) if isinstance(each, Dense | Ragged)]
    sizes = common_sizes(first, rest[0]) if rest else first
    return mine if isinstance(mine, Ragged) and mine.sizes == sizes else mine.as_ragged(b, sizes)


def _can_be_dense(blank: Blank, dense: Dense) -> bool:
    """Whether an unset list can become zeros: their shape is static, or will be replaced."""
    is_single = blank.count.scalar == 1 and (dense.rows.shape or ())[:1] == (1,)
    return is_single or -1 not in dense.sizes
