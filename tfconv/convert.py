"""tf2onnx's `from_*` calls, with its arguments and its names for inputs and outputs.

Each returns `(model_proto, external_storage)`. docs/migrating.md lists what differs. New code is
better served by `tfconv.convert_graph`.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeAlias

import tfconv
from tfconv.config.names import parse_inputs
from tfconv.errors import UnsupportedModelError, UsageError

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["ExternalStorage", "from_function", "from_graph_def", "from_keras", "from_tflite"]


@dataclass(frozen=True)
class ExternalStorage:
    """The files to put beside a large model, by name."""

    name_to_tensor_data: dict[str, bytes]


_Result: TypeAlias = "tuple[ModelProto, ExternalStorage | None]"
_Names: TypeAlias = Sequence[str] | None


def from_keras(
    model: Any,
    input_signature: Any = None,
    opset: int | None = None,
    custom_ops: Mapping[str, str] | None = None,
    custom_op_handlers: Any = None,
    custom_rewriter: Any = None,
    inputs_as_nchw: _Names = None,
    outputs_as_nchw: _Names = None,
    extra_opset: Sequence[Any] | None = None,
    shape_override: Mapping[str, Any] | None = None,
    target: str | _Names = None,
    large_model: bool = False,
    output_path: Any = None,
    optimizers: Mapping[str, Any] | None = None,
    *,
    verify: bool = True,
    require_verified: bool = False,
    expose_state: bool | None = None,
) -> _Result:
    """Convert a Keras 2 or Keras 3 model."""
    arguments = SimpleNamespace(**locals())
    specs = input_signature and _named_specs(input_signature)
    return _convert(
        model,
        arguments,
        inputs=_overridden(_flat(specs or getattr(model, "inputs", None) or []), shape_override),
        input_signature=specs,
        rename_outputs=_keras_output_names(model, specs),
        optimize=optimizers != {},
    )


def from_function(
    function: Any,
    input_signature: Any = None,
    opset: int | None = None,
    custom_ops: Mapping[str, str] | None = None,
    custom_op_handlers: Any = None,
    custom_rewriter: Any = None,
    inputs_as_nchw: _Names = None,
    outputs_as_nchw: _Names = None,
    extra_opset: Sequence[Any] | None = None,
    shape_override: Mapping[str, Any] | None = None,
    target: str | _Names = None,
    large_model: bool = False,
    output_path: Any = None,
    *,
    verify: bool = True,
    require_verified: bool = False,
    expose_state: bool | None = None,
) -> _Result:
    """Convert a `tf.function`."""
    arguments = SimpleNamespace(**locals())
    if input_signature is None or not hasattr(function, "get_concrete_function"):
        raise UsageError("from_function needs a tf.function, and a tf.TensorSpec for each input")
    concrete = function.get_concrete_function(*_as_list(input_signature))
    inputs = _overridden(_flat(concrete.structured_input_signature), shape_override)
    if isinstance(concrete.structured_outputs, dict):
        return _convert(concrete, arguments, inputs=inputs)
    names = [tensor.name for tensor in concrete.outputs]
    return _convert(concrete, arguments, inputs=inputs, rename_outputs=names)


def from_graph_def(
    graph_def: Any,
    name: str | None = None,
    input_names: _Names = None,
    output_names: _Names = None,
    opset: int | None = None,
    custom_ops: Mapping[str, str] | None = None,
    custom_op_handlers: Any = None,
    custom_rewriter: Any = None,
    inputs_as_nchw: _Names = None,
    outputs_as_nchw: _Names = None,
    extra_opset: Sequence[Any] | None = None,
    shape_override: Mapping[str, Any] | None = None,
    target: str | _Names = None,
    large_model: bool = False,
    tensors_to_rename: Mapping[str, str] | None = None,
    output_path: Any = None,
    *,
    verify: bool = True,
    require_verified: bool = False,
    expose_state: bool | None = None,
) -> _Result:
    """Convert a frozen `GraphDef`."""
    arguments = SimpleNamespace(**locals())
    renamed = tensors_to_rename or {}
    return _convert(
        graph_def,
        arguments,
        name=name,
        inputs=_with_shapes(input_names, shape_override),
        outputs=output_names,
        rename_inputs={old: renamed[old] for old in input_names or () if old in renamed},
        rename_outputs={old: renamed[old] for old in output_names or () if old in renamed},
    )


def from_tflite(
    tflite_path: Any,
    input_names: _Names = None,
    output_names: _Names = None,
    opset: int | None = None,
    custom_ops: Mapping[str, str] | None = None,
    custom_op_handlers: Any = None,
    custom_rewriter: Any = None,
    inputs_as_nchw: _Names = None,
    outputs_as_nchw: _Names = None,
    extra_opset: Sequence[Any] | None = None,
    shape_override: Mapping[str, Any] | None = None,
    target: str | _Names = None,
    large_model: bool = False,
    output_path: Any = None,
    *,
    verify: bool = True,
    require_verified: bool = False,
    expose_state: bool | None = None,
) -> _Result:
    """Convert a `.tflite` file."""
    arguments = SimpleNamespace(**locals())
    inputs = _with_shapes(input_names or list(shape_override or ()), shape_override)
    return _convert(
        tflite_path, arguments, inputs=inputs, outputs=output_names, use_graph_names=True
    )


def _convert(source: Any, given: SimpleNamespace, **settings: Any) -> _Result:
    """`given` holds the arguments that all four calls take."""
    if given.custom_op_handlers or given.custom_rewriter:
        raise UsageError(
            "custom_op_handlers and custom_rewriter edit tf2onnx's own graphs; "
            "pass handlers= to tfconv.convert_graph() instead"
        )
    targets = given.target.split(",") if isinstance(given.target, str) else list(given.target or ())
    if len(targets) > 1:
        raise UsageError(f"give one target, not {targets}")
    try:
        conversion = tfconv.convert_graph(
            source,
            opset=given.opset or None,  # tf2onnx takes 0 for the default.
            target=targets[0] if targets else None,
            custom_ops=given.custom_ops or (),
            extra_opsets={entry.domain: entry.version for entry in given.extra_opset or ()},
            inputs_as_nchw=given.inputs_as_nchw or (),
            outputs_as_nchw=given.outputs_as_nchw or (),
            verify=given.verify,
            require_verified=given.require_verified,
            expose_state=given.expose_state,
            **settings,
        )
    except UnsupportedModelError as error:
        raise _advising_shape_override(error) from error.__cause__
    is_unverified = given.verify and conversion.verification.status != "verified"
    for message in [*conversion.notes, *[str(conversion.verification)] * is_unverified]:
        warnings.warn(message, stacklevel=3)  # These calls return no object that could hold it.
    if given.output_path:
        conversion.save(given.output_path, external_data=given.large_model)
    if not given.large_model:
        return conversion.model, None
    model, location = conversion.onnx_model, "weights.data"
    storage = ExternalStorage({location: b"".join(model.data_chunks())})
    return model.with_external_data(location), storage


def _advising_shape_override(refusal: UnsupportedModelError) -> UnsupportedModelError:
    """The refusal, with `shape_override` in place of an `--inputs` that only gives shapes."""
    from tfconv.ir.idioms import GIVE_SHAPES
    from tfconv.pipeline.advice import WITH_SHAPES

    def as_keyword(flag: re.Match[str]) -> str:
        shapes = {x.name: list(x.shape) for x in parse_inputs(flag[1]) if x.shape is not None}
        return f"shape_override={shapes}"

    remedy, advice = GIVE_SHAPES.replace("--inputs", "shape_override"), refusal.advice
    if advice.startswith(WITH_SHAPES):
        advice = re.sub(r"--inputs '([^']*)'", as_keyword, advice)
    problems = [x._replace(remedy=x.remedy.replace(GIVE_SHAPES, remedy)) for x in refusal.problems]
    return UnsupportedModelError(problems, refusal.opset, refusal.cut, advice)


def _with_shapes(names: _Names, shapes: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """The input names, each with its shape from `shape_override`. Other entries are ignored."""
    by_node = {name.removesuffix(":0"): shape for name, shape in (shapes or {}).items()}
    return {name: by_node.get(name.removesuffix(":0")) for name in names or ()} or None


def _overridden(tensors: list[Any], shapes: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """The inputs of a model or a function, if any is given another shape."""
    names = [x.name for x in tensors if hasattr(x, "shape") and hasattr(x, "name")]
    return _with_shapes(names, shapes) if shapes else None


def _flat(structure: Any) -> list[Any]:
    import tensorflow as tf

    return tf.nest.flatten(structure)


def _as_list(input_signature: Any) -> list[Any]:
    return list(input_signature) if isinstance(input_signature, list | tuple) else [input_signature]


def _named_specs(input_signature: Any) -> list[Any]:
    """A spec without a name is called by its place, as in `args_0_1` and `args_1_mask`."""

    def named(spec: Any, name: str) -> Any:
        if isinstance(spec, dict):
            return {key: named(each, f"{name}_{key}") for key, each in spec.items()}
        if type(spec) in (list, tuple):
            return type(spec)(named(each, f"{name}_{i}") for i, each in enumerate(spec))
        is_unnamed_tensor = getattr(spec, "name", "") is None
        return type(spec)(spec.shape, spec.dtype, name) if is_unnamed_tensor else spec

    return [named(spec, f"args_{i}") for i, spec in enumerate(_as_list(input_signature))]


def _keras_output_names(model: Any, specs: list[Any] | None) -> Sequence[str] | dict[str, str]:
    """The renaming from tfconv's names to tf2onnx's."""
    if isinstance(outputs := getattr(model, "output", None), dict):
        return dict(zip(sorted(outputs), model.output_names, strict=False))
    if getattr(model, "output_names", None) or type(model).__name__ == "Sequential":
        return ()
    import tensorflow as tf

    is_keras_2 = hasattr(model, "save_spec")
    specs = specs or (is_keras_2 and (model.save_spec() or [None])[0]) or None
    if specs is None:
        return ()
    traced = tf.function(lambda x: model(x, training=False), autograph=False)
    concrete = traced.get_concrete_function(specs[0] if len(specs) == 1 else specs)
    if isinstance(concrete.structured_outputs, dict):
        return ()
    return [f"output_{i}" if is_keras_2 else y.name for i, y in enumerate(concrete.outputs, 1)]


if __name__ == "__main__":
    from tfconv.cli import run

    run()
