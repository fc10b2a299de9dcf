"""Decide where a command writes, before it does any work."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfconv import readers
from tfconv.errors import UsageError
from tfconv.pipeline.mismatches import mismatch_files
from tfconv.pipeline.result import Conversion
from tfconv.writer.atomic import check_writable, replacing
from tfconv.writer.files import data_path
from tfconv.writer.overwriting import refuse_to_overwrite


def model_path(source: str, flags: argparse.Namespace) -> Path:
    """Where the ONNX model goes. None of the files to write may be one that is read."""
    location = readers.locate(source)
    member = "".join(f"_{Path(part).stem}" for part in Path(flags.member or "").parts)
    path = flags.output or Path(f"{location.name}{member}.onnx")
    written = [path, *filter(None, [flags.output_frozen_graph])]
    if flags.external_data:
        written.append(data_path(path))
    if len(set(map(os.path.realpath, written))) < len(written):
        raise UsageError("--output and --output-frozen-graph need different files")
    kept = mismatch_files(Path(flags.save_mismatch)) if flags.save_mismatch else []
    if set(map(os.path.realpath, kept)) & set(map(os.path.realpath, written)):
        raise UsageError(
            "--save-mismatch would put a wrong model at --output; choose another folder"
        )
    sources = location.path, *location.other_files, source, *(flags.custom_objects or ())
    for each in written:
        check_output(each, *sources, flags.target, *flags.verify_data or ())
    return path


@contextmanager
def frozen_graph_beside(conversion: Conversion, path: Path | None) -> Iterator[None]:
    """Write the frozen source to `path`, if there is one and the block succeeds."""
    if path is None:
        yield
        return
    from tfconv.pipeline.frozen_graph import frozen_graph

    with replacing(path) as (draft,):
        draft.write_bytes(frozen_graph(conversion.original))
        yield


def check_output(path: Path, *inputs: str | Path | None) -> None:
    refuse_to_overwrite(path, *inputs)
    check_writable(path)
