"""Shrink an image earlier, so that convolutions compute fewer pixels."""

from __future__ import annotations

from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.ops import Trait, ops_with
from tfconv.ir.rewrite import Constant, P, Rules, Var, has_single_use
from tfconv.ir.shapes.ranges import has_pixels
from tfconv.optimizer.queries import varies_only_along

RULES = Rules()

_DEEPEST = 16
_PER_PIXEL = ops_with(Trait.ELEMENTWISE) - ops_with(Trait.RANDOM)
_IMAGE = Var("x").having(dtype=DType.FLOAT32)


def _strides(window: Node) -> list[int]:
    return list(window.attrs.get("strides", [1] * ((window.output.rank or 0) - 2)))


def _is_plain_convolution(node: Node) -> bool:
    """Float weights, and padding that does not depend on the strides."""
    if node.op != "Conv" or node.output.rank is None or not node.inputs[1].is_constant:
        return False
    return not node.attrs.get("auto_pad", "").startswith("SAME")


def _is_pointwise(node: Node) -> bool:
    if not _is_plain_convolution(node) or any(node.attrs.get("pads", ())):
        return False
    return set((node.inputs[1].shape or ())[2:]) == {1}


@RULES.matching(
    P.AveragePool(
        P.Conv(_IMAGE, Constant(), ..., node="conv").single_use(), pads=lambda p: not any(p or ())
    )
)
def pool_before_pointwise(b: Builder, node: Node, conv: Node, x: Value) -> Value | None:
    """A mean commutes with a 1x1 convolution, as in DenseNet's transitions."""
    if not _is_pointwise(conv) or max(_strides(conv)) > 1 or max(_strides(node)) == 1:
        return None
    if node.attrs.get("auto_pad", "").startswith("SAME") or node.attrs.get("ceil_mode"):
        return None
    pooled = b.AveragePool(x, **node.attrs)
    return _like(b, conv).Conv(pooled, *conv.inputs[1:], **conv.attrs)


@RULES.matching(P.Conv(_IMAGE, ..., strides=lambda strides: max(strides or [1]) > 1))
def stride_earlier(b: Builder, node: Node, x: Value) -> dict[Value, Value] | None:
    """Pixels that only strided 1x1 convolutions would skip need not be computed, as in ResNet."""
    strides, readers = _strides(node), list(x.users)
    for reader in readers:
        is_alike = _is_pointwise(reader) and _strides(reader) == strides
        if not is_alike or reader.inputs[0] is not x or reader.graph is not x.graph:
            return None
    if not (has_pixels(x) and b.target.has("AveragePool", x.dtype) and _saves_work(x, _DEEPEST)):
        return None
    small = _thinned(b, x, strides, _DEEPEST)
    replacements = {}
    for reader in readers:
        attrs = reader.attrs | {"strides": [1] * len(strides)}
        y = _like(b, reader).Conv(small, *reader.inputs[1:], **attrs)
        replacements[reader.output] = b.refine(y, reader.output.shape)
    return replacements


def _like(b: Builder, node: Node) -> Builder:
    """A builder whose nodes keep the name of the source node behind `node`."""
    builder = Builder(b.context, b.graph, node.origin)
    builder.made = b.made
    return builder


def _images(node: Node) -> list[Value] | None:
    """The inputs of an elementwise node that vary between pixels, if none is broadcast."""
    y = node.output
    if node.op not in _PER_PIXEL or len(node.outputs) > 1:
        return None
    images = [x for x in dict.fromkeys(node.inputs) if x and not varies_only_along(x, y, 0, 1)]
    is_whole = all(x.shape == y.shape and x.dtype is y.dtype for x in images)
    return images if is_whole else None


def _saves_work(x: Value, depth: int) -> bool:
    """Whether a convolution behind `x` would compute fewer pixels."""
    node = x.producer
    if node is None or depth == 0:
        return False
    return _is_plain_convolution(node) or any(
        has_single_use(image) and _saves_work(image, depth - 1) for image in _images(node) or ()
    )


def _thinned(b: Builder, x: Value, strides: list[int], depth: int) -> Value:
    """The pixels of `x` at `strides`. `_saves_work` must hold, and nothing may need the rest."""
    node = x.producer
    assert node

    def can_follow(image: Value) -> bool:
        return has_single_use(image) and _saves_work(image, depth - 1)

    def thinned(image: Value) -> Value:
        if can_follow(image):
            return _thinned(b, image, strides, depth - 1)
        # Unlike a Slice, a pool stays in onnxruntime's blocked layout.
        return b.AveragePool(image, kernel_shape=[1] * len(strides), strides=strides)

    inputs, attrs = list(node.inputs), node.attrs
    if images := _images(node):
        smaller = {image: thinned(image) for image in images}
        inputs = [smaller.get(each, each) for each in inputs]
    elif _is_pointwise(node) and max(_strides(node)) == 1 and can_follow(inputs[0]):
        inputs[0] = thinned(inputs[0])
    else:
        attrs = attrs | {"strides": [m * n for m, n in zip(_strides(node), strides, strict=True)]}
    return _like(b, node).apply(node.op, *inputs, **attrs)
