"""The result of a conversion."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx

from tfconv import writer
from tfconv.config import Boundary
from tfconv.ir import Array
from tfconv.pipeline.build import Built
from tfconv.readers.model import SourceModel
from tfconv.verify.outcome import Verification
from tfconv.writer.arrays import write_arrays
from tfconv.writer.overwriting import refuse_to_overwrite


class Conversion:
    """A converted model. Its weights stay in the source's files until they are asked for."""

    def __init__(
        self, source: SourceModel, boundary: Boundary, built: Built, verification: Verification
    ) -> None:
        self.original, self.onnx_model, self.details = source.original, built.model, built.details
        self._keep_alive = source.keep_alive
        self.verification = verification
        self.opset = built.model.opset
        self.input_names = [value.name for value in built.model.inputs]
        self.output_names = [value.name for value in built.model.outputs]
        self.notes = [*source.notes, *built.notes]
        self.initial_state: dict[str, Array] = {}
        self.state_outputs: dict[str, str] = {}
        for name, (output, saved) in source.state.items():
            array, fed = saved.load(), boundary.input_names.get(name, name)
            array = np.moveaxis(array, -1, 1) if name in boundary.channels_first_inputs else array
            self.initial_state[fed] = np.array(array, order="C")
            self.state_outputs[fed] = boundary.output_names.get(output, output)

    @cached_property
    def model(self) -> onnx.ModelProto:
        """Above 2 GB its weights are references to the `.data` file that `save` writes."""
        model = self.onnx_model
        if model.needs_external_data:
            return model.with_external_data(f"{model.skeleton.graph.name}.onnx.data")
        serialized = bytearray()
        for chunk in model.chunks():
            serialized += chunk
        return onnx.ModelProto.FromString(bytes(serialized))

    def save(self, path: str | os.PathLike[str], *, external_data: bool = False) -> list[Path]:
        """Write the model whole or not at all, and return the files written.

        Above 2 GB, or with `external_data`, the weights go to `path` + ".data". The initial
        state, if the model has one, goes to `path` + ".state.npz".
        """
        refuse_to_overwrite(Path(path), self.original.location.path)
        model = self.onnx_model
        if "model" in vars(self):  # The caller may have changed it.
            model = model.edited(self.model)
        if not self.initial_state:
            return writer.save(model, Path(path), external_data=external_data)
        state_path = Path(f"{os.fspath(path)}.state.npz")
        refuse_to_overwrite(state_path, self.original.location.path)
        with writer.replacing(state_path) as (draft,):
            write_arrays(draft, self.initial_state)
            return [*writer.save(model, Path(path), external_data=external_data), state_path]
