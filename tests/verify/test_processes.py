"""The runtimes live in child processes, which are quiet, and end when they are told to."""

import os
import signal
import subprocess
import sys
import time

import pytest
import tensorflow as tf

from tests.verify.models import outcome, saved, spec
from tfconv.config import Options
from tfconv.readers.model import Location
from tfconv.readers.tensorflow.formats import GRAPHDEF
from tfconv.verify import survey
from tfconv.verify.outcome import CannotVerify
from tfconv.verify.runtimes import worker
from tfconv.verify.runtimes.candidate import Candidate
from tfconv.verify.verifier import Verifier


@pytest.fixture(autouse=True)
def workers(monkeypatch):
    """The child processes that the test starts."""
    started = []

    class Recorded(subprocess.Popen):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    yield started
    assert all(process.poll() is not None for process in started)


def test_the_library_is_silent_and_imports_no_runtime(tmp_path):
    source = saved(tmp_path / "a módel", lambda x: tf.tanh(x), spec(None, 2))
    program = f"""
import os, sys, tfconv
before = dict(os.environ), os.getcwd()
assert tfconv.convert_graph({source.name!r}).verification.status == "verified"
assert (dict(os.environ), os.getcwd()) == before and "tensorflow" not in sys.modules
"""
    environment = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, cwd=tmp_path, env=environment
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_an_interrupt_leaves_no_child(workers):
    location = Location(GRAPHDEF, None, "model")
    with pytest.raises(KeyboardInterrupt), Verifier(location, Options()):
        raise KeyboardInterrupt
    assert [process.returncode for process in workers] == [-signal.SIGKILL] * 2


@pytest.mark.parametrize(
    ("victim", "status", "reason"),
    [(0, "not verified", "TensorFlow crashed (Segm"), (1, "mismatch", "onnxruntime crashed (Segm")],
)
def test_a_crash_has_a_clear_outcome(workers, monkeypatch, victim, status, reason):
    def crash_and_start(*arguments, start=Candidate.__init__):
        workers[victim].send_signal(signal.SIGSEGV)
        start(*arguments)

    monkeypatch.setattr(Candidate, "__init__", crash_and_start)
    found = outcome(tf.tanh, spec(2))
    assert found.status == status and reason in found.reason


def test_a_runtime_that_never_finishes_meets_the_time_limit(monkeypatch):
    monkeypatch.setattr(worker, "TIME_LIMIT_S", 0.2)
    sleeper = worker.Worker("TensorFlow")
    with pytest.raises(
        CannotVerify, match=r"TensorFlow was still running at the time limit of 0\.2"
    ):
        sleeper.wait(sleeper.send("slot", time.sleep, 1000))
    sleeper.close()


def test_a_busy_child_ends_when_its_parent_has_gone(workers):
    orphan = worker.Worker("TensorFlow")
    orphan.wait(orphan.send("slot", dict))
    reply = orphan.send("slot", time.sleep, 1000)
    time.sleep(0.2)
    workers[0].stdin.close()
    with pytest.raises(CannotVerify, match="EOFError"):
        orphan.wait(reply)
    orphan.close()


def test_an_aimed_sample_on_which_the_source_never_ends_is_given_up(monkeypatch):
    def doubled_until_large(x):  # Ordinary scalars are positive, and 0 is a threshold.
        return tf.while_loop(lambda y: y < 9, lambda y: [2 * y], [tf.nn.relu(x)])

    monkeypatch.setattr(survey, "_SLOWEST_AIM", 0.5)
    found = outcome(doubled_until_large, spec())
    assert found.status == "verified" and "not every aimed sample was run" in found.reason
