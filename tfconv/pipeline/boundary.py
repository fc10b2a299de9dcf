"""The ONNX model's inputs and outputs: their names, layouts, dtypes and ranks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tfconv.config import Boundary, Options
from tfconv.errors import Problem, UnsupportedModelError, UsageError
from tfconv.ir import Builder, Context, DType, Graph, Origin, Shape, Value, replace
from tfconv.ir.idioms import GIVE_SHAPES, cast, move_axis
from tfconv.pipeline.batch import plan_batch
from tfconv.readers.model import SourceModel


def plan_boundary(model: SourceModel, options: Options) -> Boundary:
    inputs = [value.name for value in model.graph.inputs]
    new_inputs = _renaming(inputs, options.rename_inputs, "input", len(model.state))
    new_outputs = _renaming(model.output_names, options.rename_outputs, "output", len(model.state))
    taken = {new_inputs.get(v.name, v.name): v for v in model.graph.inputs}
    for name, value in zip(model.output_names, model.graph.outputs, strict=True):
        wanted = free = new_outputs.get(name, name)
        while taken.setdefault(free, value) is not value:
            free += "_out"
        if free != wanted:
            new_outputs[name] = free
            model.notes.append(f"output {wanted!r} is named {free!r}: ONNX names must differ")
    tensors = model.original.feeds | model.original.fetches
    aliases = {tensor: name for name, tensor in tensors.items()} | model.aliases
    input_aliases, output_aliases = (aliases | _inverted(new) for new in (new_inputs, new_outputs))
    int64_inputs = _chosen(inputs, input_aliases, options.inputs_as_int64, "input")
    _require_integers(model, int64_inputs)
    return Boundary(
        new_inputs,
        new_outputs,
        _chosen(inputs, input_aliases, options.inputs_as_nchw, "input"),
        _chosen(model.output_names, output_aliases, options.outputs_as_nchw, "output"),
        int64_inputs,
        plan_batch(model),
    )


def apply_boundary(
    graph: Graph, output_names: Sequence[str], boundary: Boundary, context: Context
) -> list[str]:
    """Rename, transpose and cast the inputs and outputs. Returns the outputs' new names."""
    inputs, graph.inputs = graph.inputs, []
    for value in inputs:
        name = boundary.input_names.get(value.name, value.name)
        dtype = DType.INT64 if value.name in boundary.int64_inputs else value.dtype
        b = Builder(context, graph, Origin("input", name))
        if value.name in boundary.channels_first_inputs:
            batch, *sizes, channels = _image_shape(value, value.name)
            fed = graph.add_input(dtype, (batch, channels, *sizes), name)
            replace(value, move_axis(b, cast(b, fed, value.dtype), 1, -1))
        elif dtype is not value.dtype:
            replace(value, cast(b, graph.add_input(dtype, value.shape, name), value.dtype))
        else:
            value.name = name
            graph.inputs.append(value)
    outputs = []
    for name, value in zip(output_names, graph.outputs, strict=True):
        if name in boundary.channels_first_outputs:
            _image_shape(value, name)
            value = move_axis(Builder(context, graph, Origin("output", name)), value, -1, 1)
        outputs.append(value)
    graph.outputs = outputs
    graph.prune()
    return [boundary.output_names.get(name, name) for name in output_names]


def require_input_ranks(inputs: Sequence[Value]) -> None:
    problems = []
    for value in inputs:
        if value.dtype.is_complex or value.dtype.is_handle:
            cause = f"has the dtype {value.dtype}, which an ONNX model cannot be fed"
            problems.append(Problem("input", value.name, cause, remedy="choose other --inputs"))
        elif value.shape is None:
            problems.append(Problem("input", value.name, "has an unknown rank", remedy=GIVE_SHAPES))
    if problems:
        raise UnsupportedModelError(problems)


def require_output_ranks(outputs: Sequence[Value]) -> None:
    """ONNX has no way to declare an output whose rank is open."""
    cause = "gives an output a rank that is known only at run time"
    origins = dict.fromkeys(_origin(_first_unranked(v)) for v in outputs if v.shape is None)
    if origins:
        raise UnsupportedModelError([Problem(*o, cause, remedy=GIVE_SHAPES) for o in origins])


def assume_output_ranks(outputs: Sequence[Value], context: Context) -> None:
    """Give the outputs after a custom op its input's rank, since ONNX must declare one."""
    for value in outputs:
        if value.shape is None and (node := _first_unranked(value).producer):
            rank = next((x.rank or 0 for x in node.inputs if x), 0)
            context.shapes.refine(value.graph or node.graph, value, [None] * rank)
            Builder(context, node.graph, node.origin).note(
                f"has no known shape, so an output after it is declared with the rank {rank} "
                "of its input; a runtime may warn if that is wrong"
            )


def _require_integers(model: SourceModel, names: frozenset[str]) -> None:
    for value in model.graph.inputs:
        if value.name not in names or value.dtype is DType.INT64:
            continue
        if not value.dtype.is_integer and value.dtype is not DType.BOOL:
            raise UsageError(
                f"{value.name!r} is {value.dtype}; only integer and bool inputs can come as int64"
            )
        if value.name in model.state:
            raise UsageError(f"{value.name!r} is state, so it keeps the dtype of its output")


def _first_unranked(value: Value) -> Value:
    while value.producer and (
        unranked := [x for x in value.producer.inputs if x and x.shape is None]
    ):
        value = unranked[0]
    return value


def _origin(value: Value) -> Origin:
    return value.producer.origin if value.producer else Origin("input", value.name)


def _image_shape(value: Value, name: str) -> Shape:
    if value.shape is None or len(value.shape) < 3:
        raise UsageError(f"{name!r} has rank {value.rank}; channels first needs rank 3 or more")
    return value.shape


def _renaming(
    names: Sequence[str], new: Sequence[str] | Mapping[str, str], kind: str, states: int
) -> dict[str, str]:
    """A list of new names may leave out the exposed state, which is the last `states` names."""
    if isinstance(new, Mapping):
        renamed = {_resolve(name, names, {}, kind): to for name, to in new.items()}
    else:
        if new and len(new) not in (len(names), len(names) - states):
            raise UsageError(
                f"give one new name for each of the {kind}s {list(names)}, not {len(new)}"
            )
        renamed = dict(zip(names, new, strict=False))
    if len({renamed.get(name, name) for name in names}) < len(names):
        raise UsageError(f"two {kind}s would have the same name")
    return renamed


def _chosen(
    names: Sequence[str], aliases: Mapping[str, str], wanted: Sequence[str], kind: str
) -> frozenset[str]:
    return frozenset(_resolve(name, names, aliases, kind) for name in wanted)


def _resolve(wanted: str, names: Sequence[str], aliases: Mapping[str, str], kind: str) -> str:
    """The source's name for what the user called `wanted`."""
    by_alias = {alias: name for alias, name in aliases.items() if name in names}
    by_alias |= {name: name for name in names}
    for candidate in (wanted, f"{wanted}:0", wanted.removesuffix(":0")):
        if candidate in by_alias:
            return by_alias[candidate]
    raise UsageError(f"the model has no {kind} {wanted!r}; it has {', '.join(map(repr, names))}")


def _inverted(renamed: Mapping[str, str]) -> dict[str, str]:
    return {new: old for old, new in renamed.items()}
