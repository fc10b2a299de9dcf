"""Write several files atomically: all of them, or none."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfconv.errors import WriteError


@contextmanager
def replacing(*paths: Path) -> Iterator[list[Path]]:
    """Yield temporary paths, which replace `paths` if the block succeeds."""
    targets = [Path(os.path.realpath(path)) for path in paths]
    new_folders = [folder for folder in targets[0].parents if not os.path.exists(folder)]
    try:
        for path in paths:
            check_writable(path)
        targets[0].parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".tfconv-", dir=targets[0].parent) as scratch:
            drafts = [Path(scratch, str(number)) for number in range(len(paths))]
            yield drafts
            _move_together(drafts, targets)
    except OSError as error:
        raise WriteError(f"cannot write {paths[-1]}: {error.strerror or error}") from error
    finally:
        for folder in new_folders:
            if os.path.isdir(folder) and not any(folder.iterdir()):
                folder.rmdir()


def check_writable(path: Path, flag: str = "--output") -> None:
    """Fail early if `path` cannot be written."""
    path = path.absolute()
    existing = next(p for p in (path, *path.parents) if os.path.exists(p))
    folder = path.parent if existing == path else existing
    if existing == path and not stat.S_ISREG(path.stat().st_mode):
        cause = "it is a folder" if path.is_dir() else "it is not a regular file"
    elif not folder.is_dir():
        cause = f"{folder} is not a folder"
    elif not os.access(existing, os.W_OK):
        cause = "permission denied"
    else:
        try:
            return tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            cause = f"{folder} takes no new files ({error.strerror})"
    raise WriteError(f"cannot write {path}: {cause}; choose another {flag}")


def _move_together(drafts: list[Path], targets: list[Path]) -> None:
    """The earlier moves are undone unless the last one succeeds."""
    for draft, target in zip(drafts, targets, strict=True):
        if target.exists():
            shutil.copymode(target, draft)
    earlier = list(zip(drafts[:-1], targets[:-1], strict=True))
    try:
        for draft, target in earlier:
            if target.exists():
                target.replace(draft.with_suffix(".old"))
            draft.replace(target)
        drafts[-1].replace(targets[-1])
    finally:
        for draft, target in earlier if drafts[-1].exists() else []:
            if draft.with_suffix(".old").exists():
                draft.with_suffix(".old").replace(target)
            elif not draft.exists():
                target.unlink()
