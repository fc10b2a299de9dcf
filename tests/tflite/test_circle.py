"""Circle files: what is refused, and the twin that LiteRT can run."""

import pytest

from tests.rows.tflite_circle import with_code
from tests.support import floats, run_onnx, weights
from tests.tflite.models import Model, assert_agrees, call, convert, interpreter, invoke
from tfconv.errors import ReadError, UnsupportedModelError
from tfconv.readers.tflite.circle import as_tflite


def test_another_operator_of_circles_own_is_refused_by_name():
    with pytest.raises(UnsupportedModelError, match="BCQ_GATHER"):
        convert(with_code(-4, 0, floats(2), floats(2)).pack(b"CIR0"))


def test_channels_first_is_refused():
    model = Model(call("ABS", floats(2)))
    model.root.subgraphs[0].debugMetadataIndex = 1  # The slot of Circle's data format.
    with pytest.raises(ReadError, match="channels first"):
        convert(model.pack(b"CIR0"))


@pytest.mark.parametrize("version", [0, 3])
def test_a_file_of_shared_operators_has_a_twin_for_litert(version, tmp_path):
    model, path = Model(call("MUL", floats(2, 3), weights(3))), tmp_path / "m.circle"
    model.root.version = version
    path.write_bytes(model.pack(b"CIR0"))
    expected = invoke(interpreter(as_tflite(path)), model.feed)
    assert_agrees(run_onnx(convert(path.read_bytes()), model.feed), expected)
    path.write_bytes(with_code(-2, -2, floats(2)).pack(b"CIR0"))
    assert as_tflite(path) is None
