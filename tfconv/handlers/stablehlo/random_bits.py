"""The random bits of JAX's `rbg` keys. XLA leaves their generator open, and the CPU's is Philox."""

from __future__ import annotations

import math

from tfconv.errors import Unsupported
from tfconv.handlers.random.philox import WORDS_PER_BLOCK, Stream
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Node, Value
from tfconv.ir.idioms import cast, reshape, slice_axis


@handler("stablehlo.rng_bit_generator", limits="Philox with a state of two words; fixed shapes")
def rng_bit_generator(b: Builder, state: Value, *, rng_algorithm: str, node: Node) -> list[Value]:
    """The state is the key and the counter's low half. The key is its high half too."""
    dtype, shape = node.outputs[1].dtype, node.outputs[1].static_shape
    if rng_algorithm == "THREE_FRY" or state.shape != (2,):
        raise Unsupported("is supported only for Philox, with a state of two words")
    if shape is None or not dtype.is_integer:
        raise Unsupported("is supported only for integers of a fixed shape")
    stream, count = Stream(slice_axis(b, state, 0, 0, 1), b.Gather(state, [1, 0])), math.prod(shape)
    bits = stream.long_words(b, count) if dtype.bits == 64 else stream.words(b, count)
    blocks = -(-count * bits.dtype.bits // (32 * WORDS_PER_BLOCK))
    return [b.Add(state, [0, blocks]), reshape(b, cast(b, bits, dtype), list(shape))]
