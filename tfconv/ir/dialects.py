"""The op of a source node carries its dialect as a prefix, as in "tflite.ADD".

TensorFlow's is the default dialect and has no prefix. Messages, reports and options use an op's
name without the prefix.
"""

from __future__ import annotations

TF = "tf"
TFLITE = "tflite"
STABLEHLO = "stablehlo"
DIALECTS = (TF, TFLITE, STABLEHLO)


def qualified(dialect: str, name: str) -> str:
    return name if dialect == TF else f"{dialect}.{name}"


def dialect_of(op: str) -> str:
    prefix = op.partition(".")[0]
    return prefix if prefix in DIALECTS[1:] else TF


def unqualified(op: str) -> str:
    dialect = dialect_of(op)
    return op if dialect == TF else op.removeprefix(f"{dialect}.")
