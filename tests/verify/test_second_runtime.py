"""Verification in the runtime that a target or `--runtime` names."""

import subprocess
import sys

import pytest
import tensorflow as tf

import tfconv
from tests.verify.conftest import LocalWorker
from tests.verify.models import saved, spec
from tfconv.cli import main
from tfconv.errors import MismatchError, UsageError
from tfconv.verify import second_runtime
from tfconv.verify.runtimes.onnx_model import OnnxSession
from tfconv.verify.runtimes.other_runtimes import SESSIONS


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("source"), lambda x: tf.tanh(x) * 3, spec(None, 4))


@pytest.fixture
def install(monkeypatch):
    """Puts onnxruntime in tract's place, with a change to each result."""

    def install(change, is_installed=True):
        class Mock(OnnxSession):
            title = package = "tract"

            @staticmethod
            def is_installed():
                return is_installed

            def run(self, feed, fetches):
                return list(map(change, super().run(feed, fetches)))

        monkeypatch.setitem(SESSIONS, "tract", Mock)
        monkeypatch.setattr(second_runtime, "Worker", LocalWorker)

    return install


def refuse(result):
    raise RuntimeError("no such op")


def test_a_targets_runtime_is_run(source, install):
    install(lambda result: result)
    found = tfconv.convert_graph(source, target="tract").verification
    assert found.status == "verified" and "it also agrees in tract" in str(found)
    assert "tract" not in str(tfconv.convert_graph(source).verification)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda result: result * 1.01, "output .* differs"),
        (refuse, "cannot run the model: no such"),
    ],
)
def test_a_fault_of_that_runtime_is_a_mismatch(source, install, change, reason):
    install(change)
    with pytest.raises(MismatchError, match=f"right in onnxruntime, but in tract.*{reason}"):
        tfconv.convert_graph(source, target="tract")


def test_a_profiles_runtime_may_be_absent_but_not_one_that_is_asked_for(source, install):
    install(refuse, is_installed=False)
    found = tfconv.convert_graph(source, target="tract").verification
    assert found.status == "verified" and "not run in tract" in str(found)
    with pytest.raises(UsageError, match="tract is not installed: pip install tract"):
        tfconv.convert_graph(source, runtime="tract")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"runtime": "vino"}, "choose from opencv"), ({"runtime": "tract", "verify": False}, "off")],
)
def test_a_runtime_that_cannot_be(source, options, message):
    with pytest.raises(UsageError, match=message):
        tfconv.convert_graph(source, **options)


def test_any_file_is_verified_there(source, install, tmp_path):
    path = str(tmp_path / "model.onnx")
    assert main([str(source), "--output", path, "--no-verify"]) == 0
    install(lambda result: -result)
    assert main(["verify", str(source), path]) == 0
    assert main(["verify", str(source), path, "--runtime", "tract"]) == 3


@pytest.mark.parametrize("runtime", SESSIONS)
def test_the_real_runtime_agrees(source, runtime):
    if not SESSIONS[runtime].is_installed():
        pytest.skip(f"{runtime} is not installed")
    found = tfconv.convert_graph(source, target=runtime).verification
    assert found.status == "verified" and f"agrees in {SESSIONS[runtime].title}" in str(found)


def test_openvino_cannot_import_its_telemetry(tmp_path):
    """A package of the same layout, whose converter would report its import."""
    (tmp_path / "openvino" / "tools").mkdir(parents=True)
    (tmp_path / "openvino" / "tools" / "ovc.py").write_text("print('sent')")
    (tmp_path / "openvino" / "__init__.py").write_text(
        "try:\n    import openvino.tools.ovc\nexcept ImportError:\n    print('quiet')"
    )
    program = (
        f"import sys; sys.path.insert(0, {str(tmp_path)!r}); "
        "from tfconv.verify.runtimes.other_runtimes import OpenVinoSession as S; S.imported()"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["quiet"]
