"""Ops that give, change or check a shape. A dynamic op takes as an operand what its twin stores."""

from __future__ import annotations

from collections.abc import Sequence

from tfconv.errors import Unsupported
from tfconv.handlers.common.operands import Complex
from tfconv.handlers.registry import absorbed, handler, refused
from tfconv.handlers.stablehlo.operands import scalars, stretched, transposed, unbroadcast
from tfconv.ir import Builder, DType, Node, Value, idioms
from tfconv.ir.idioms import along, cast, dim, flip, int64, rank_of, shape_of, vector
from tfconv.ir.ops.operands import known_size

absorbed("stablehlo.case", "stablehlo.if", into="If")
absorbed("stablehlo.while", into="Loop, or a recurrent layer")
absorbed("stablehlo.composite", into="its decomposition")
absorbed("stablehlo.constant", into="an initializer")
absorbed(
    *("stablehlo.get_tuple_element", "stablehlo.optimization_barrier", "stablehlo.tuple"),
    into="its operands",
)
refused(
    *("stablehlo.all_gather", "stablehlo.all_reduce", "stablehlo.all_to_all"),
    *("stablehlo.collective_broadcast", "stablehlo.collective_permute", "stablehlo.partition_id"),
    *("stablehlo.reduce_scatter", "stablehlo.replica_id", "stablehlo.sdy.manual_computation"),
    cause="works across devices, which ONNX cannot; export the model for one device",
)
refused(
    *("stablehlo.infeed", "stablehlo.outfeed", "stablehlo.recv", "stablehlo.send"),
    cause="talks to the host, which ONNX cannot",
)
refused(
    *("stablehlo.rng", "stablehlo.rng_bit_generator"),
    cause="draws numbers that differ between devices; use JAX's default threefry keys",
)


@handler("stablehlo.get_dimension_size")
def get_dimension_size(b: Builder, x: Value | Complex, *, dimension: int) -> Value:
    return cast(b, dim(b, x.real if isinstance(x, Complex) else x, dimension), DType.INT32)


@handler("stablehlo.shape_assertion", linear=True, limits="checked only on fixed sizes")
def shape_assertion(b: Builder, x: Value, claim: Value, *, message: str) -> Value:
    """Give `x` as it is, and learn which sizes are equal."""
    if claim.scalar is False:
        raise Unsupported(f"fails on these input shapes: {message.split(' Using the')[0]!r}")
    if claim.producer and claim.op == "Equal":
        first, second = map(known_size, claim.producer.inputs)
        if first is not None and second is not None:
            b.shapes.equate(b.graph, first, second)
    return x


@handler("stablehlo.broadcast_in_dim", "stablehlo.dynamic_broadcast_in_dim", linear=True)
def broadcast_in_dim(
    b: Builder,
    x: Value,
    sizes: Value | None = None,
    *,
    broadcast_dimensions: Sequence[int],
    shape: Sequence[int] = (),
) -> Value:
    wanted = scalars(b, sizes or shape)
    if not wanted:
        return x
    x = transposed(b, x, sorted(range(rank_of(x)), key=broadcast_dimensions.__getitem__))
    x = unbroadcast(b, x)
    kept = sorted(broadcast_dimensions)[len(broadcast_dimensions) - rank_of(x) :]
    first = min(kept, default=len(wanted)) if x.is_constant or not kept else 0
    if added := [axis - first for axis in range(first, len(wanted)) if axis not in kept]:
        x = b.Unsqueeze(x, added)
    return stretched(b, x, [*map(known_size, wanted)], lambda: vector(b, *wanted))


@handler("stablehlo.iota", "stablehlo.dynamic_iota")
def iota(
    b: Builder,
    sizes: Value | None = None,
    *,
    iota_dimension: int,
    shape: Sequence[int] = (),
    node: Node,
) -> Value:
    wanted = scalars(b, sizes or shape)
    line = cast(b, idioms.iota(b, wanted[iota_dimension]), node.output.dtype)
    line = along(b, line, iota_dimension, len(wanted))
    return stretched(b, line, [*map(known_size, wanted)], lambda: vector(b, *wanted))


@handler("stablehlo.reshape", "stablehlo.dynamic_reshape", linear=True)
def reshape(
    b: Builder, x: Value, sizes: Value | None = None, *, shape: Sequence[int] = (), node: Node
) -> Value:
    if node.inputs[0].shape == node.output.shape == ():
        return x
    target = int64(b, sizes) if sizes else vector(b, shape)
    wanted = tuple(known_size(size) for size in scalars(b, target))
    if x.producer and x.op == "Unsqueeze" and shape_of(x.producer.inputs[0]) == wanted:
        return x.producer.inputs[0]
    return b.Reshape(x, target, allowzero=1)


@handler("stablehlo.transpose", linear=True)
def transpose(b: Builder, x: Value, *, permutation: Sequence[int]) -> Value:
    return transposed(b, x, permutation)


@handler("stablehlo.reverse", linear=True)
def reverse(b: Builder, x: Value, *, dimensions: Sequence[int]) -> Value:
    return flip(b, x, *dimensions)


@handler("stablehlo.concatenate", linear=True)
def concatenate(b: Builder, xs: list[Value], *, dimension: int) -> Value:
    return b.Concat(*xs, axis=dimension)
