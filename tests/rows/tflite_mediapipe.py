"""MediaPipe's custom operators, against the kernels that verification uses.

tests/tflite/test_mediapipe.py compares the conversions with XNNPACK and TensorFlow too.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support import assert_same, floats, ints, run_onnx
from tests.tflite.mediapipe import (
    affine,
    crop_matrix,
    cropped,
    pooled,
    transform,
    transposed,
    unpooled,
)
from tests.tflite.models import Call, Model, convert
from tfconv.readers.tflite.container import ModelFile
from tfconv.verify.runtimes.lite_stages import stages_of
from tfconv.verify.runtimes.mediapipe_kernels import KERNELS


@dataclass(frozen=True)
class Custom:
    call: Call
    opset: int | None = None

    @property
    def row(self):
        return f"Custom:{self.call.op}"

    def check(self, *opsets):
        model = Model(self.call)
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "model.tflite")).write_bytes(model.pack())
            file = ModelFile(path)
            ((step,),) = stages_of(file, 0, [(self.row, file.subgraphs[0]["operators"][0])])
        expected = KERNELS[self.row](step.attrs, *(x.array for x in self.call.operands))
        for opset in opsets:
            actual = run_onnx(convert(model, opset=opset), model.feed)
            for result, wanted in zip(actual.values(), expected, strict=True):
                assert_same(result, wanted.astype("float32"), f"at opset {opset}")


CASES = [
    Custom(transposed(floats(1, 3, 4, 3), (2, 2), (2, 2), "SAME", (6, 8))),
    Custom(transposed(floats(1, 3, 4, 3), (3, 4), (2, 3), "SAME", (5, 12))),
    Custom(transposed(floats(1, 3, 4, 3), (3, 2), (2, 1), "VALID", (7, 5))),
    Custom(transposed(floats(2, 3, 4, 3).open(0, 1, 2), (4, 4), (2, 2), "SAME", (2, 2)), 11),
    Custom(pooled(floats(2, 4, 6, 3), (2, 2))),
    Custom(pooled(floats(1, 5, 7, 2), (3, 2), (2, 1), activation=1)),
    Custom(pooled(ints(1, 6, 7, 2, low=0, high=1, dtype="float32"), (2, 3), padding="VALID")),
    Custom(pooled(floats(2, 5, 6, 3).open(0, 1, 2), (2, 2)), 11),
    Custom(unpooled(floats(2, 2, 3, 2), floats(2, 2, 3, 2, low=0, high=6), (2, 3))),
    Custom(crop_matrix(floats(1, 5, 3))),
    Custom(crop_matrix(floats(4, 5, 3).open(0), target_rotation_radians=0.0), 11),
    Custom(transform("TransformLandmarks", floats(1, 5, 3), floats(1, 4, 4))),
    Custom(transform("TransformLandmarks", floats(2, 5, 2), floats(2, 4, 4))),
    Custom(cropped(floats(1, 5, 6, 2), affine(), (6, 7))),
    Custom(cropped(floats(3, 5, 6, 2).open(0, 1, 2), affine(3).open(0), (6, 7)), 11),
]
