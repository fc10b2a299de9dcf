import os

import pytest

from tests import seeding

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN, which some processors turn on, has faults of its own: it takes max(2x, x) for a LeakyRelu.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture(autouse=True)
def reseeded(request, monkeypatch):
    """What a test draws must not depend on which tests ran before it."""
    seeding.seeded.cache_clear()
    monkeypatch.setattr(seeding, "running_test", request.node.nodeid)
