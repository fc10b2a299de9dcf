import errno
import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import onnx
import pytest
import tensorflow as tf

from tests.support import assert_same, op_counts, raw, run_onnx, weights
from tfconv import writer
from tfconv.cli import main

KERNEL = weights(3, 3, 3, 200)


@pytest.fixture(scope="module")
def saved_model(tmp_path_factory):
    root = tf.Module()
    root.kernel = tf.Variable(KERNEL)

    @tf.function(input_signature=[tf.TensorSpec([None, 8, 8, 3], name="image")])
    def serve(image):
        checked = tf.debugging.check_numerics(image, "image")
        return {"maps": tf.nn.relu(tf.nn.conv2d(checked, root.kernel, 1, "SAME"))}

    folder = tmp_path_factory.mktemp("models") / "net"
    tf.saved_model.save(root, str(folder), signatures=serve)
    return folder


@pytest.fixture
def tfconv(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder, and gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, "".join(capsys.readouterr())

    return run


def frozen(folder, body, shape=(4, 4), dtype=tf.float32, name="x"):
    with tf.Graph().as_default() as graph:
        tf.identity(body(tf.compat.v1.placeholder(dtype, shape, name)), "y")
    (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return folder / "graph.pb"


def detect(boxes):
    return raw.NonMaxSuppressionV5(
        boxes=boxes,
        scores=boxes[:, 0],
        max_output_size=2,
        iou_threshold=0.5,
        score_threshold=0.0,
        soft_nms_sigma=0.0,
        name="detect/nms",
    )[0]


def test_bare_path_is_converted_verified_and_summed_up(tfconv, saved_model):
    status, said = tfconv(saved_model)
    assert status == 0
    assert "input  image  float32[image_dim0, 8, 8, 3]" in said
    assert "output maps  float32[image_dim0, 8, 8, 200]" in said
    assert "net.onnx (opset 18" in said
    assert "verified against TensorFlow" in said
    assert "guard" in said
    assert os.listdir() == ["net.onnx"]


def test_no_verify_never_imports_tensorflow_and_repeats_its_bytes(saved_model, tmp_path):
    for number, module in enumerate(["tfconv", "tfconv.convert"]):
        command = [sys.executable, "-X", "importtime", "-m", module, "--saved_model", saved_model]
        done = subprocess.run(
            [*command, "--no-verify", "--output", tmp_path / f"{number}.onnx"],
            capture_output=True,
            text=True,
            env=os.environ | {"PYTHONHASHSEED": str(number)},
            check=True,
        )
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "onnx" in imported
        assert not imported & {"tensorflow", "onnxruntime"}
        assert "not verified" in done.stdout
    assert (tmp_path / "0.onnx").read_bytes() == (tmp_path / "1.onnx").read_bytes()


def test_debug_writes_the_graph_after_each_pass(tfconv, saved_model, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    status, printed = tfconv(saved_model, "--debug", "--no-verify")
    (folder,) = tmp_path.glob("tfconv-debug-*")
    assert status == 0 and str(folder) in printed
    dumps = {path.stem[4:]: path.read_text() for path in sorted(folder.iterdir())}
    assert "= Conv2D(" in dumps["rewriters-start"] and "optimizer-fuse-attention" not in dumps
    assert "= Conv(" in dumps["optimizer-choose-layouts"]
    assert list(dumps)[-1] == "legalizer-adapt-to-the-opset"


def test_quiet_prints_nothing(tfconv, saved_model):
    assert tfconv(saved_model, "-q", "--output", "new/folder/m.onnx") == (0, "")
    onnx.checker.check_model("new/folder/m.onnx")


def test_renamed_channels_first_boundary_leaves_no_transpose(tfconv, saved_model):
    names = ["--rename-inputs", "in", "--rename_outputs=out"]
    status, said = tfconv(
        saved_model, *names, "--inputs-as-nchw", "image", "--outputs_as_nchw", "out"
    )
    assert (status, "not verified" in said) == (0, False)
    model, image = onnx.load("net.onnx"), weights(2, 8, 8, 3)
    assert op_counts(model) == {"Conv": 1, "Relu": 1}
    expected = tf.nn.relu(tf.nn.conv2d(image, KERNEL, 1, "SAME")).numpy()
    actual = run_onnx(model, {"in": image.transpose(0, 3, 1, 2).copy()})["out"]
    assert_same(actual, expected.transpose(0, 3, 1, 2))


def test_external_data_gives_the_same_weights(tfconv, saved_model):
    assert tfconv(saved_model, "--no-verify", "-o", "one.onnx")[0] == 0
    assert tfconv(saved_model, "--no-verify", "-o", "two.onnx", "--external-data")[0] == 0
    assert tfconv(saved_model, "--no-verify", "-o", "three.zip", "--large_model")[0] == 0
    assert os.path.getsize("two.onnx.data") == KERNEL.nbytes
    zipfile.ZipFile("three.zip").extractall("three")
    for path in ("one.onnx", "two.onnx", "three/__MODEL_PROTO.onnx"):
        (kernel,) = onnx.load(path).graph.initializer
        assert_same(onnx.numpy_helper.to_array(kernel), KERNEL.transpose(3, 2, 0, 1))


def test_frozen_graph_output_converts_too(tfconv, saved_model):
    assert tfconv(saved_model, "--no-verify", "--output_frozen_graph", "frozen.pb")[0] == 0
    assert tfconv("frozen.pb", "--no-verify")[0] == 0
    assert op_counts(onnx.load("frozen.onnx"))["Conv"] == 1


def test_verify_command_passes_the_model_and_fails_a_changed_one(tfconv, saved_model):
    tfconv(saved_model, "--no-verify")
    status, said = tfconv("verify", saved_model, "net.onnx")
    assert (status, said[:8]) == (0, "verified")
    model = onnx.load("net.onnx")
    next(node for node in model.graph.node if node.op_type == "Relu").op_type = "Abs"
    onnx.save(model, "net.onnx")
    assert tfconv("verify", "--saved-model", saved_model, "net.onnx")[0] == 3


def test_op_below_its_row_names_the_opset_and_auto_takes_it(tfconv, tmp_path):
    path = frozen(tmp_path, detect)
    status, said = tfconv(path, "--opset", 9, "--no-verify")
    assert status == 1
    assert said == (
        "error: NonMaxSuppressionV5 (node 'detect/nms') needs opset 10; "
        "convert with --opset 10 or higher\n"
    )
    assert "(opset 10," in tfconv(path, "--opset", "auto", "--no-verify")[1]


def test_op_below_its_row_is_no_obstacle_once_folded(tfconv, tmp_path):
    path = frozen(tmp_path, lambda x: x + tf.sin(raw.Fill(dims=tf.shape(x), value=2.0)))
    assert tfconv(path, "--opset", 1)[0] == 0


def test_refusal_lists_every_op_with_its_count(tfconv, tmp_path):
    path = frozen(tmp_path, lambda x: raw.Dawsn(x=raw.Spence(x=raw.Spence(x=x))))
    status, said = tfconv(path, "--no-verify")
    assert status == 1
    assert "Spence (2 nodes, such as 'Spence') is not supported" in said
    assert "Dawsn (node 'Dawsn') is not supported" in said
    assert "--opset" not in said
    assert tfconv(path, "--continue_on_error", "--extra_opset", "com.example:2")[0] == 0
    domains = {entry.domain: entry.version for entry in onnx.load("graph.onnx").opset_import}
    assert domains == {"": 18, "ai.onnx.converters.tensorflow": 1, "com.example": 2}


@pytest.mark.parametrize(
    "decode",
    [
        lambda x: tf.cast(tf.io.decode_jpeg(x[0], 3), tf.float32),
        lambda x: -tf.io.parse_example(x, {"a": tf.io.FixedLenFeature([2], tf.float32)})["a"],
    ],
)
def test_decoding_is_refused_with_a_cut_that_works(tfconv, tmp_path, decode):
    path = frozen(tmp_path, decode, [None], tf.string)
    status, said = tfconv(path, "--no-verify", "--outputs", "y")
    assert status == 1
    cut = said.rpartition("--inputs ")[2].strip("'\n")
    assert tfconv(path, "--inputs", cut, "--outputs", "y")[0] == 0


def test_unknown_rank_follows_from_use_or_is_asked_for(tfconv, tmp_path):
    path = frozen(tmp_path, lambda x: tf.nn.conv2d(x / 255 - [1, 2, 3], KERNEL, 1, "SAME"), None)
    status, said = tfconv(path)
    assert (status, "float32[x_dim0, x_dim1, x_dim2, x_dim3]" in said) == (0, True)
    status, said = tfconv(frozen(tmp_path, lambda x: tf.reshape(x, [-1, 2]), None))
    assert (status, "--inputs 'x:0[-1,-1]'" in said) == (1, True)


def test_output_of_open_rank_is_refused_not_guessed(tfconv, tmp_path):
    status, said = tfconv(frozen(tmp_path, lambda x: -tf.squeeze(x), [None, 1, 3]), "--no-verify")
    assert (status, "Squeeze (node 'Squeeze') gives an output a rank" in said) == (1, True)


def test_names_cannot_steer_the_terminal(tfconv, tmp_path):
    path = frozen(tmp_path, tf.negative, name="victim")
    path.write_bytes(path.read_bytes().replace(b"victim", b"\x1b[2J\nA"))
    status, said = tfconv(path, "--no-verify")
    assert (status, "\x1b" in said, r"\x1b[2J\nA" in said) == (0, False, True)


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (["--opset", "0"], 2, "opset"),
        (["--opset", "99"], 2, "opset"),
        (["--opset", "new"], 2, "neither a number nor 'auto'"),
        (["--inputs", "image[1,2x]"], 2, "a dim is a size"),
        (["--inputs", "image[1,9,9,3]"], 1, "contradicts"),
        (["--signature_def", "serving_defualt"], 1, "serving_default"),
        (["--inputs-as-nchw", "imgae"], 2, "'image'"),
        (["--rename-inputs", "a,b"], 2, "one new name for each"),
        (["--rtol", "-1"], 2, "rtol"),
        (["--target", "rs4"], 2, "not offered"),
        (["--no-such-flag"], 2, "--help"),
        (["--output", "."], 1, "folder"),
        (["--output", "kept.onnx/m.onnx"], 1, "not a folder"),
    ],
)
def test_bad_flags_are_explained_and_lose_nothing(
    tfconv, saved_model, tmp_path, flags, status, cause
):
    (tmp_path / "kept.onnx").write_text("old")
    result, said = tfconv(saved_model, "--output", "kept.onnx", *flags)
    assert (result, cause in said) == (status, True), said
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"kept.onnx": "old"}


@pytest.mark.parametrize("part", ["saved_model.pb", "variables/variables.index"])
def test_output_may_not_be_the_input(tfconv, saved_model, part):
    status, said = tfconv(saved_model, "--output", saved_model / part)
    assert (status, "an input itself" in said) == (2, True)


@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(errno.ENOSPC, "No space left"), 1), (KeyboardInterrupt(), 130)]
)
@pytest.mark.parametrize("output", ["m.onnx", "new/m.onnx"])
def test_failed_write_leaves_what_was_there(
    tfconv, saved_model, tmp_path, monkeypatch, failure, status, output
):
    def half_written(self):
        yield b"some bytes"
        raise failure

    before = {"m.onnx": "old", "m.onnx.data": "old data"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(writer.weights.Chunks, "__iter__", half_written)
    assert tfconv(saved_model, "--no-verify", "--external-data", "-o", output)[0] == status
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == before


def test_ctrl_c_leaves_no_file_and_no_child(saved_model, tmp_path):
    command = [sys.executable, "-m", "tfconv", saved_model]
    process = subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        # A background job ignores it.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    children = f"/proc/{process.pid}/task/{process.pid}/children"
    if not os.path.exists(children):
        process.kill()
        pytest.skip("needs Linux's /proc")
    while not (child := Path(children).read_text().split()):
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode in (130, -signal.SIGINT)  # A shell shows both as 130.
    assert os.listdir(tmp_path) == []
    assert not os.path.exists(f"/proc/{child[0]}")


@pytest.mark.parametrize(
    "flags",
    [
        ["-o", "m.onnx", "--output-frozen-graph", "m.onnx"],
        ["-o", "graph", "--external-data"],
        ["-o", "profile.yaml", "--target", "profile.yaml"],
        ["-o", "folder/"],
    ],
)
def test_no_file_is_written_over_another(tfconv, tmp_path, flags):
    frozen(tmp_path, tf.tanh).rename("graph.data")
    Path("profile.yaml").write_text("version: 1")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert tfconv("graph.data", "--no-verify", *flags)[0] == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_replaced_output_keeps_its_mode(tfconv, tmp_path):
    Path("graph.onnx").touch(0o600)
    assert tfconv(frozen(tmp_path, tf.tanh), "--no-verify")[0] == 0
    assert Path("graph.onnx").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("op", "is_assumed"), [(tf.sin, False), (tf.math.special.bessel_y0, True)])
def test_an_op_that_is_passed_through_leaves_a_valid_model(tfconv, tmp_path, op, is_assumed):
    source = frozen(tmp_path, op)
    status, said = tfconv(source, "--custom-ops", "Sin,BesselY0", "--no-verify")
    assert (status, "has no known shape" in said) == (0, is_assumed)
    assert "to pass through" in said
    onnx.checker.check_model("graph.onnx", full_check=True)


def test_a_misspelt_flag_gets_a_suggestion(tfconv):
    status, said = tfconv("model", "--no_verfy")
    assert status == 2
    assert "did you mean --no-verify?" in said


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's /dev/full")
def test_a_summary_that_cannot_be_printed_goes_to_stderr(tmp_path):
    command = [sys.executable, "-m", "tfconv", frozen(tmp_path, tf.tanh), "--no-verify"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 0
    assert b"wrote  graph.onnx" in done.stderr


def test_verify_takes_the_sizes_that_the_model_fixes(tfconv, saved_model):
    fixed = ["--inputs", "image[1,8,8,3]", "--inputs-as-nchw", "image"]
    assert tfconv(saved_model, "--no-verify", *fixed)[0] == 0
    status, said = tfconv("verify", saved_model, "net.onnx")
    assert (status, "pass --inputs-as-nchw 'image'" in said) == (3, True)
    status, said = tfconv("verify", saved_model, "net.onnx", "--inputs-as-nchw", "image")
    assert (status, "fixes sizes of 'image'" in said) == (0, True)


@pytest.mark.parametrize("kept", [0, 100, None])
def test_verify_refuses_a_model_that_is_not_whole(tfconv, saved_model, kept):
    tfconv(saved_model, "--no-verify", "--external-data")
    Path("net.onnx.data").unlink()
    Path("net.onnx").write_bytes(Path("net.onnx").read_bytes()[:kept])
    status, said = tfconv("verify", saved_model, "net.onnx")
    assert (status, "copy" in said) == (1, True)
