"""Keep an output from replacing a file that is read."""

from __future__ import annotations

import os
import re
from pathlib import Path

from tfconv.errors import UsageError

_PARTS_OF_A_FOLDER = re.compile(
    r"(\d+/)?(saved_model\.pb|variables/|assets/|fingerprint\.pb|keras_metadata\.pb)"
    r"|checkpoint$|[^/]*\.(meta|index|data-\d+-of-\d+)$"
)


def refuse_to_overwrite(path: Path, *inputs: str | Path | None, flag: str = "--output") -> None:
    real = Path(os.path.realpath(path))
    if any(each and _is_part_of(real, Path(each).resolve()) for each in inputs):
        raise UsageError(f"{path} is an input itself, or a part of one; choose another {flag}")


def _is_part_of(path: Path, model: Path) -> bool:
    if not (os.path.exists(path) and os.path.exists(model)):
        return False
    if path.samefile(model):
        return True
    if model.is_dir():
        inside = path.relative_to(model).as_posix() if model in path.parents else ""
        return bool(_PARTS_OF_A_FOLDER.match(inside))
    is_shard = path.name.startswith((f"{model.stem}.index", f"{model.stem}.data-"))
    return is_shard and path.parent == model.parent
