"""An ONNX file that was made earlier or elsewhere: whether it is whole, and what it takes."""

from __future__ import annotations

import zipfile
from collections.abc import Sequence
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from tfconv.config import Boundary
from tfconv.errors import MismatchError, ReadError
from tfconv.ir import Dim
from tfconv.readers import SourceModel
from tfconv.readers.storage import read_file
from tfconv.verify.outcome import Verification
from tfconv.verify.runtimes.candidate import match_names

Sizes = list[int | None]


def declared_inputs(path: Path) -> dict[str, Sizes]:
    """The sizes of each input, with None for a dynamic one."""
    if zipfile.is_zipfile(path):
        raise ReadError(f"{path} is a zip archive; unpack it and pass the model inside")
    not_whole = ReadError(f"{path} is no whole ONNX model; copy or convert it again")
    try:
        model = onnx.ModelProto.FromString(read_file(path))
    except (DecodeError, UnicodeDecodeError) as error:
        raise not_whole from error
    if not (model.graph.output and model.opset_import):
        raise not_whole
    weights = model.graph.initializer
    for name in _locations(model):
        if not (path.parent / name).is_file():
            raise ReadError(f"{path} keeps its weights in {name!r}; copy that file beside it")
    stored = {tensor.name for tensor in weights}
    return {
        x.name: [
            dim.dim_value if dim.dim_value > 0 else None for dim in x.type.tensor_type.shape.dim
        ]
        for x in model.graph.input
        if x.name not in stored
    }


def weights_files(path: Path) -> set[str]:
    return _locations(onnx.load(path, "protobuf", load_external_data=False))


def _locations(model: onnx.ModelProto) -> set[str]:
    entries = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
    return {entry.value for entry in entries if entry.key == "location"}


def fix_sizes(model: SourceModel, declared: dict[str, Sizes], boundary: Boundary) -> list[str]:
    """Fix the source's dynamic dims where the ONNX model does. Returns a remark on each input."""
    inputs = {value.name: value for value in model.graph.inputs}
    used = [name for name, value in inputs.items() if value.users]
    pairs = match_names([*inputs], used, [*declared], boundary.input_names, model.original.feeds)
    remarks = []
    for name, twin in pairs.items():
        shape, sizes = inputs[name].shape, declared[twin]
        channels_last = [*sizes[:1], *sizes[2:], *sizes[1:2]]
        if name in boundary.channels_first_inputs:
            sizes = channels_last
        if shape is None:
            continue
        if _fits(shape, sizes):
            fixed = tuple(size or dim for dim, size in zip(shape, sizes, strict=True))
            remarks += [f"the ONNX model fixes sizes of {name!r}"] * (fixed != shape)
            inputs[name].shape = fixed
        elif _fits(shape, channels_last):
            reason = f"the ONNX model takes {twin!r} channels first; pass --inputs-as-nchw {name!r}"
            raise MismatchError(Verification("mismatch", reason))
    return remarks


def _fits(shape: Sequence[Dim], sizes: Sizes) -> bool:
    return len(shape) == len(sizes) and all(
        size in (None, dim) or not isinstance(dim, int)
        for dim, size in zip(shape, sizes, strict=True)
    )
