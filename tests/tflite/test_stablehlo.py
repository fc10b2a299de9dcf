"""TFLite's STABLEHLO_* builtins."""

import numpy as np
import pytest

from tests.support import assert_same, fed, floats, ints, run_onnx
from tests.tflite.models import Body, Case, Model, call, case, convert, slot


def body(op):
    pair = [slot(floats()), slot(floats())]
    return Body([call(op, *pair)], pair)


def shaped(op, shape, *operands, **options):
    """LiteRT does not work out these results' shapes."""
    (result,) = call(op, *operands, **options).results
    result.fields["shape"] = shape
    return result


def _branch(op):
    x = slot(floats(3))
    return Body([call(op, x)], [x])


_GATHERED = shaped(
    "STABLEHLO_GATHER",
    [3, 2],
    *(floats(5, 4), ints(3, 1, low=0, high=6)),
    **{"offset_dims": [1], "collapsed_slice_dims": [0], "start_index_map": [0]},
    **{"index_vector_dim": 1, "slice_sizes": [1, 2]},
)
WITH_KERNELS = [
    *(case(f"STABLEHLO_{op}", floats(2, 3), floats(2, 3)) for op in ("ADD", "MULTIPLY", "MAXIMUM")),
    case("STABLEHLO_SHIFT_LEFT", ints(4, low=0), ints(4, low=0)),
    case(
        "STABLEHLO_PAD",
        *(floats(3, 4), np.float32(2)),
        **{"edge_padding_low": [1, -1], "edge_padding_high": [0, 2], "interior_padding": [1, 0]},
    ),
    Case("STABLEHLO_GATHER", Model(_GATHERED)),
    case(
        "STABLEHLO_SCATTER",
        *(floats(5), fed([[0], [4], [1]]), floats(3, 2)),
        **{"update_window_dims": [1], "inserted_window_dims": [], "index_vector_dim": 1},
        scatter_dims_to_operand_dims=[0],
        update_computation_subgraph_index=body("STABLEHLO_ADD"),
    ),
    case(
        "STABLEHLO_REDUCE_WINDOW",
        *(floats(4, 5), np.float32(1)),
        **{"window_dimensions": [2, 2], "window_strides": [1, 2], "padding": [1, 0, 0, 1]},
        **{"base_dilations": [2, 1], "window_dilations": [1, 1]},
        body_subgraph_index=body("STABLEHLO_ADD"),
    ),
    case(
        "STABLEHLO_CASE",
        *(fed(7), floats(3)),
        out="float32",
        branch_subgraph_indices=[_branch("NEG"), _branch("ABS")],
    ),
]


@pytest.mark.parametrize("each", WITH_KERNELS, ids=lambda each: each.row)
def test_builtin_agrees_with_litert(each):
    each.check(13, 18)


def test_builtins_that_litert_cannot_run_follow_the_specification():
    x = floats(2, 3)
    y = call("STABLEHLO_TRANSPOSE", shaped("STABLEHLO_RESHAPE", [3, 2], x), permutation=[1, 0])
    total = call(
        "STABLEHLO_REDUCE", y, np.float32(0), dimensions=[1], body_subgraph_index=body("ADD")
    )
    above = call("STABLEHLO_COMPARE", total, np.zeros(2, "f"), out="bool", comparison_direction=3)
    model = Model(total, above)
    sums, flags = run_onnx(convert(model), model.feed).values()
    assert_same(sums, x.array.reshape(3, 2).sum(0), "sums")
    assert flags.tolist() == (sums > 0).tolist()
