"""Models in zip and tar.gz files and in MediaPipe's bundles, and archives that must be refused."""

import gzip
import io
import shutil
import stat
import tarfile
import zipfile

import numpy as np
import pytest
import tensorflow as tf

import tfconv
from tests.support import assert_same, fed, run_onnx
from tests.tflite.models import Model, call
from tfconv.cli import main
from tfconv.errors import ReadError
from tfconv.readers import limits

X = np.float32([-1, 2])


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(members, **fields):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            for key, value in {"size": len(content), **fields}.items():
                setattr(member, key, value)
            archive.addfile(member, io.BytesIO(content))
    return gzip.compress(data.getvalue(), 1)


def result(path, **options):
    converted = tfconv.convert_graph(path, **{"verify": False} | options)
    (y,) = run_onnx(converted.model, {converted.input_names[0]: X}).values()
    return y


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, root = tmp_path_factory.mktemp("saved"), tf.Module()
    root.scale = tf.Variable([3.0, 5.0])
    serve = tf.function(lambda x: x * root.scale, input_signature=[tf.TensorSpec([2])])
    tf.saved_model.save(root, str(folder), serve)
    return folder


def files(folder, prefix=""):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {prefix + path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_a_member_of_what_is_no_archive_is_refused(saved, tmp_path, capsys):
    assert main([str(saved), "--member", "net", "--output", str(tmp_path / "net.onnx")]) == 2
    assert "is not an archive of models; leave out --member" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_hubs_download_is_verified_and_named(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main([shutil.make_archive("net", "gztar", saved), "--require-verified"]) == 0
    assert (tmp_path / "net.onnx").exists()


def test_a_zip_from_windows_or_macos(saved, tmp_path):
    members = {name.replace("/", "\\"): data for name, data in files(saved, "net/1/").items()}
    members["__MACOSX/net/1/._saved_model.pb"] = b"\0\5"
    (tmp_path / "net.zip").write_bytes(zipped(members))
    assert_same(result(tmp_path / "net.zip"), np.float32([-3, 10]))


def test_an_error_inside_names_the_archive(saved, tmp_path):
    (tmp_path / "net.tgz").write_bytes(tarred(files(saved) | {"variables/variables.index": b"1"}))
    with pytest.raises(ReadError) as caught:
        result(tmp_path / "net.tgz")
    assert "net.tgz" in str(caught.value) and "unpacked" not in str(caught.value)


@pytest.fixture
def bundle(tmp_path):
    def padded(members):
        return b"\0\0" + zipped(members, zipfile.ZIP_STORED)

    first, second = (Model(call(op, fed(X))).pack() for op in ("ABS", "NEG"))
    members = {"hands.task": padded({"detector.tflite": first}), "classifier.tflite": second}
    (tmp_path / "gestures.task").write_bytes(padded(members | {"labels.txt": b"up"}))
    return tmp_path / "gestures.task"


def test_a_bundle_lists_its_models_and_one_is_picked(bundle):
    listed = r"'classifier\.tflite', 'hands\.task/detector\.tflite'; pick one with --member"
    with pytest.raises(ReadError, match=listed):
        result(bundle)
    assert_same(result(bundle, member="hands.task/detector.tflite"), abs(X))
    assert_same(result(bundle, member="classifier"), -X)
    with pytest.raises(ReadError, match=r"no model 'detect'.*detector\.tflite"):
        result(bundle, member="detect")


def test_each_member_is_verified_and_gets_its_own_file(bundle, monkeypatch):
    monkeypatch.chdir(bundle.parent)
    assert main([str(bundle), "--member", "detector.tflite", "--require-verified"]) == 0
    assert bundle.with_name("gestures_detector.onnx").exists()
    assert main(["coverage", str(bundle), "--member", "detector"]) == 0


def linked():
    member = zipfile.ZipInfo("saved_model.pb")
    member.external_attr = stat.S_IFLNK << 16
    return zipped({member: b"../elsewhere"})


ZEROS = bytes(2**21)
REFUSED = [
    ("outside its folder", zipped({"../saved_model.pb": b"1"})),
    ("outside its folder", zipped({"a\\C:saved_model.pb": b"1"})),
    ("outside its folder", tarred({"/saved_model.pb": b"1"})),
    ("link or device", linked()),
    ("link or device", tarred({"saved_model.pb": b""}, type=tarfile.SYMTYPE, linkname="..")),
    ("expands beyond the limit", zipped({"saved_model.pb": ZEROS})),
    ("expands beyond the limit", tarred({"saved_model.pb": ZEROS})),
    ("expands beyond the limit", tarred({"a" * len(ZEROS): b""})),
    ("expands beyond the limit", tarred({}) + gzip.compress(ZEROS)),
    ("expands beyond the limit", zipped({"a.task": zipped({"b.tflite": ZEROS})})),
    ("limit of 20 files", zipped({str(number): b"" for number in range(21)})),
    ("cannot unpack.*ended before", tarred({"saved_model.pb": b"1"})[:-4]),
    ("cannot unpack.*not a zip", b"\0\0" + zipped({"a.tflite": b"1"})[:-30]),
    ("cannot unpack.*unpack it yourself", gzip.compress(b"a frozen graph")),
    ("holds 'model.h5', and no", zipped({"model.h5": b"1"})),
]


@pytest.mark.parametrize(("cause", "content"), REFUSED, ids=[cause for cause, _ in REFUSED])
def test_a_bad_archive_is_refused(tmp_path, monkeypatch, cause, content):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 20)
    (tmp_path / "download").write_bytes(content)
    with pytest.raises(ReadError, match=cause):
        result(tmp_path / "download")
