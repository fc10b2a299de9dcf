"""Tell whether a mask shows each query just the keys up to its own position."""

from __future__ import annotations

import numpy as np

from tfconv.ir import DType
from tfconv.ir.rewrite import Maybe, P, Scalar, Var, match
from tfconv.optimizer.fusions.attention.layers import Layer
from tfconv.optimizer.fusions.attention.masks import Bias, Choice, as_choice
from tfconv.optimizer.fusions.attention.views import Factor, View, leaves
from tfconv.optimizer.queries import LARGEST_MODERATE, is_filled_with

_ONES = Var().where(lambda x: is_filled_with(x, 1))
_TRIANGLE = P.Trilu(_ONES, Maybe(0), upper=0)
_COUNT = P.CumSum(_ONES, Scalar("axis"), exclusive=lambda n: not n, reverse=lambda n: not n)
_RANGE = P.Range(Scalar("start"), "_", 1)
_HOLDING_POSITIONS = (DType.INT32, DType.INT64, DType.FLOAT32)
# For each comparison: which input is the larger, and by at least how much.
_MARGINS = {"Greater": (0, 1), "GreaterOrEqual": (0, 0), "Less": (1, 1), "LessOrEqual": (1, 0)}


def is_causal(layer: Layer, term: Bias | Choice) -> bool:
    queries, keys = leaves(layer.queries), leaves(layer.keys)
    if len(queries) != 1 or len(keys) != 1 or queries[0].size != keys[0].size:
        return False
    if term.view.value.is_constant:
        return term.view.factors == queries + keys and _is_lower_triangle(term, keys[0])
    if (choice := as_choice(term)) is None:
        return False
    view, keeps = _origin(choice.view), choice.keeps
    while view.value.producer and view.value.op == "Not":
        view, keeps = _origin(view.operand(view.value.producer.inputs[0])), not keeps
    node = view.value.producer
    if node is None or any(view.size([f]) != f.size for f in queries + keys):
        return False
    if match(_TRIANGLE, view.value):
        return keeps and [leaves(axis) for axis in view.axes[-2:]] == [queries, keys]
    if node.op not in _MARGINS:
        return False
    larger, margin = _MARGINS[node.op]
    if not keeps:
        larger, margin = 1 - larger, 1 - margin
    query = _first_position(view.operand(node.inputs[larger]), queries[0])
    key = _first_position(view.operand(node.inputs[1 - larger]), keys[0])
    return query is not None and key is not None and query - key == margin


def _is_lower_triangle(term: Bias | Choice, keys: Factor) -> bool:
    if not isinstance(size := keys.size, int):
        return False
    array, visible = np.reshape(np.asarray(term.view.value.array), (size, size)), np.tri(size) > 0
    if isinstance(term, Choice):
        return np.array_equal(array == term.keeps, visible)
    is_hidden = array * term.factor < -LARGEST_MODERATE
    return not array[visible].any() and np.array_equal(is_hidden, ~visible)


def _origin(view: View) -> View:
    """Trace a tensor of positions back through Reshapes, Transposes, repeats and Casts."""
    while node := view.value.producer:
        if node.op == "Cast" and node.output.dtype in _HOLDING_POSITIONS:
            view = view.operand(node.inputs[0])
        elif earlier := view.before():
            view = earlier
        else:
            break
    return view


def _first_position(view: View, factor: Factor) -> int | None:
    """The first element, if the tensor counts up by 1 along `factor` and varies with no other."""
    view = _origin(view)
    if view.size([factor]) != factor.size or view.value.dtype not in _HOLDING_POSITIONS:
        return None
    if (found := match(_RANGE, view.value)) and view.factors == [factor]:
        return int(found["start"]) if view.value.dtype.is_integer else None
    found = match(_COUNT, view.value)
    return 1 if found and leaves(view.axes[found["axis"]]) == [factor] else None
