"""Gives the input dims that the user named one symbol for each name."""

from __future__ import annotations

from tfconv.config import Options
from tfconv.errors import UsageError
from tfconv.ir import Value
from tfconv.ir.dims import unknown
from tfconv.readers import SourceModel
from tfconv.readers.names import tensor_name


def name_dims(model: SourceModel, options: Options) -> None:
    """A name that stands on a dim which the source fixes means that size everywhere."""
    for name, places in _places(model, options).items():
        dims = {(x.shape or ())[axis]: x.name for x, axis in places}
        fixed = {dim: owner for dim, owner in dims.items() if isinstance(dim, int)}
        if len(fixed) > 1:
            sizes = " and ".join(f"{dim} in {owner!r}" for dim, owner in fixed.items())
            raise UsageError(f"the dim {name!r} must be one size, but the model has {sizes}")
        size = next(iter(fixed), unknown(name))
        if fixed:
            model.notes.append(f"The model fixes the dim {name!r} to {size}.")
        for x, axis in places:
            x.shape = tuple(size if i == axis else dim for i, dim in enumerate(x.shape or ()))
            x.place_variables()


def _places(model: SourceModel, options: Options) -> dict[str, list[tuple[Value, int]]]:
    """The inputs and axes that bear each name."""
    defaulted = set(map(tensor_name, options.use_default))
    specs = [spec for spec in options.inputs or () if tensor_name(spec.name) not in defaulted]
    places: dict[str, list[tuple[Value, int]]] = {}
    # Every reader puts the inputs that the user lists first, in the user's order.
    for spec, value in zip(specs, model.graph.inputs, strict=False):
        for axis, name in spec.dim_names:
            places.setdefault(name, []).append((value, axis))
    return places
