"""The rules that a profile can put on an op, and on all tensors.

A rule names an op's parameters as ONNX does. A parameter may be an attribute at one opset and an
input at another, and a rule treats the two alike.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import onnx

from tfconv.ir import Array, DType, Value
from tfconv.ir.schemas import Schema
from tfconv.ir.shapes import is_non_negative
from tfconv.target.form import PENDING, Form
from tfconv.target.profile import Profile

DEFAULT_ACTIVATIONS = {
    "GRU": ["Sigmoid", "Tanh"],
    "LSTM": ["Sigmoid", "Tanh", "Tanh"],
    "RNN": ["Tanh"],
}


class Use:
    """A node under examination."""

    def __init__(self, form: Form, schema: Schema) -> None:
        self.form = form
        self.schema = schema
        self.x: Value = form.inputs[0] if form.inputs else form.outputs[0]

    def parameter(self, name: str) -> Any:
        """A Value for an input, a plain value for an attribute or its default, or None."""
        for spelled in (name, name.lower()):  # TopK's input K was once the attribute k.
            if spelled in self.form.attrs:
                return self.form.attrs[spelled]
        positions = _input_positions(self.schema)
        if name in positions:
            return self.form.input(positions[name])
        return attribute_defaults(self.schema).get(name)

    def is_constant(self, name: str) -> bool:
        found = self.parameter(name)
        return not isinstance(found, Value) or found.is_constant

    def elements(self, name: str) -> list[Any]:
        """The elements of a constant parameter. Empty if it is absent or computed."""
        found = self.parameter(name)
        found = found.array if isinstance(found, Value) else found
        return [] if found is None else np.ravel(found).tolist()


class Rule(NamedTuple):
    holds: Callable[[Use, Any], bool]
    argument: str
    """What a profile gives it: flag, number, numbers, names, values or limits."""
    wording: str
    ops: tuple[str, ...]
    """Those that it makes sense for. Empty for all."""


RULES: dict[str, Rule] = {}


def _rule(argument: str, wording: str, *ops: str) -> Callable[[Callable[[Use, Any], bool]], Any]:
    def register(holds: Callable[[Use, Any], bool]) -> Any:
        RULES[holds.__name__] = Rule(holds, argument, wording, ops)
        return holds

    return register


def describe(rule: str, argument: Any) -> str:
    """A rule in words, such as "2 or 3 spatial dims"."""
    kind = RULES[rule].argument
    if kind == "values":
        argument = "; ".join(f"{k} {' or '.join(map(str, v))}" for k, v in argument.items())
    elif kind == "limits":
        argument = "; ".join(f"{name} below {limit}" for name, limit in argument.items())
    elif kind in ("names", "numbers"):
        argument = (" and " if kind == "names" else " or ").join(map(str, argument))
    return RULES[rule].wording.format(argument)


def broken_restriction(form: Form, schema: Schema, profile: Profile) -> str | None:
    """The first of the profile's rules that `form` breaks, continuing "The op ..."."""
    if entry := profile.limits.get(form.op):
        use = Use(form, schema)
        for rule, argument in entry.rules.items():
            if not RULES[rule].holds(use, argument):
                return f'breaks the rule "{describe(rule, argument)}" of {profile.name}'
    if profile.edge_dtypes:
        for value in (*form.inputs, *form.outputs):
            if value and value.dtype in profile.edge_dtypes and not _is_at_the_edge(value):
                rule = f"{value.dtype} only as a model's input or output"
                return f'breaks the rule "{rule}" of {profile.name}'
    for wide, narrow in profile.narrows.items():
        if any(overflows(array, narrow) for array in _constants(form, wide)):
            return f'breaks the rule "{wide} constants must fit in {narrow}" of {profile.name}'
    return None


def overflows(array: Array, dtype: DType) -> bool:
    return bool(np.any(np.isfinite(array) & ((array < dtype.lowest) | (array > dtype.highest))))


def _constants(form: Form, dtype: DType) -> list[Array]:
    tensors = [x.tensor for x in form.inputs if x and x.tensor]
    if form.op == "ConstantOfShape" and "value" in form.attrs:
        tensors.append(form.attrs["value"])
    arrays = [tensor.load() for tensor in tensors if tensor.dtype is dtype]
    if form.op == "Slice" and "starts" in form.attrs and dtype is DType.INT64:
        arrays.append(np.array(form.attrs["starts"] + form.attrs["ends"]))
    return arrays


def _is_at_the_edge(value: Value) -> bool:
    graph = value.graph
    if graph is None or graph.parent is not None:
        return False
    # A pending value is checked again once it has its users.
    return value.producer is None or any(n is graph.sink or n.op == PENDING for n in value.users)


@cache
def _input_positions(schema: Schema) -> dict[str, int]:
    return {formal.name: index for index, formal in enumerate(schema.spec.inputs)}


@cache
def attribute_defaults(schema: Schema) -> dict[str, Any]:
    given = {n: a.default_value for n, a in schema.spec.attributes.items() if a.default_value.type}
    plain = {name: onnx.helper.get_attribute_value(proto) for name, proto in given.items()}
    return {name: v.decode() if isinstance(v, bytes) else v for name, v in plain.items()}


@_rule("names", "constant {}")
def constant(use: Use, names: list[str]) -> bool:
    return all(map(use.is_constant, names))


@_rule("names", "constant {} if they are floats")
def constant_if_float(use: Use, names: list[str]) -> bool:
    return not use.x.dtype.is_float or constant(use, names)


@_rule("names", "constant or dequantized {}")
def constant_or_dequantized(use: Use, names: list[str]) -> bool:
    return all(use.is_constant(n) or use.parameter(n).op == "DequantizeLinear" for n in names)


@_rule("names", "given {}")
def present(use: Use, names: list[str]) -> bool:
    return all(use.parameter(name) is not None for name in names)


@_rule("names", "no {}")
def absent(use: Use, names: list[str]) -> bool:
    return all(use.parameter(name) is None for name in names)


@_rule("values", "{}")
def values(use: Use, allowed: dict[str, list[Any]]) -> bool:
    # Only nearest-neighbor resizing reads nearest_mode.
    idle = "nearest_mode" if use.form.attrs.get("mode", "nearest") != "nearest" else ""
    return all(
        use.is_constant(name) and set(use.elements(name)) <= set(options)
        for name, options in allowed.items()
        if name != idle
    )


@_rule("limits", "{}")
def below(use: Use, limits: dict[str, int]) -> bool:
    return all(
        use.is_constant(name) and all(number < limit for number in use.elements(name))
        for name, limit in limits.items()
    )


@_rule("names", "no negative {}")
def non_negative(use: Use, names: list[str]) -> bool:
    return all(
        min(use.elements(name), default=0) >= 0
        if use.is_constant(name)
        else is_non_negative(use.parameter(name))
        for name in names
    )


@_rule("names", "symmetric {}")
def symmetric(use: Use, names: list[str]) -> bool:
    lists = [use.elements(name) for name in names] if constant(use, names) else [[0, 1]]
    return all(both[: len(both) // 2] == both[len(both) // 2 :] for both in lists)


@_rule("numbers", "rank {}")
def rank(use: Use, ranks: list[int]) -> bool:
    return use.x.rank in ranks


@_rule("numbers", "{} spatial dims")
def spatial_dims(use: Use, counts: list[int]) -> bool:
    kernel = use.form.attrs.get("kernel_shape")
    return len(kernel) in counts if kernel else rank(use, [count + 2 for count in counts])


@_rule("number", "pads on the last {} dims only", "Pad")
def padded_dims(use: Use, count: int) -> bool:
    if not constant(use, ["pads", "axes"]) or use.x.rank is None:
        return use.x.rank is not None and use.x.rank <= count
    pads = use.elements("pads")
    axes = use.elements("axes") or range(use.x.rank)
    padded = [axis % use.x.rank for axis, pad in zip([*axes, *axes], pads, strict=False) if pad]
    return all(axis >= use.x.rank - count for axis in padded)


@_rule("number", "at most {} output")
def outputs(use: Use, count: int) -> bool:
    return len(use.form.outputs) <= count


@_rule("flag", "a static shape")
def static_shape(use: Use, _: bool) -> bool:
    return use.x.static_shape is not None


@_rule("names", "{} of static shape")
def static(use: Use, names: list[str]) -> bool:
    found = map(use.parameter, names)
    return all(x.static_shape is not None for x in found if isinstance(x, Value))


@_rule("flag", "uint8 only to and from float32 and float16", "Cast")
def uint8_with_floats(use: Use, _: bool) -> bool:
    ends = {use.x.dtype, use.form.outputs[0].dtype}
    return DType.UINT8 not in ends or ends <= {DType.UINT8, DType.FLOAT32, DType.FLOAT16}


@_rule("flag", "sizes only in the mode nearest", "Resize")
def sizes_if_nearest(use: Use, _: bool) -> bool:
    return use.parameter("mode") == "nearest" or use.parameter("sizes") is None


@_rule("flag", "a static size along the axis")
def static_axis(use: Use, _: bool) -> bool:
    return use.x.shape is not None and isinstance(use.x.shape[use.parameter("axis") or 0], int)


@_rule("flag", "the same activations in both directions", "GRU", "LSTM", "RNN")
def same_activations(use: Use, _: bool) -> bool:
    names = use.form.attrs.get("activations", [])
    one_way = use.parameter("direction") != "bidirectional"
    return one_way or names[: len(names) // 2] == names[len(names) // 2 :]


@_rule("flag", "the default activations", "GRU", "LSTM", "RNN")
def default_activations(use: Use, _: bool) -> bool:
    usual = DEFAULT_ACTIVATIONS[use.form.op]
    return use.form.attrs.get("activations", usual) in (usual, usual * 2)


@_rule("flag", "branch outputs of equal rank", "If")
def equal_branch_ranks(use: Use, _: bool) -> bool:
    then, otherwise = (use.form.attrs[name].outputs for name in ("then_branch", "else_branch"))
    return all(x.rank == y.rank for x, y in zip(then, otherwise, strict=False))


@_rule("flag", "branch outputs with distinct names", "If")
def distinct_branch_outputs(use: Use, _: bool) -> bool:
    """Only another tool's file can break this: tfconv's writer names each output afresh."""
    then, otherwise = (use.form.attrs[name] for name in ("then_branch", "else_branch"))
    names = [[y.name for y in branch.outputs if y.graph is branch] for branch in (then, otherwise)]
    return not set(filter(None, names[0])) & set(names[1])


@_rule("flag", "a static scan length", "Loop")
def static_scan_length(use: Use, _: bool) -> bool:
    rows = use.form.outputs[len(use.form.inputs) - 2 :]
    count = use.form.input(0)
    is_counted = count is not None and count.is_constant
    return is_counted or all(y.shape and isinstance(y.shape[0], int) for y in rows)


@_rule("flag", "a condition that does not change", "Loop")
def fixed_condition(use: Use, _: bool) -> bool:
    body = use.form.attrs["body"]
    passed_on = body.outputs[0]
    while passed_on.producer and passed_on.op == "Identity":
        passed_on = passed_on.producer.inputs[0]
    return use.form.input(1) is None or passed_on is body.inputs[1] or passed_on.scalar is True


@_rule("flag", "carried values keep their shape", "Loop")
def fixed_carried_shapes(use: Use, _: bool) -> bool:
    body = use.form.attrs["body"]
    return all(
        x.shape == y.shape or None in (x.shape, y.shape)
        for x, y in zip(body.inputs[2:], body.outputs[1:], strict=False)
    )
