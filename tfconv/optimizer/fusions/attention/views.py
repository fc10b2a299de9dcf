"""Follow a tensor's axes through Reshapes, Transposes, repeats and broadcasts.

Each axis is a product of factors, such as the batch and the heads. Two tensors that share a factor
index the same thing with it, however each of them is laid out.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from tfconv.ir import Dim, Node, Shape, Value
from tfconv.ir.dims import exact_quotient, product
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.rewrite import Declined
from tfconv.ir.shapes import ShapeEnv
from tfconv.optimizer.simplify.measuring import SizeBuilder
from tfconv.optimizer.simplify.upsampling import NEAREST

VIEW_OPS = frozenset({"Transpose", *ops_with(Trait.RESHAPES)})


def unfused(reason: str) -> Declined:
    return Declined(f"is not fused into Attention: {reason}")


@dataclass(eq=False)
class Factor:
    """One factor of an axis's size, such as the heads. A Reshape may split it into `parts`."""

    size: Dim
    parts: Sequence[Factor] = ()
    can_split: bool = True


Group: TypeAlias = Sequence[Factor]


def leaves(*groups: Group) -> list[Factor]:
    """The factors, with each one that has been split replaced by its parts."""
    return [leaf for group in groups for f in group for leaf in leaves(f.parts) or [f]]


def size_of(group: Group) -> Dim:
    return product(factor.size for factor in group)


def new_axis(size: Dim) -> Group:
    return [] if size == 1 else [Factor(size)]


@dataclass(frozen=True)
class View:
    """A tensor, and the factors of each of its axes. An axis of size 1 has none."""

    value: Value
    axes: Sequence[Group]
    shapes: ShapeEnv
    stretched: Mapping[Factor, Dim] = field(default_factory=dict)
    """Its own size for each factor along which it may be broadcast at run time."""

    @property
    def factors(self) -> list[Factor]:
        return leaves(*self.axes)

    def size(self, group: Group) -> Dim:
        return product(self.stretched.get(factor, factor.size) for factor in group)

    def shape_of(self, x: Value) -> Shape:
        if x.shape is None or 0 in x.shape:
            raise unfused("a tensor in it is empty, or has an unknown rank")
        return tuple(map(self.shapes.resolve, x.shape))

    def operand(self, x: Value, axes: Sequence[Group] | None = None) -> View:
        """The view of `x`, which is broadcast to this tensor, or to `axes`."""
        shape, stretched = self.shape_of(x), dict(self.stretched)
        axes = self.axes if axes is None else axes
        groups = [leaves(group) for group in axes[len(axes) - len(shape) :]]
        for dim, group in zip(shape, groups, strict=True):
            if dim == 1:
                group.clear()
            elif dim != self.size(group):
                if len(group) != 1:
                    raise unfused("it broadcasts along an axis that joins several")
                stretched[group[0]], group[0].can_split = dim, False
        return View(x, groups, self.shapes, stretched)

    def before(self) -> View | None:
        """The view of its producer's input, if that node only reshapes, transposes or repeats."""
        node = self.value.producer
        if node is None or not node.inputs or node.inputs[0].shape is None:
            return None
        x = node.inputs[0]
        if node.op == "Transpose":
            order = [node.attrs["perm"].index(axis) for axis in range(len(self.axes))]
            return replace(self, value=x, axes=[self.axes[axis] for axis in order])
        if node.op in VIEW_OPS:
            return self._reshaped(x, self.shape_of(x))
        if node.op == "Expand":
            return self.operand(x)
        if node.op == "Tile" or (node.op == "Resize" and _repeats_elements(node)):
            return self._unrepeated(x, is_tiled=node.op == "Tile")
        return None

    def after(self, node: Node) -> View | None:
        """The view of the result of `node`, one of `VIEW_OPS`."""
        if node.op == "Transpose":
            return replace(self, value=node.output, axes=[self.axes[a] for a in node.attrs["perm"]])
        return self._reshaped(node.output, self.shape_of(node.output))

    def _reshaped(self, x: Value, shape: Iterable[Dim]) -> View | None:
        pending, axes = self.factors[::-1], []
        for dim in shape:
            group, left = [], dim
            while left != 1:
                if not pending:
                    return None
                factor = pending.pop()
                if (rest := exact_quotient(left, self.size([factor]))) is None:
                    inner = exact_quotient(factor.size, left)
                    if inner is None or not factor.can_split:
                        return None
                    factor.parts = Factor(left), Factor(inner)
                    pending.append(factor.parts[1])
                group.append(factor if rest is not None else factor.parts[0])
                left = 1 if rest is None else rest
            axes.append(group)
        return None if pending else replace(self, value=x, axes=axes)

    def _unrepeated(self, x: Value, *, is_tiled: bool) -> View | None:
        split: list[Dim] = []
        for group, dim in zip(self.axes, self.shape_of(x), strict=True):
            if (count := exact_quotient(self.size(group), dim)) is None:
                return None
            split += (count, dim) if is_tiled else (dim, count)
        view = self._reshaped(x, split)
        return view and replace(view, axes=view.axes[int(is_tiled) :: 2])


def _repeats_elements(resize: Node) -> bool:
    scales = resize.inputs[2].array if resize.attrs == NEAREST and len(resize.inputs) == 3 else None
    return scales is not None and not (scales % 1).any()


def arranged(
    sizer: SizeBuilder, view: View, groups: Sequence[Group], broadcast: Collection[int] = ()
) -> Value:
    """The tensor with an axis for each group, which together must hold all of its factors.

    It is repeated along the factors that it lacks, except on the axes that may be `broadcast`.
    """
    groups = [leaves(group) for group in groups]
    own = view.factors
    x = _in_order(sizer, view, [[f for f in group if f in own] for group in groups])
    # An axis that is only partly there is taken apart, to be repeated within.
    pieces: list[tuple[Dim, Dim]] = []
    shape: list[Dim] = []
    for axis, group in enumerate(groups):
        sizes = [(view.size([f]) if f in own else 1, f.size) for f in group]
        have, whole = product(size for size, _ in sizes), size_of(group)
        if have in (1, whole) or len(group) == 1:
            sizes = [(have, have if axis in broadcast else whole)]
        pieces += sizes
        shape.append(product(size for _, size in sizes))
    before, after = zip(*pieces, strict=True)
    return sizer.reshape(sizer.expand(sizer.reshape(x, before), after), tuple(shape))


def _in_order(sizer: SizeBuilder, view: View, groups: list[list[Factor]]) -> Value:
    """The tensor in any shape, with its elements in the order of `groups`."""
    own = view.factors
    if own == leaves(*groups):
        return view.value
    pieces: list[Group] = []
    for group in groups:
        start = own.index(group[0]) if group else 0
        pieces += [group] if own[start : start + len(group)] == group else [[f] for f in group]
    starts = [own.index(piece[0]) if piece else -1 for piece in pieces]
    order = sorted(range(len(pieces)), key=starts.__getitem__)
    x = sizer.reshape(view.value, tuple(view.size(pieces[i]) for i in order))
    return sizer.b.Transpose(x, perm=[order.index(i) for i in range(len(pieces))])
