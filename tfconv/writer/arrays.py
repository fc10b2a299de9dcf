"""Save named arrays as an `.npz` file."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tfconv.ir import Array


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """Unlike `numpy.savez`, this takes any name and never pickles: strings are stored as bytes."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as stream:
                np.save(stream, array.astype(bytes) if array.dtype == object else array)
