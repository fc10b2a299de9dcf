"""Where a model is to run: an opset, onnxruntime's kernels and a profile, as one question."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from pathlib import Path

from tfconv.errors import UsageError
from tfconv.ir import Builder, DType, Value
from tfconv.ir.schemas import (
    CANONICAL_OPSET,
    Schema,
    is_custom,
    newest_opset,
    schema_at,
    split_domain,
)
from tfconv.target.form import Form, data_variable
from tfconv.target.kernels import has_kernel
from tfconv.target.profile import DEFAULT, Profile, built_in_profiles
from tfconv.target.restrictions import broken_restriction

__all__ = ["Profile", "Target", "built_in_profiles", "load_profile", "profile_of"]

_Signature = tuple[str, tuple[DType | None, ...], tuple[DType | None, ...]]


def load_profile(name_or_file: str | Path | None = None) -> Profile:
    """Raises UsageError if there is no such profile, or its file has a mistake."""
    if name_or_file in (None, DEFAULT.name):
        return DEFAULT
    from tfconv.target.profile_file import read_profile

    return read_profile(str(name_or_file))


class Target:
    """`profile` is a built-in profile's name or a file. Without `opset`, its newest up to 18."""

    def __init__(self, opset: int | None = None, profile: str | Path | None = None) -> None:
        self.profile = load_profile(profile)
        self.name = self.profile.name
        if self.profile.format != "onnx":
            raise UsageError(
                f"the profile {self.name} lists TFLite operators, so nothing converts to it; "
                f"it is for a TFLite model: tfconv coverage MODEL.tflite --target {self.name}"
            )
        first, last = self.profile.opsets[0], self.profile.opsets[-1]
        self.opset = max(first, min(last, CANONICAL_OPSET)) if opset is None else opset
        if self.opset not in self.profile.opsets:
            raise UsageError(f"opset {opset} is out of range: {self.name} takes {first} to {last}")
        self.opsets = range(first, min(last, newest_opset()) + 1)
        if self.opset not in self.opsets:
            raise UsageError(
                f"the installed onnx stops at opset {newest_opset()}; for opset {self.opset}, "
                "run: pip install --upgrade onnx"
            )
        self._answers: dict[_Signature, str | None] = {}

    def at(self, opset: int) -> Target:
        """The same profile at another opset, which may lie outside its range."""
        other = copy(self)
        other.opset, other._answers = opset, {}
        return other

    def has(self, op: str, dtype: DType | None = None) -> bool:
        """Whether `op` exists here, and works on data of `dtype`. Some forms of it may not."""
        schema = schema_at(op, self.opset)
        if schema is None or not self.profile.lists(op):
            return False
        types = {} if dtype is None else {data_variable(schema): dtype}
        return self._type_objection(op, schema, types) is None

    def objection(self, form: Form) -> str | None:
        """Why a node, as it would be written, cannot run here. It continues "The op ..."."""
        signature = form.op, _dtypes(form.inputs), _dtypes(form.outputs)
        if signature not in self._answers:
            self._answers[signature] = self._signature_objection(form)
        if objection := self._answers[signature]:
            return objection
        if schema := schema_at(form.op, self.opset):
            for name in form.attrs:
                if name not in schema.attribute_kinds:
                    return f"has no attribute {name} at opset {self.opset}"
            return broken_restriction(form, schema, self.profile)
        return None

    def _signature_objection(self, form: Form) -> str | None:
        if is_custom(form.op):
            return None  # Whoever asks for a custom op vouches for it.
        schema = schema_at(form.op, self.opset)
        if not self.profile.lists(split_domain(form.op)[1]):
            return f"is not among the ops of {self.name}"
        if schema is None:
            return f"does not exist at opset {self.opset}"
        if len(form.inputs) > schema.spec.max_input or len(form.outputs) > schema.spec.max_output:
            return f"has fewer inputs or outputs at opset {self.opset}"
        typed = [(schema.input_type(i), x.dtype) for i, x in enumerate(form.inputs) if x]
        typed += [(schema.output_type(i), y.dtype) for i, y in enumerate(form.outputs)]
        if form.op in ("If", "Loop", "Scan"):  # Their one variable stands for many dtypes.
            answers = (self._type_objection(form.op, schema, dict([pair])) for pair in typed)
            return next(filter(None, answers), None)
        types = dict(typed)
        if any(types[variable] is not dtype for variable, dtype in typed):
            return f"takes no mixture of dtypes at opset {self.opset}"
        return self._type_objection(form.op, schema, types)

    def _type_objection(self, op: str, schema: Schema, types: dict[str, DType]) -> str | None:
        for variable, dtype in types.items():
            if dtype not in schema.allowed[variable]:
                return f"takes no {dtype} at opset {self.opset}"
            is_data = op == "Cast" or variable == data_variable(schema)
            if not self.profile.takes(dtype, op if is_data else None):
                return f"takes no {dtype} in {self.name}"
        if has_kernel(op, self.opset, types):
            return None
        names = " with ".join(dict.fromkeys(map(str, types.values())))
        return f"has no kernel for {names} at opset {self.opset} in onnxruntime"


def profile_of(b: Builder) -> Profile:
    assert isinstance(b.target, Target)
    return b.target.profile


def _dtypes(values: Sequence[Value | None]) -> tuple[DType | None, ...]:
    return tuple([value.dtype if value else None for value in values])
