"""Find, copy and edit parts of a source graph that still has its control edges."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from tfconv.ir import Graph, Node, Value

LOOPS = frozenset({"While", "StatelessWhile"})
BRANCHES = frozenset({"If", "StatelessIf", "Case", "StatelessCase"})
SWITCHES = frozenset({"Switch", "_SwitchN"})
HASHES = frozenset({"StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong"})
UNIT_UNIFORM = frozenset({"RandomUniform", "RandomUniformLike", "StatelessRandomUniformV2"})


def ancestors(roots: Iterable[Node], is_border: Callable[[Node], bool] | None = None) -> list[Node]:
    """`roots` and all that they wait for, in no particular order. The graph may have cycles.

    A border node is included, but not what lies behind it.
    """
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for node in found:
        if is_border and is_border(node):
            continue
        for earlier in [value.producer for value in node.inputs if value] + [*node.after]:
            if earlier and earlier not in seen:
                seen.add(earlier)
                found.append(earlier)
    return found


def all_nodes(graph: Graph) -> list[Node]:
    """Those of `graph` and of its subgraphs, sinks included, in no particular order."""
    nodes = ancestors([graph.sink])
    for node in nodes:
        if node.op in LOOPS or node.op in BRANCHES:
            nodes += ancestors(body.sink for body in node.subgraphs())
    return nodes


def producers(values: Iterable[Value]) -> list[Node]:
    return [value.producer for value in values if value.producer]


def through_identities(value: Value) -> Value:
    while value.producer and value.op in ("Identity", "IdentityN"):
        value = value.producer.inputs[value.producer.outputs.index(value)]
    return value


def copy_into(
    graph: Graph, nodes: Sequence[Node], values: Mapping[Value, Value]
) -> tuple[dict[Value, Value], dict[Node, Node]]:
    """Copy `nodes`, reading `values` in place of their keys. Returns the copies, by original.

    Control edges from other nodes are left out.
    """
    known, copies = dict(values), {}
    for node in nodes:
        known.update((value, Value(value.dtype, value.shape, value.name)) for value in node.outputs)
    for node in nodes:
        attrs = {name: _copied(attribute) for name, attribute in node.attrs.items()}
        inputs = [known.get(value, value) for value in node.inputs]
        outputs = [known[value] for value in node.outputs]
        copies[node] = Node(graph, node.op, inputs, attrs, outputs, node.origin)
    for node, copy in copies.items():
        copy.after = [copies[earlier] for earlier in node.after if earlier in copies]
    return known, copies


def fill(
    graph: Graph, nodes: Sequence[Node], values: Mapping[Value, Value], outputs: Sequence[Value]
) -> dict[Node, Node]:
    """Make `graph` compute `outputs` with copies of `nodes`."""
    known, copies = copy_into(graph, nodes, values)
    graph.outputs = [known.get(value, value) for value in outputs]
    return copies


def pass_on(node: Node, values: Sequence[Value], after: Sequence[Node] = ()) -> None:
    """Make `node` an identity of `values`. What uses it or waits for it stays as it is."""
    node.op, node.attrs, node.after = "Identity" if len(values) == 1 else "IdentityN", {}, after
    node.outputs = node.outputs[: len(values)]
    rewire(node, values)


def _copied(attribute: object) -> object:
    if isinstance(attribute, list):
        return [_copied(item) for item in attribute]
    if not isinstance(attribute, Graph):
        return attribute
    graph = Graph()
    arguments = {old: graph.add_input(old.dtype, old.shape, old.name) for old in attribute.inputs}
    copies = fill(graph, attribute.nodes(), arguments, attribute.outputs)
    graph.sink.after = [copies[node] for node in attribute.sink.after]
    return graph


def is_loop(node: Node) -> bool:
    return node.op in LOOPS


def rewire(node: Node, inputs: Iterable[Value]) -> None:
    """Set the inputs and discard no former producer, which may be needed for its side effect."""
    for value in filter(None, node.inputs):
        value.users.pop(node, None)
    node.inputs = list(inputs)
    for value in filter(None, node.inputs):
        value.users[node] = None


def redirect(node: Node, values: dict[Value, Value]) -> None:
    """Have `node` read `values` in place of their keys."""
    if not values.keys().isdisjoint(node.inputs):
        rewire(node, [values.get(value, value) for value in node.inputs])


def restate_types(node: Node) -> None:
    """Bring a loop's or a branch's attributes in line with its inputs and outputs."""
    dtypes = [value.dtype for value in node.outputs]
    if is_loop(node):
        node.attrs["T"] = dtypes
    else:
        node.attrs.update(Tin=[value.dtype for value in node.inputs[1:]], Tout=dtypes)
