"""How much a model may ask of the readers. Each limit is far above what real models need."""

from tfconv.errors import ReadError

FUNCTION_NESTING = 64
"""Calls, branches and loop bodies inside one another."""

INLINED_NODES = 1_000_000
"""Nodes of functions, counted once for each call."""

EXPANDED_CONSTANT_BYTES = 2**30
"""The size of a constant that the file stores as a few values to repeat."""

NODE_OUTPUTS = 100_000
"""Inputs or outputs of one node."""

RANK = 32
"""Dims of one constant or variable."""

TFJS_WEIGHT_BYTES = 2 * 10**9
"""The weights of a TensorFlow.js model, dequantized. They must fit in one protobuf message."""

UNPACKED_RATIO = 100
UNPACKED_BYTES = 2**28
"""An archive may expand to `UNPACKED_RATIO` times its size, or to this if that is more."""

ARCHIVE_MEMBERS = 10_000

_REMEDY = "export a smaller part of the model"


def check_nesting(depth: int, function: str) -> None:
    if depth > FUNCTION_NESTING:
        raise ReadError(
            f"at {function!r}, functions nest beyond the limit of {FUNCTION_NESTING}; {_REMEDY}"
        )


def check_inlined_size(size: int, function: str) -> None:
    if size > INLINED_NODES:
        raise ReadError(
            f"inlining {function!r} passes the limit of {INLINED_NODES} nodes; {_REMEDY}"
        )


def check_tfjs_weights(size: int) -> None:
    if size > TFJS_WEIGHT_BYTES:
        raise ReadError(
            f"the weights take {size} bytes, beyond the limit of {TFJS_WEIGHT_BYTES} for "
            "TensorFlow.js; convert the model that this one was made from"
        )
