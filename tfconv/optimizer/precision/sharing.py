"""Store a weight once, though the model reads it in several layouts, as a tied embedding is."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

from tfconv.ir import Builder, Node, Value
from tfconv.ir.graph import replace
from tfconv.ir.idioms import move_axis
from tfconv.ir.rewrite import OnnxStage
from tfconv.optimizer.layout.orders import inverse, moves_data
from tfconv.optimizer.precision.recipes import VIEWS, Recipes, Step, unfolded
from tfconv.target import profile_of

_PRODUCTS = ("Gemm", "MatMul")


class _View(NamedTuple):
    """`weight` is `root` after `steps`, which only rearrange it."""

    weight: Value
    root: Value
    steps: list[Step]


def store_weights_once(stage: OnnxStage) -> bool:
    """A product keeps its own layout, since runtimes pack and quantize only a stored operand."""
    recipes = Recipes(stage.context)
    changed = _take_scales_out(stage, recipes)
    groups: dict[Value, list[_View]] = defaultdict(list)
    for weight in _weights(stage):
        view = _view(recipes, weight)
        groups[view.root].append(view)
    for views in groups.values():
        stored = min(views, key=lambda view: all(x.op == "Gather" for x in view.weight.users))
        for view in views:
            for user in list(view.weight.users) if view is not stored else ():
                changed |= _read_from(stage.builder(user), user, view, stored)
    return changed


def columns_as_rows(b: Builder, matrix: Value, indices: Value) -> Value:
    """What a Gather of rows gives for the transpose of `matrix`."""
    return move_axis(b, b.Gather(matrix, indices, axis=1), 0, -1)


def _weights(stage: OnnxStage) -> list[Value]:
    operands = dict.fromkeys(x for node in stage.nodes() for x in node.inputs if x)
    return [x for x in operands if x.tensor and x.tensor.is_large]


def _view(recipes: Recipes, weight: Value) -> _View:
    root, steps = weight, list[Step]()
    while (step := recipes.last_step(root)) and step.op in VIEWS:
        root, steps = step.source, [step, *steps]
    return _View(weight, root, steps)


def _take_scales_out(stage: OnnxStage, recipes: Recipes) -> bool:
    """A scale that a product has absorbed makes a second copy of a shared weight."""
    weights = _weights(stage)
    steps = {x: step for x in weights if (step := recipes.last_step(x)) and step.op == "Mul"}
    roots = {x: _view(recipes, steps[x].source if x in steps else x).root for x in weights}
    counts, changed = Counter(roots.values()), False
    for weight, step in steps.items():
        plain, scale = step.inputs
        if counts[roots[weight]] == 1 or plain.rank != 2 or scale.rank != 1:
            continue
        for user in list(weight.users):
            if user.op in _PRODUCTS and not user.attrs and user.inputs[1] is weight:
                b = stage.builder(user)
                product = b.Mul(b.MatMul(user.inputs[0], plain), scale)
                replace(
                    user.output, b.Add(product, *user.inputs[2:]) if user.inputs[2:] else product
                )
                changed = True
    if changed:
        stage.invalidate()
    return changed


def _read_from(b: Builder, user: Node, view: _View, stored: _View) -> bool:
    """Make `user` read the stored layout, if the target is sure to take that."""
    weight = view.weight
    if user.op not in ("Gather", *_PRODUCTS) or not b.target.has("Transpose", weight.dtype):
        return False
    if user.op in _PRODUCTS and user.op in profile_of(b).limits:
        return False  # A limit may be that the weights are constants.
    is_lookup = user.op == "Gather" and user.inputs[0] is weight and user.attrs["axis"] == 0
    turns = {_is_transposed(view), _is_transposed(stored)}
    if is_lookup and turns == {True, False} and user.inputs[1].shape is not None:
        replace(user.output, columns_as_rows(b, stored.weight, user.inputs[1]))
    else:
        steps = [*(_undone(b, step) for step in reversed(stored.steps)), *view.steps]
        computed = unfolded(b, stored.weight, steps)
        user.set_inputs(computed if x is weight else x for x in user.inputs)
    return True


def _is_transposed(view: _View) -> bool | None:
    """Whether a 2-D view transposes its root. None if it rearranges it in another way."""
    shapes = [view.root.static_shape, *(step.result.static_shape for step in view.steps)]
    sizes = [[n for n in shape or () if n != 1] for shape in shapes]
    if view.weight.rank != 2 or any(len(each) != 2 for each in sizes):
        return None
    is_transposed = False
    for step, before, after in zip(view.steps, sizes, sizes[1:], strict=False):
        if step.op == "Transpose":
            is_transposed ^= moves_data(step.source.shape, step.attrs["perm"])
        elif before != after:
            return None
    return is_transposed


def _undone(b: Builder, step: Step) -> Step:
    if step.op == "Transpose":
        return Step(step.op, (step.result,), {"perm": inverse(step.attrs["perm"])}, step.source)
    return Step("Reshape", (step.result, b.const(step.source.static_shape)), {}, step.source)
