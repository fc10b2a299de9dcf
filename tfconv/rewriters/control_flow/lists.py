"""Work out how each list is used, so that its handlers can choose a cheap form.

A list's *family* is every value that holds a version of it, through writes, loops and branches.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tfconv.ir import DType, Node, Value, replace
from tfconv.ir.rewrite import EDITED, P, Replacement, Rules, match
from tfconv.rewriters.editing import BRANCHES, LOOPS
from tfconv.rewriters.stage import SourceBuilder, SourceStage

RULES = Rules()

_SHAPE_INPUT = {
    "EmptyTensorList": 0,
    "TensorListReserve": 0,
    "TensorListFromTensor": 1,
    "TensorListSplit": 1,
    "TensorListScatter": 2,
    "TensorListScatterV2": 2,
}
"""The ops that make a list, and which of their inputs is the shape of its elements."""

_UPDATES = frozenset(
    f"TensorList{verb}"
    for verb in ("PopBack", "PushBack", "Resize", "ScatterIntoExistingList", "SetItem")
)
LIST_MAKERS = frozenset(_SHAPE_INPUT)


def run(stage: SourceStage) -> None:
    """Mark each update `uniform` if all of its list's elements must have one shape."""
    for family in _families(stage.nodes()):
        shapes = [node.inputs[_SHAPE_INPUT[node.op]] for node in family if node.op in LIST_MAKERS]
        uniform = any(map(_needs_one_shape, family)) or all(map(_is_fully_known, shapes))
        if any(node.attrs.get("element_dtype") is DType.VARIANT for node in family):
            uniform = False  # Its elements are ragged tensors.
        grows = any(node.attrs.get("dynamic_size") for node in family)
        for node in family:
            if node.op in _UPDATES:
                node.attrs["uniform"] = uniform
            if node.op == "TensorListSetItem" and grows:
                node.attrs["resize_if_index_out_of_bounds"] = True
            if node.op == "TensorListElementShape" and len(shapes) == 1 and shapes[0].is_constant:
                replace(node.output, Value.of(shapes[0].array, node.output.dtype))


_IS_PAST_THE_END = P.GreaterEqual("index", P.TensorListLength("old"))
_CHOICE = P["If", "StatelessIf"](_IS_PAST_THE_END, "*arguments", node="choice")
_GROWTH = P.TensorListResize("old", P.AddV2("index", 1))


@RULES.matching(P.TensorListSetItem(_CHOICE, "index", "_"))
def absorb_growth(
    b: SourceBuilder, node: Node, choice: Node, arguments: list[Value], old: Value, index: Value
) -> Replacement:
    """In older releases, a write that grows the list follows an If that resizes it."""
    then, otherwise = choice.attrs["then_branch"], choice.attrs["else_branch"]
    if len(choice.outputs) != 1 or not (growth := match(_GROWTH, then.outputs[0])):
        return None
    passed = dict(zip(then.inputs, arguments, strict=False))
    passed.update(zip(otherwise.inputs, arguments, strict=False))
    inner = growth["old"], growth["index"], otherwise.outputs[0]
    if [passed.get(value) for value in inner] != [old, index, old]:
        return None
    node.attrs["resize_if_index_out_of_bounds"] = True
    node.set_inputs([old, *node.inputs[1:]])
    return EDITED


def _needs_one_shape(node: Node) -> bool:
    stacks = node.op in ("TensorListStack", "TensorListGather")
    return stacks or bool(node.attrs.get("identical_element_shapes"))


def _is_fully_known(shape: Value) -> bool:
    return shape.array is not None and bool((shape.array >= 0).all())


def _families(nodes: Sequence[Node]) -> Iterator[list[Node]]:
    """The ops that make, update or read each family."""
    linked: dict[Value, list[Value]] = {}
    for node in nodes:
        for first, *others in _same_lists(node):
            for other in others:
                linked.setdefault(first, []).append(other)
                linked.setdefault(other, []).append(first)
    seen: set[Value] = set()
    for node in nodes:
        if node.op in LIST_MAKERS and node.output not in seen:
            values = [node.output]
            seen.add(node.output)
            for value in values:
                new = [other for other in dict.fromkeys(linked.get(value, ())) if other not in seen]
                seen.update(new)
                values += new
            makers = [v.producer for v in values if v.producer and v.op in LIST_MAKERS]
            yield makers + [user for value in values for user in value.users]


def _same_lists(node: Node) -> list[tuple[Value, ...]]:
    """Groups of values that are of one family, if they are lists at all."""
    bodies = node.subgraphs()
    arguments = [body.inputs for body in bodies]
    if node.op in LOOPS:
        results = node.attrs["body"].outputs
        return list(zip(node.inputs, node.outputs, results, *arguments, strict=False))
    if node.op in BRANCHES:
        given = zip(node.inputs[1:], *arguments, strict=False)
        return [*given, *zip(node.outputs, *(body.outputs for body in bodies), strict=False)]
    if node.op in ("Identity", "IdentityN"):
        return list(zip(node.inputs, node.outputs, strict=False))
    return [(node.inputs[0], node.output)] if node.op in _UPDATES else []
