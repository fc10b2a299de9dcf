"""Links a model's files into another folder, for TensorFlow to load.

TensorFlow takes the path of saved variables as a glob pattern, and in Python needs it to be UTF-8.
"""

from __future__ import annotations

import glob
from pathlib import Path

from tfconv.readers.scratch import link

STAGED_PREFIX = "model"


def stage_saved_model(model: Path, folder: Path) -> None:
    """Link a SavedModel's variables and assets into `folder`."""
    for part in (model / "variables", model / "assets"):
        if part.exists():
            link(part, folder / part.name)


def stage_checkpoint(meta: Path, folder: Path) -> None:
    """Link a checkpoint's variables under `STAGED_PREFIX`."""
    for pattern in (".index", ".data-*-of-*"):
        for part in meta.parent.glob(glob.escape(meta.stem) + pattern):
            link(part, folder / f"{STAGED_PREFIX}{part.suffix}")
