"""What was seen on a sample. Nothing here says whether the model is right: `decide` does."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from tfconv.ir import Array
from tfconv.verify.inputs.samples import Sample
from tfconv.verify.outcome import Divergence
from tfconv.verify.traits import Trait


class Allowance(Enum):
    """What an output was compared within. The values complete the words "allowing for"."""

    ROUNDING = "rounding"
    APPROXIMATION = "the absolute error of functions such as sigmoid"
    EXTREMES = "a wider tolerance on extreme inputs"
    STEPS = "three quantization steps"
    LAYERS = "rounding that piles up over quantized layers, each right to a step"
    QUANTIZATION_NOISE = "the quantization noise that the source itself shows"
    CONDITIONING = "the rounding errors that the source itself magnifies"
    MAGNIFICATION = "rounding errors that grow through nodes which are each right"
    PIECES = "discontinuous or ambiguous ops, compared piece by piece"
    DRAWS = "random draws, compared by their distribution"
    JUMPS = "the jumps that the source itself makes under noise"


class Comparison(NamedTuple):
    allowance: Allowance
    difference: str
    """How the output exceeds the allowance, as the end of a sentence. Empty if it does not."""
    error: float = 0
    """The largest among the elements that are within it."""


@dataclass(frozen=True)
class OutputMeasurement:
    name: str
    traits: Trait
    expected: Array
    actual: Array
    comparisons: tuple[Comparison, ...]
    """In the order in which they were tried, up to the first that agrees."""
    allowed: Array
    """For each element, the last of the allowances that are bounds."""
    gross_share: float = 0
    """The share of its elements that are off by a tenth of their own scale, or more."""
    divergence: Divergence | None = None
    """An earlier node that is wrong on the source's own operands."""
    note: str = ""
    """What else a search inside the model found, or why none could be made."""

    @property
    def agreement(self) -> Comparison | None:
        last = self.comparisons[-1]
        return None if last.difference or self.divergence else last


@dataclass(frozen=True)
class Measurement:
    sample: Sample
    outputs: tuple[OutputMeasurement, ...]
    wrong_layer: Divergence | None = None
    """A quantized layer that is off by more than a step."""
    failure: str = ""
    """Why the ONNX model gave no outputs."""
    note: str = ""


@dataclass(frozen=True)
class EarlierTensor:
    """A tensor shortly before outputs that barely vary, compared in their place."""

    node: str
    runs: tuple[OutputMeasurement, ...]
