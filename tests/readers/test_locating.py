import bz2
import io
import tarfile
import zipfile

import h5py
import pytest
from onnx import helper

from tests.readers.models import X, frozen_graph, read
from tfconv.errors import ReadError, UsageError


def zipped():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("model/saved_model.pb", "")
    return data.getvalue()


def tarred():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("saved_model.pb"))
    return data.getvalue()


def weights_only():
    with h5py.File(data := io.BytesIO(), "w") as file:
        file["dense/kernel"] = X
    return data.getvalue()


def onnx_model():
    graph = helper.make_graph([], "g", [], [])
    return helper.make_model(graph, producer_name="maker").SerializeToString()


NOT_MODELS = {
    "is empty": b"",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\n",
    "damaged zip": zipped()[:-30],
    "is a tar archive; unpack": tarred(),
    "compressed archive; unpack": bz2.compress(tarred()),
    "web page": b"\n<!DOCTYPE html>",
    "ONNX model": onnx_model(),
    "weights but no model": weights_only(),
    "truncated file": weights_only()[:-30],
    "damaged or cut short": frozen_graph().SerializeToString()[:-30],
    "cannot parse the text": str(frozen_graph()).encode()[:100],
    "save it as UTF-8": str(frozen_graph()).encode("utf-16"),
}


@pytest.mark.parametrize("message", NOT_MODELS)
def test_what_is_no_model_is_named(tmp_path, message):
    (tmp_path / "model.pb").write_bytes(NOT_MODELS[message])
    with pytest.raises(ReadError, match=message):
        read(tmp_path / "model.pb")


def test_a_wrong_path_is_explained(tmp_path):
    with pytest.raises(ReadError, match="No such file"):
        read(tmp_path / "absent")
    (tmp_path / "frozen.pb").touch()
    with pytest.raises(ReadError, match=r"pass a model in it: 'frozen\.pb'"):
        read(tmp_path)
    (tmp_path / "ckpt-1.index").touch()
    with pytest.raises(ReadError, match="weights but no graph"):
        read(tmp_path / "ckpt-1")


def test_an_object_of_another_kind_is_a_usage_error():
    with pytest.raises(UsageError, match="cannot convert the type int"):
        read(3)
