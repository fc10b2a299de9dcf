import os
import zlib

import numpy as np
import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN, which some processors turn on, has faults of its own: it takes max(2x, x) for a LeakyRelu.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture(autouse=True)
def reseeded(request, monkeypatch):
    """What a test draws must not depend on which tests ran before it."""
    rng = np.random.default_rng(zlib.crc32(request.node.nodeid.encode()))
    monkeypatch.setattr("tests.support._rng", rng)
