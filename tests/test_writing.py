"""Weights are computed on several threads, and written in order."""

import os
import threading
import weakref

import numpy as np
import onnx
import pytest

from tfconv import ReadError, WriteError, writer
from tfconv.ir import Builder, Context, DType, Graph, Origin, Tensor
from tfconv.target import Target
from tfconv.writer import weights

SHAPE = 80, 64


@pytest.fixture(autouse=True)
def threads_for_small_models(monkeypatch):
    monkeypatch.setattr(weights, "_THREADED_FROM_BYTES", 0)


def weight(number):
    return (np.arange(80 * 64, dtype=np.float32) + number).reshape(64, 80).T


def model_of(loads):
    b = Builder(Context(Target()), Graph(), Origin("Example", "example"))
    y = b.graph.add_input(DType.FLOAT32, SHAPE, "x")
    for load in loads:
        y = b.Add(y, b.const(Tensor(DType.FLOAT32, SHAPE, load)))
    b.graph.outputs = [y]
    return writer.OnnxModel(b.graph, ["y"], "example", 18, {})


@pytest.mark.parametrize("external_data", [False, True])
@pytest.mark.parametrize("block_bytes", [3000, 2**20])
def test_weights_keep_their_order(tmp_path, monkeypatch, external_data, block_bytes):
    monkeypatch.setattr(weights, "_BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    second_is_done = threading.Event()

    def first():
        assert second_is_done.wait(60)
        return weight(0)

    def second():
        second_is_done.set()
        return weight(1)

    model = model_of([first, second, *(lambda n=n: weight(n) for n in range(2, 32))])
    seen = []
    files = writer.save(
        model, tmp_path / "m.onnx", external_data=external_data, progress=lambda *x: seen.append(x)
    )
    saved = onnx.load(files[0]).graph.initializer
    np.testing.assert_array_equal(
        list(map(onnx.numpy_helper.to_array, saved)), list(map(weight, range(32)))
    )
    assert seen == sorted(seen)
    assert len(seen) > 32
    assert seen[-1] == (files[-1].stat().st_size,) * 2


def test_few_weights_are_in_memory_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "_MOST_BYTES_AHEAD", 3 * weight(0).nbytes)
    loaded, counts = [], []

    def load():
        array = np.zeros(SHAPE, np.float32)
        loaded.append(weakref.ref(array))
        counts.append(sum(each() is not None for each in loaded))
        return array

    writer.save(model_of([load] * 200), tmp_path / "m.onnx")
    assert len(counts) == 200
    assert max(counts) <= 3 + 4  # Each thread may not yet have let go of its last one.


@pytest.mark.parametrize("failing", ["load", "write"])
def test_a_failure_stops_the_threads_and_keeps_the_old_file(tmp_path, failing):
    def load():
        if failing == "load":
            raise ReadError("it has changed")
        return weight(0)

    def progress(written, total):
        if written > total * 0.75:
            raise OSError("disk full")

    path, threads = tmp_path / "m.onnx", threading.active_count()
    path.write_text("old")
    model = model_of([*[lambda: weight(0)] * 20, *[load] * 20])
    with pytest.raises(ReadError if failing == "load" else WriteError, match=r"changed|full"):
        writer.save(model, path, progress=progress)
    assert threading.active_count() == threads
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
