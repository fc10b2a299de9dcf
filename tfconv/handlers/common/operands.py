"""What a source value becomes: an ONNX tensor, or a stand-in for something that ONNX lacks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from tfconv.ir import Builder, Graph, Value


class Composite:
    """An operand that is not one ONNX tensor. A handler must accept it by its type."""

    description: ClassVar[str]

    def parts(self) -> list[Value]:
        """The tensors that make it up, for passing through a loop or a branch."""
        return []

    def rebuilt(self, parts: Sequence[Value]) -> Composite:
        """A copy with other `parts`."""
        return self


@dataclass(frozen=True)
class Complex(Composite):
    """A complex tensor, as two real ones of the same shape."""

    description: ClassVar[str] = "a complex tensor"
    real: Value
    imag: Value

    def parts(self) -> list[Value]:
        return [self.real, self.imag]

    def rebuilt(self, parts: Sequence[Value]) -> Complex:
        return Complex(*parts)


Operand: TypeAlias = Value | Composite

Call: TypeAlias = Callable[[Builder, Graph, Sequence[Operand]], list[Operand]]
"""Translate a source subgraph with this builder, on these arguments."""
