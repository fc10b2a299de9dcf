"""Work out how each list is used, so that its handlers can choose a cheap form.

A list's *family* is all the values that it is over its life, through writes, loops and branches.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tfconv.ir import Node, Value, replace
from tfconv.ir.rewrite import P, match
from tfconv.rewriters.editing import BRANCHES, LOOPS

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


def analyse_lists(nodes: Sequence[Node]) -> None:
    """Mark each update `uniform` if all of its list's elements must have one shape.

    `nodes` are those of a pruned graph and of its subgraphs.
    """
    for node in nodes:
        if node.op == "TensorListSetItem":
            _absorb_growth(node)
    for family in _families([node for node in nodes if node.is_live]):
        shapes = [node.inputs[_SHAPE_INPUT[node.op]] for node in family if node.op in LIST_MAKERS]
        uniform = any(map(_needs_one_shape, family)) or all(map(_is_fully_known, shapes))
        grows = any(node.attrs.get("dynamic_size") for node in family)
        for node in family:
            if node.op in _UPDATES:
                node.attrs["uniform"] = uniform
            if node.op == "TensorListSetItem" and grows:
                node.attrs["resize_if_index_out_of_bounds"] = True
            if node.op == "TensorListElementShape" and len(shapes) == 1 and shapes[0].is_constant:
                replace(node.output, Value.of(shapes[0].array, node.output.dtype))


def _absorb_growth(write: Node) -> None:
    """Older releases spell a write that grows the list as an If that resizes it first."""
    choice = write.inputs[0].producer
    if not choice or "then_branch" not in choice.attrs or len(choice.outputs) != 1:
        return
    then, otherwise = choice.attrs["then_branch"], choice.attrs["else_branch"]
    test = match(P.GreaterEqual("index", P.TensorListLength("list")), choice.inputs[0])
    growth = match(P.TensorListResize("list", P.AddV2("index", 1)), then.outputs[0])
    if not test or not growth or test["index"] is not write.inputs[1]:
        return
    passed = {
        inner: outer
        for branch in (then, otherwise)
        for inner, outer in zip(branch.inputs, choice.inputs[1:], strict=False)
    }
    kept = passed.get(otherwise.outputs[0])
    if kept is test["list"] and all(passed.get(growth[name]) is test[name] for name in test):
        write.attrs["resize_if_index_out_of_bounds"] = True
        write.set_inputs([kept, *write.inputs[1:]])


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
