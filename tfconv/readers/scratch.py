"""Temporary folders, and links that give a model's files plain names in them."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from pathlib import Path

from tfconv.errors import WriteError
from tfconv.readers.storage import close_files_in


def make_temporary_folder(prefix: str) -> Path:
    try:
        return Path(tempfile.mkdtemp(prefix=prefix))
    except OSError as error:
        raise WriteError(
            f"cannot make a temporary folder ({error}); set TMPDIR to a writable one"
        ) from error


class Scratch:
    """A temporary folder. It is removed by `close`, after a `with` block, or with this object."""

    def __init__(self) -> None:
        self.path = make_temporary_folder("tfconv-")
        self.close = weakref.finalize(self, _remove, self.path)

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *exception: object) -> None:
        self.close()


def link(source: Path, name: Path) -> Path:
    """Make a file or folder appear as `name`: a copy, where Windows allows no symlink."""
    try:
        name.symlink_to(source.absolute(), target_is_directory=source.is_dir())
    except OSError:
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, name)
    return name


def _remove(folder: Path) -> None:
    close_files_in(folder)
    shutil.rmtree(folder, ignore_errors=True)
