import numpy as np

from tests.support import Fed, fed, floats, ints, op, weights

IMAGE = floats(2, 5, 6, 3, low=0, high=1)
BYTES = ints(2, 5, 6, 3, low=0, high=255, dtype=np.uint8)
TIED = Fed(ints(2, 5, 6, 3, low=-1, high=4, dtype=np.float32).array / 4)
# Inside, past the edge, upside down, and exactly the whole image.
BOXES = fed([[0.1, 0.2, 0.8, 0.9], [-0.2, 0.3, 0.7, 1.3], [0.9, 0.1, 0.2, 0.8], [0, 0, 1, 1.0]])
OWNERS = fed([1, 0, 1, 0])
NO_BOXES = (floats(0, 4).open(0), ints(0).open())
TRANSFORMS = Fed(weights(2, 8) * np.float32([4, 2, 9, 2, 4, 9, 0.03, 0.03]))
HALF_PIXEL_SHIFT = fed([[1, 0, -0.5, 0, 1, 1.5, 0, 0]])
THROUGH_INFINITY = fed([[1, 0, 0, 0, 1, 0, -0.5, 0]])


def warp(images, transforms, interpolation, mode="CONSTANT", size=(6, 7)):
    return op("ImageProjectiveTransformV3", images, transforms, size, 2.5, interpolation, mode)


CASES = [
    op("RGBToHSV", TIED),
    op("HSVToRGB", floats(9, 3, low=-0.2, high=1.2)),
    op("AdjustHue", TIED.open(0), fed(-0.45)),
    op("AdjustSaturation", TIED.open(0), fed(1.7)),
    op("AdjustContrastv2", IMAGE, 1.4),
    op("AdjustContrastv2", floats(5, 6, 3).open(), fed(0.4)),
    op("CropAndResize", IMAGE, BOXES.open(0), OWNERS.open(), [3, 4], extrapolation_value=0.5),
    op("CropAndResize", BYTES, BOXES, OWNERS, [1, 3], method="nearest"),
    op("CropAndResize", IMAGE, *NO_BOXES, [3, 4]),
    op("CropAndResize", IMAGE.open(), BOXES, OWNERS, fed([5, 1])),
    op("ImageProjectiveTransformV2", IMAGE, HALF_PIXEL_SHIFT, [6, 7], "NEAREST"),
    *(warp(IMAGE, TRANSFORMS, "BILINEAR", mode) for mode in ["CONSTANT", "REFLECT", "WRAP"]),
    warp(IMAGE, THROUGH_INFINITY, "BILINEAR", "NEAREST"),
    warp(BYTES, HALF_PIXEL_SHIFT, "BILINEAR"),
    warp(BYTES.open(), TRANSFORMS.open(0), "NEAREST", "REFLECT", fed([4, 8])),
    *(
        op(
            name,
            floats(4, 7, 6, 2).open(0),
            [3, 4],
            floats(4, 2, low=-reach, high=reach).open(0),
            centered,
            normalized,
            False,
            "zero",
        )
        for name in ["ExtractGlimpse", "ExtractGlimpseV2"]
        for centered in (False, True)
        for normalized, reach in [(False, 4), (True, 1)]
    ),
]
