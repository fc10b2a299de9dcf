"""The two kinds of hashing that need no string's bytes."""

from __future__ import annotations

from tfconv.ir import DType, Graph, Node, Value, replace

HASHES = frozenset({"StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong"})


def restate_hashes(graph: Graph) -> None:
    """One bucket holds everything, and the digits of an integer can be worked out."""
    for node in graph.walk():
        if node.op not in HASHES:
            continue
        add, (texts,), count = node.graph.add_node, node.inputs, node.attrs["num_buckets"]
        if count == 1:
            shape = add("Shape", [texts], {"out_type": DType.INT64}, [DType.INT64], node.name)
            inputs = [shape.output, Value.of(0, DType.INT64)]
            replace(node.output, add("Fill", inputs, {}, [DType.INT64], node.name).output)
        elif node.op == "StringToHashBucketFast" and (numbers := _written_in(texts.producer)):
            node.op = "IntegerToHashBucket"
            node.set_inputs([numbers])


def _written_in(node: Node | None) -> Value | None:
    """The integers whose plain decimal form the node gives."""
    if node is None or node.op != "AsString" or node.attrs["width"] > 0 or node.attrs["fill"]:
        return None
    (numbers,) = node.inputs
    return numbers if numbers.dtype.is_integer and DType.INT64.holds(numbers.dtype) else None
