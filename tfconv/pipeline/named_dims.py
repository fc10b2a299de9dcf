"""Gives the input dims that the user named one symbol for each name."""

from __future__ import annotations

from tfconv.errors import UsageError
from tfconv.ir import Value
from tfconv.ir.dims import unknown
from tfconv.readers import SourceModel


def name_dims(model: SourceModel) -> None:
    """Give all dims of one name one symbol, or the size that the source fixes for any of them."""
    for name, places in _places(model).items():
        dims = {(x.shape or ())[axis]: x.name for x, axis in places}
        fixed = {dim: owner for dim, owner in dims.items() if isinstance(dim, int)}
        if len(fixed) > 1:
            sizes = " and ".join(f"{dim} in {owner!r}" for dim, owner in fixed.items())
            raise UsageError(f"the dim {name!r} must be one size, but the model has {sizes}")
        size = next(iter(fixed), unknown(name))
        for x, axis in places:
            x.shape = tuple(size if i == axis else dim for i, dim in enumerate(x.shape or ()))
            x.place_variables()


def _places(model: SourceModel) -> dict[str, list[tuple[Value, int]]]:
    """The inputs and axes that bear each name."""
    places: dict[str, list[tuple[Value, int]]] = {}
    for value in model.graph.inputs:
        for axis, name in model.asked[value.name].dim_names if value.name in model.asked else ():
            places.setdefault(name, []).append((value, axis))
    return places
