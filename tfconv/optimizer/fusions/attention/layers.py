"""Work out which axes of an attention layer are its batch, heads, queries and keys."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from tfconv.ir import Node, Shape, Value
from tfconv.ir.dims import exact_quotient, narrowed_broadcasts, product, variables_in
from tfconv.ir.rewrite import Constant, P, match
from tfconv.ir.shapes import ShapeEnv
from tfconv.optimizer.fusions.attention.paths import Link, Path, data_users
from tfconv.optimizer.fusions.attention.views import (
    VIEW_OPS,
    Factor,
    Group,
    View,
    leaves,
    new_axis,
    size_of,
    unfused,
)
from tfconv.optimizer.fusions.products import finite_number

DENSE = P.Add(P.MatMul("x", Constant()).through("Reshape"), Constant())


class Step(NamedTuple):
    """The Softmax, or an elementwise node on the scores or the weights."""

    node: Node
    position: int
    operands: dict[int, View]
    """Its other inputs, by position."""


@dataclass(frozen=True)
class Layer:
    q: View
    k: View
    v: View
    result: View
    scale: float
    """What multiplies the queries and the keys before their product."""
    steps: list[Step]
    batch: Group
    kv_heads: Group
    repeats: Group
    """The query heads that share one head of keys and values."""
    queries: Group
    keys: Group
    depth: Group
    value_depth: Group
    tensors: list[Value]
    """Values from before the layer, which have its sizes."""

    @property
    def heads(self) -> Group:
        return [*self.kv_heads, *self.repeats]

    @property
    def score_axes(self) -> list[Group]:
        return [self.batch, self.heads, self.queries, self.keys]


def read_layer(path: Path) -> Layer:
    """Raises Declined if the path does not compute attention alone."""
    if any(data_users(x.input) != [x.node] or x.node.inputs.count(x.input) > 1 for x in path.links):
        raise unfused("its scores or weights are also used elsewhere")
    *links, mix = path.links
    shapes = _sizes_if_not_empty(path)
    start = View(mix.node.output, [], shapes)
    mixed = replace(start, axes=[new_axis(dim) for dim in start.shape_of(start.value)])
    left, right, keys = _operands(mixed, mix.node)
    weights, v = (right, left) if mix.position else (left, right)
    scores, steps = _walk_back(weights, links, keys)
    q, k, depth = _operands(scores, path.scores)
    if set(leaves(keys)) & set(q.factors):
        q, k = k, q
    if not keys or set(leaves(keys)) & set(q.factors):
        raise unfused("it has one key, or its Softmax is not over the keys")
    queries = _queries([f for f in weights.factors if f not in k.factors + v.factors], weights)
    tensors = [view.value for step in steps for view in step.operands.values()]
    (q, q_scale), (k, k_scale) = _traced(q, tensors), _traced(k, tensors)
    v, _ = _traced(v, tensors, scaled=False)
    result = _result(mixed, path.tail)
    others = [f for f in weights.factors if f not in leaves(queries, keys)]
    repeats = [f for f in others if isinstance(f.size, int) and f not in k.factors + v.factors]
    shared = [f for f in others if f not in repeats]
    heads = _heads(shared, q, queries, is_batched=len(mixed.axes) > 3 and bool(mixed.axes[0]))
    if len(shared) == 1 and repeats and shared[0] not in leaves(mixed.axes[0]):
        heads = shared if isinstance(shared[0].size, int) else []
    value_depth = [f for f in mixed.factors if f not in weights.factors]
    if not all(isinstance(size_of(group), int) for group in (depth, value_depth)):
        raise unfused("the size of a head is not known before run time")
    batch = [f for f in shared if f not in heads]
    roles = batch, heads, repeats, queries, keys, depth, value_depth
    return Layer(q, k, v, result, q_scale * k_scale, steps, *roles, tensors)


def _sizes_if_not_empty(path: Path) -> ShapeEnv:
    """What the layer's Reshapes and products require of its sizes, unless a tensor is empty."""
    nodes = [link.node for link in path.links] + path.tail
    mix = path.links[-1].node
    for x in (*path.scores.inputs, *mix.inputs):
        while x.producer and x.op in VIEW_OPS and x.producer not in nodes:
            nodes.insert(0, x.producer)
            x = x.producer.inputs[0]
    shapes = ShapeEnv()
    for node in nodes:
        before, after = node.inputs[0].shape, node.output.shape
        if node.op == "Reshape" and before and after:
            _equate_products(shapes, before, after)
    return shapes


def _equate_products(shapes: ShapeEnv, before: Shape, after: Shape) -> None:
    before, after = tuple(map(shapes.resolve, before)), tuple(map(shapes.resolve, after))
    if product(before) == product(after):
        return
    narrowed, trial = narrowed_broadcasts(before, after), ShapeEnv()
    for variable, dim in narrowed.items():
        trial.assume(variable, dim)
    solved = narrowed if trial.resolve(product(before)) == product(after) else {}
    for variable in () if narrowed else variables_in(after):  # One that stands for a -1.
        others = exact_quotient(product(after), variable.symbol)
        size = exact_quotient(product(before), others) if others and variable.function else None
        if size is not None and variable not in variables_in(before):
            solved[variable] = size
    for variable, dim in solved.items():
        shapes.assume(variable, dim)


def _operands(result: View, matmul: Node) -> tuple[View, View, Group]:
    """The views of a MatMul's inputs, and the axis that it sums over."""
    a, b = matmul.inputs
    *leading, rows, columns = result.axes
    inner = new_axis(result.shape_of(a)[-1])
    left = result.operand(a, [*leading, rows, inner])
    return left, result.operand(b, [*leading, inner, columns]), inner


def _walk_back(view: View, links: list[Link], keys: Group) -> tuple[View, list[Step]]:
    """The view of the scores, from that of the weights, and the steps between them in order."""
    steps = []
    for node, position in reversed(links):
        if node.op in VIEW_OPS:
            if (earlier := view.before()) is None:
                raise unfused("its axes cannot be followed through its Reshapes")
            view = earlier
            continue
        if node.op == "Softmax":
            axis = leaves(view.axes[node.attrs["axis"]])
            if axis != leaves(keys) or view.size(axis) != size_of(keys):
                raise unfused("its Softmax is not over the keys")
        operands = {i: view.operand(x) for i, x in enumerate(node.inputs) if x}
        view = operands.pop(position)
        steps.append(Step(node, position, operands))
    return view, steps[::-1]


def _queries(candidates: list[Factor], weights: View) -> Group:
    """Choose the query axis: the longest of the factors that keys and values lack."""
    first = leaves(weights.axes[0]) if len(weights.axes) > 2 else []
    candidates = [factor for factor in candidates if factor not in first]
    return sorted(candidates, key=lambda f: f.size if isinstance(f.size, int) else math.inf)[-1:]


def _traced(view: View, tensors: list[Value], *, scaled: bool = True) -> tuple[View, float]:
    """Trace a view back through layout ops and scalings. Returns its source and the total scale."""
    scale, earliest = 1.0, view
    while node := view.value.producer:
        tensors.insert(0, view.value)
        if scaled and (found := scalar_factor(node)):
            earliest = view = view.operand(found[0])
            scale *= found[1]
            continue
        checks_size = node.op == "Reshape" and narrowed_broadcasts(
            node.inputs[0].shape or (), node.output.shape or ()
        )
        if checks_size or (earlier := view.before()) is None:
            break
        # Before a Squeeze the axes are out of place, and a Reshape could not copy their sizes.
        view, earliest = earlier, earliest if node.op == "Squeeze" else earlier
    # Measuring a projection would keep it from being fused with what follows.
    projection = match(DENSE, earliest.value)
    tensors[:0] = [projection["x"], earliest.value] if projection else [earliest.value]
    return earliest, scale


def scalar_factor(node: Node) -> tuple[Value, float] | None:
    """The input and the positive number that `node` multiplies it by, if that is what it does."""
    if node.op not in ("Mul", "Div"):
        return None
    for x, y in (node.inputs, node.inputs[::-1])[: 1 + (node.op == "Mul")]:
        if (number := finite_number(y, x) or 0) > 0:
            return x, number if node.op == "Mul" else 1 / number
    return None


def _result(view: View, tail: list[Node]) -> View:
    for node in tail:
        if node.output.shape is None or (later := view.after(node)) is None:
            break
        view = later
    return view


def _heads(shared: list[Factor], q: View, queries: Group, *, is_batched: bool) -> list[Factor]:
    """Which of the factors that queries and keys share are heads. The rest are the batch."""
    static = [factor for factor in shared if isinstance(factor.size, int)]
    order = q.factors
    last_query = max((order.index(f) for f in leaves(queries) if f in order), default=len(order))
    if inner := [factor for factor in static if factor in order[last_query:]]:
        return inner
    is_head = len(shared) > 1 or (len(q.axes) > 3 and not is_batched)
    return [factor for factor in shared[-1:] if factor in static and is_head]
