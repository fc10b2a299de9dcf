"""Closed streams, odd paths, and systems that lack what Linux has."""

import errno
import gc
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
import pytest
import tensorflow as tf

import tfconv
from tfconv.cli import main
from tfconv.readers.tensorflow.staging import stage_saved_model
from tfconv.verify.runtimes.worker import Worker

v1 = tf.compat.v1
ODD = os.fsdecode(b"run[1]*?\xff")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's names and shell")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.float32, [1, 4], "x")
        y = tf.matmul(x, v1.Variable(tf.reshape(tf.range(16.0), [4, 4])), name="y")
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(folder / "net"), {"x": x}, {"y": y})
        v1.train.Saver().save(session, str(folder / "step"))
    return folder


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments, redirect="", **streams):
    line = ["sh", "-c", f'"$@" {redirect}', "sh", sys.executable, "-m", "tfconv", *arguments]
    return subprocess.run(line, **(streams or {"capture_output": True}))


@on_linux
@pytest.mark.parametrize("redirect", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams_do_not_stop_a_conversion(sources, redirect):
    done = command(sources / "net", "--no-verify", redirect=redirect)
    assert (done.returncode, done.stderr) == (0, b"")
    onnx.checker.check_model("net.onnx")


@on_linux
def test_a_broken_pipe_keeps_the_exit_status(sources):
    reader, pipe = os.pipe()
    os.close(reader)
    statuses = [
        command(*arguments, stdout=pipe, stderr=pipe).returncode
        for arguments in ([sources / "net", "--no-verify"], ["--wrong", "--debug"], ["--help"])
    ]
    os.close(pipe)
    assert statuses == [0, 2, 0]


@on_linux
def test_a_report_that_cannot_be_printed_is_an_error():
    done = command("coverage", redirect=">/dev/full")
    assert done.returncode == 1
    assert done.stderr == b"error: cannot print to standard output: No space left on device\n"


@on_linux
def test_a_saved_model_with_an_odd_path_is_verified(sources, capsys, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", os.path.abspath(shutil.copytree(sources, ODD + "t")))
    shutil.copytree(sources / "net", ODD)
    assert main([ODD]) == main(["verify", ODD, f"{ODD}.onnx"]) == 0
    assert capsys.readouterr().out.count("verified against TensorFlow") == 2
    assert onnx.load(f"{ODD}.onnx").graph.name == "run[1]*??"
    assert (
        main(["coverage", ODD, "-o", "report.json"]) == main(["coverage", ODD, "-o", "r.md"]) == 0
    )
    assert json.loads(Path("report.json").read_text())["format"] == "saved_model"


@on_linux
def test_a_checkpoint_with_an_odd_path_is_verified_and_frozen(sources, capsys):
    Path(ODD).mkdir()
    for part in sources.glob("step.*"):
        shutil.copy(part, Path(ODD, ODD + part.suffix))
    output = ["-o", f"{ODD}/m.onnx", "--external-data", "--output-frozen-graph", "frozen.pb"]
    assert main([f"{ODD}/{ODD}.meta", "--outputs", "y", *output]) == 0
    assert main(["verify", "frozen.pb", f"{ODD}/m.onnx"]) == 0
    assert capsys.readouterr().out.count("verified against TensorFlow") == 2


@on_linux
def test_a_keras_2_file_with_an_odd_path_is_read():
    keras = pytest.importorskip("tf_keras")
    keras.Sequential([keras.layers.Dense(2, input_shape=[3], name="last")]).save("m.h5")
    os.rename("m.h5", f"{ODD}.h5")
    assert tfconv.convert_graph(f"{ODD}.h5", verify=False).output_names == ["last"]


@on_linux
def test_a_weights_file_needs_a_name_that_onnx_can_store(sources):
    conversion = tfconv.convert_graph(sources / "net", verify=False)
    with pytest.raises(tfconv.WriteError, match="to be UTF-8"):
        conversion.save(f"{ODD}.onnx", external_data=True)
    assert os.listdir() == []


@on_linux
def test_a_tensor_name_must_be_utf8(sources):
    assert main([str(sources / "net"), "--rename-inputs", ODD]) == 2


def test_the_library_leaves_the_garbage_collector_running(sources):
    seen = []

    def matmul(b, x, y):
        seen.append(gc.isenabled())
        return b.MatMul(x, y)

    tfconv.convert_graph(sources / "net", handlers={"MatMul": matmul}, verify=False)
    tfconv.report_coverage(sources / "net", handlers={"MatMul": matmul})
    assert len(seen) > 1 and all(seen)


@pytest.mark.parametrize("executable", ["/no/such/python", "", None])
def test_a_worker_that_cannot_start_leaves_the_model_unverified(sources, monkeypatch, executable):
    monkeypatch.setattr(sys, "executable", executable)
    verification = tfconv.convert_graph(sources / "net").verification
    assert verification.status == "not verified"
    assert "cannot start a process for" in verification.reason


def test_a_missing_temporary_folder_is_named(sources, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/no/such/folder")
    with pytest.raises(tfconv.WriteError, match="set TMPDIR"):
        tfconv.convert_graph(sources / "net")


def test_a_worker_has_no_telemetry_no_stdin_and_leaves_no_files(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    worker = Worker("onnxruntime")

    def result_of(function, *arguments):
        worker.send("slot", function, *arguments)
        return worker.wait(worker.send("slot", "strip"))

    try:
        assert result_of(os.getenv, "ORT_DISABLE_TELEMETRY") == "1"
        assert result_of(os.read, 0, 1) == b""
        folder = Path(result_of(tempfile.mkdtemp))
        assert folder.is_dir()
    finally:
        worker.close()
    assert not folder.exists()


def test_variables_are_copied_where_symlinks_are_forbidden(sources, tmp_path, monkeypatch):
    def forbid(*arguments, **keywords):
        raise OSError(errno.EPERM, "A required privilege is not held by the client")

    monkeypatch.setattr(Path, "symlink_to", forbid)
    stage_saved_model(sources / "net", tmp_path)
    index = "variables/variables.index"
    assert (tmp_path / index).read_bytes() == (sources / "net" / index).read_bytes()


@pytest.mark.parametrize("is_defined", [False, True])
def test_saving_needs_no_preallocation(sources, monkeypatch, is_defined):
    def unsupported(*arguments):
        raise OSError(errno.EOPNOTSUPP, "Operation not supported")

    monkeypatch.setattr(os, "posix_fallocate", unsupported, raising=False)
    if not is_defined:
        monkeypatch.delattr(os, "posix_fallocate")
    conversion = tfconv.convert_graph(sources / "net", verify=False)
    assert onnx.load(conversion.save("m.onnx")[0]) == conversion.model


def test_a_program_that_runs_the_command_keeps_its_own_exit_status(tmp_path):
    program = (
        "import runpy, sys\n"
        "try:\n"
        "    runpy.run_module('tfconv', run_name='__main__', alter_sys=True)\n"
        "except SystemExit as stop:\n"
        "    sys.exit(stop.code + 40)\n"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.returncode == 42
