"""Keeps what it takes to repeat a mismatch: the model, the inputs and both runtimes' outputs."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path

from tfconv.config import Options
from tfconv.errors import WriteError
from tfconv.verify.outcome import Verification
from tfconv.writer.arrays import write_arrays
from tfconv.writer.atomic import check_writable, replacing
from tfconv.writer.overwriting import refuse_to_overwrite


def mismatch_files(folder: Path) -> list[Path]:
    """The model, then a file for each part of a `Counterexample`."""
    return [folder / name for name in ("model.onnx", "inputs.npz", "expected.npz", "actual.npz")]


def check_folder(options: Options, *sources: Path | None) -> None:
    """Fail before any work is done, if a mismatch could not be kept or would replace an input."""
    data = [each for each in options.verify_data if isinstance(each, Path)]
    for path in mismatch_files(options.save_mismatch) if options.save_mismatch else ():
        refuse_to_overwrite(path, *sources, *data, flag="--save-mismatch")
        check_writable(path, flag="--save-mismatch")


def keep_mismatch(verification: Verification, model: Path, folder: Path | None) -> Verification:
    """Copy the model and write the sample, all or nothing. The reason then says where."""
    if folder is None or verification.status != "mismatch":
        return verification
    from tfconv.verify.runtimes.foreign import weights_files

    model_file, *sample_files = mismatch_files(folder)
    copies = {folder / name: model.parent / name for name in weights_files(model)}
    arrays = dict(zip(sample_files, verification.counterexample or (), strict=False))
    try:
        if any(path.parent != folder or path in mismatch_files(folder) for path in copies):
            raise WriteError("its weights files cannot be put in one folder with it")
        copies[model_file] = model
        with replacing(*arrays, *copies) as drafts:
            for draft, named in zip(drafts, arrays.values(), strict=False):
                write_arrays(draft, named)
            for draft, original in zip(drafts[len(arrays) :], copies.values(), strict=True):
                shutil.copyfile(original, draft)
        remark = f"it is kept in {folder}"
    except WriteError as error:  # The mismatch matters more.
        remark = f"it could not be kept: {error}"
    return replace(verification, reason=f"{verification.reason}; {remark}")
