"""Replaces the inputs in `set_inputs` by constants, and folds the scalars that follow from them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from tfconv.config import InputSpec, Options
from tfconv.errors import UsageError
from tfconv.ir import Array, DType, Tensor, Value
from tfconv.ir import replace as replace_value
from tfconv.ir.graph import describe_shape
from tfconv.ir.tensor import strings
from tfconv.pipeline.loading import fold
from tfconv.readers import SourceModel
from tfconv.readers.names import not_found, tensor_name
from tfconv.rewriters.editing import pass_on, through_identities

# What stands between a flag and the branch that it picks.
_PREDICATE_OPS = frozenset(
    """Cast Equal Greater GreaterEqual Identity Less LessEqual LogicalAnd LogicalNot LogicalOr
    NotEqual Reshape Squeeze""".split()
)


def with_fixed_inputs_listed(options: Options) -> Options:
    """A list of inputs need not repeat those that are set."""
    if not (options.inputs and options.set_inputs):
        return options
    listed = {tensor_name(spec.name) for spec in options.inputs}
    more = [InputSpec(name) for name in options.set_inputs if tensor_name(name) not in listed]
    return replace(options, inputs=(*options.inputs, *more))


def fix_inputs(model: SourceModel, options: Options) -> None:
    if not options.set_inputs:
        return
    inputs = {value.name: value for value in model.graph.inputs}
    known = {tensor_name(name): value for name, value in inputs.items()}
    known |= {alias: inputs[name] for alias, name in model.aliases.items() if name in inputs}
    known |= {tensor_name(spec.name): inputs[name] for name, spec in model.asked.items()}
    fixed: dict[str, Array] = {}
    for name, given in options.set_inputs.items():
        if (value := known.get(tensor_name(name))) is None:
            raise not_found("input", name, inputs)
        if value.name in fixed:
            raise UsageError(f"--set-inputs gives {value.name!r} two values")
        fixed[value.name] = _as_array(value, given)
        constant = Value.constant(Tensor.of(fixed[value.name]), value.name)
        replace_value(value, constant)
        model.graph.inputs.remove(value)
        _fold_predicates(constant)
    model.original = replace(model.original, fixed=fixed)


def drop_unread_inputs(model: SourceModel, options: Options) -> None:
    """Those that were found and not asked for, and that only a branch now gone has read."""
    original = model.original
    if options.set_inputs and not original.signature and original.concrete_function is None:
        kept = {*model.asked, *model.state}
        model.graph.inputs = [x for x in model.graph.inputs if x.users or x.name in kept]


def _as_array(value: Value, given: Any) -> Array:
    """A single number fills an input whose shape is fixed."""
    wanted = f"{value.name!r}, which is {value.dtype}{describe_shape(value.shape)}"
    misfit = UsageError(f"{given!r} does not fit the input {wanted}")
    try:
        array = np.asarray(given)
        if value.dtype is DType.STRING:
            array = strings(array.tolist() if array.dtype.kind in "SO" else array.astype(str))
        elif array.dtype.kind not in "biuf":
            raise misfit
        else:
            with np.errstate(all="ignore"):
                exact, array = array, array.astype(value.dtype.numpy)
            is_near = value.dtype.is_float and (np.isinf(array) == np.isinf(exact)).all()
            if not is_near and (array != exact).any():
                raise misfit
    except ValueError as error:  # Lists of unequal lengths.
        raise misfit from error
    if array.ndim == 0 and value.static_shape:
        array = np.full(value.static_shape, array, array.dtype)
    if value.shape is not None and (
        array.ndim != len(value.shape)
        or any(isinstance(n, int) and n != m for n, m in zip(value.shape, array.shape, strict=True))
    ):
        raise misfit
    return array


def _fold_predicates(constant: Value) -> None:
    """So that the rewriters drop a training branch before they take its writes for state."""
    pending = [constant]
    while pending:
        for node in list(pending.pop().users):
            tensors = [through_identities(x).tensor for x in node.inputs]
            if node.op not in _PREDICATE_OPS or not all(tensors):
                continue
            if result := fold(node.output, [tensor for tensor in tensors if tensor]):
                pass_on(node, [Value.constant(result)], node.after)
                pending.append(node.output)
