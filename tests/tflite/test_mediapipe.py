"""MediaPipe's operators against other runtimes, their verification, and other custom operators."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import tfconv
from tests.support import assert_same, fed, floats, ints, run_onnx
from tests.tflite.mediapipe import (
    affine,
    crop_matrix,
    cropped,
    pooled,
    shaped,
    transform,
    transposed,
    unpooled,
)
from tests.tflite.models import Model, assert_agrees, call, convert, invoke, slot
from tfconv.errors import MismatchError, ReadError, UnsupportedModelError


def result_of(made):
    model = Model(made)
    (result,) = run_onnx(convert(model), model.feed).values()
    return result


def pooled_and_unpooled():
    pool = shaped(pooled(floats(1, 4, 6, 3), (2, 3)), 1, 2, 2, 3)
    return shaped(unpooled(*pool.results, (2, 3)), 1, 4, 6, 3)


@pytest.mark.parametrize(
    "made",
    [
        transposed(floats(1, 3, 4, 3), (2, 2), (2, 2), "SAME", (6, 8)),
        transposed(floats(1, 3, 4, 3), (3, 4), (2, 3), "SAME", (5, 12)),
        transposed(floats(1, 3, 4, 3), (3, 2), (2, 1), "VALID", (7, 5)),
        pooled_and_unpooled(),
    ],
)
def test_the_layers_give_what_xnnpack_gives(made):
    model = Model(made)
    expected = invoke(Interpreter(model_content=model.pack()), model.feed)
    assert_agrees(run_onnx(convert(model), model.feed), expected)


def test_a_crop_is_an_affine_warp_about_pixel_centers():
    x, matrix = floats(1, 9, 9, 2), affine()
    matrix.array[0, :2, 3] += 2.5  # Wholly inside the image.
    (a, b, _, c), (d, e, _, f) = matrix.array[0, :2]
    warp = [a, b, c + (a + b - 1) / 2, d, e, f + (d + e - 1) / 2, 0, 0]
    expected = tf.raw_ops.ImageProjectiveTransformV2(
        images=x.array, transforms=np.float32([warp]), output_shape=[2, 2], interpolation="BILINEAR"
    )
    assert_same(result_of(cropped(x, matrix, (2, 2))), expected.numpy())


def test_the_corners_of_a_crop_map_back_to_the_box_around_its_landmarks():
    # A rectangle that is turned: its first edge runs along (3, 4).
    box = np.float32([[[1, 1, 0], [4, 5, 0], [-7, 7, 0], [-4, 11, 0]]])
    options = {"left_rotation_idx": 0, "right_rotation_idx": 1, "subset_idxs": [0, 1, 2, 3]}
    matrix = crop_matrix(fed(box), **options, scale_x=1, scale_y=1, target_rotation_radians=0)
    corners = fed(np.float32([[[0, 0, 0], [4, 0, 0], [0, 3, 0], [4, 3, 0]]]))
    assert_same(result_of(transform("TransformLandmarks", corners, matrix)), box)


@pytest.fixture
def attention(tmp_path):
    """Builtins before, between and after three stages of custom operators."""
    features = call("TANH", floats(1, 8, 8, 3))
    landmarks = call("ADD", floats(1, 5, 3), np.float32([4, 4, 0]))
    matrix = shaped(crop_matrix(landmarks), 1, 4, 4)
    crop = shaped(cropped(features, matrix), 1, 3, 4, 3)
    points = call("RESHAPE", call("SIN", crop), [1, 12, 3])
    moved = shaped(transform("TransformLandmarks", points, matrix), 1, 12, 3)
    (tmp_path / "m.tflite").write_bytes(Model(moved, call("NEG", crop)).pack())
    return tmp_path / "m.tflite"


def test_a_model_is_verified_in_stages_and_says_so(attention):
    summary = str(tfconv.convert_graph(attention).verification)
    assert summary.startswith("verified against LiteRT") and "own NumPy kernels" in summary


def test_pooling_and_unpooling_are_verified(tmp_path):
    pool = shaped(pooled(call("TANH", floats(1, 4, 6, 3)), (2, 3)), 1, 2, 2, 3)
    values, indices = pool.results
    model = Model(shaped(unpooled(call("NEG", values), indices, (2, 3)), 1, 4, 6, 3))
    (tmp_path / "m.tflite").write_bytes(model.pack())
    assert tfconv.convert_graph(tmp_path / "m.tflite").verification.status == "verified"


def test_a_wrong_translation_is_found_and_located(attention):
    with pytest.raises(MismatchError) as caught:
        tfconv.convert_graph(attention, handlers={"Custom:TransformLandmarks": lambda b, x, m: x})
    assert caught.value.verification.divergence.op == "Custom:TransformLandmarks"


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (transform("TransformLandmarks", floats(1, 1, 1, 6), floats(1, 4, 4), version=1), "sion 1"),
        (unpooled(floats(1, 2, 2, 1), ints(1, 2, 2, 1), (2, 2)), "only in MediaPipe's form"),
        (unpooled(floats(1, 2, 2, 1), floats(1, 2, 2, 1), (2, 2), (1, 1)), "strides that differ"),
        (pooled(floats(1, 2, 2, 1), (2**20, 2**20)), "window of 1 to 1024"),
    ],
)
def test_other_forms_are_refused(made, cause):
    with pytest.raises(UnsupportedModelError, match=cause):
        convert(Model(made))


def test_options_that_are_cut_short_are_refused():
    with pytest.raises(ReadError, match="cannot read the options"):
        convert(Model(call("MaxUnpooling2D", floats(1, 2, 2, 1), raw=b"\1\0\0\0")))


@pytest.mark.parametrize(
    ("names", "domain"),
    [
        ("Mine,Yours", "ai.onnx.converters.tensorflow"),
        ("Custom:Mine,Custom:Yours", "ai.onnx.converters.tensorflow"),
        ("Mine:my.ops,Custom:Yours:my.ops", "my.ops"),
        ({"Mine": "my.ops", "Custom:Yours": "my.ops"}, "my.ops"),
    ],
)
def test_a_custom_operator_passes_through_with_its_options(names, domain):
    mine = shaped(call("Mine", slot(floats(2, 3)), raw=b"\1\xff"), 2, 3)
    model = Model(call("ABS", shaped(call("Yours", mine), 2, 3)))
    first, second, _ = convert(model, custom_ops=names).graph.node
    assert [(n.domain, n.op_type) for n in (first, second)] == [(domain, "Mine"), (domain, "Yours")]
    assert [(a.name, a.s) for a in first.attribute] == [("custom_options", b"\1\xff")]
