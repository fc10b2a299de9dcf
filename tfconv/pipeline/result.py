"""The result of a conversion."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx

from tfconv import writer
from tfconv.ir import Array
from tfconv.pipeline.build import Built
from tfconv.pipeline.job import Job
from tfconv.verify.outcome import Verification
from tfconv.writer.overwriting import refuse_to_overwrite


class Conversion:
    """A converted model. Its weights stay in the source's files until they are asked for."""

    def __init__(self, job: Job, built: Built, verification: Verification) -> None:
        source, boundary = job.source, job.boundary
        # For the command line and `tfconv.convert`. These three are not in the public interface.
        self.original, self.onnx_model, self.details = source.original, built.model, built.details
        self._files = job.location.path, *job.location.other_files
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

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        external_data: bool = False,
        progress: Callable[[int, int], object] | None = None,
    ) -> list[Path]:
        """Write the model whole or not at all, and return the files written.

        Above 2 GB, or with `external_data`, the weights go to `path` + ".data". The initial
        state, if the model has one, goes to `path` + ".state.npz". `progress` is called with the
        bytes written so far, and the size of the file that holds the weights.
        """
        path = Path(path)
        arrays = {Path(f"{path}.state.npz"): self.initial_state} if self.initial_state else {}
        for each in (path, *arrays):
            refuse_to_overwrite(each, *self._files)
        model = self.onnx_model
        if "model" in vars(self):  # The caller may have changed it.
            model = model.edited(self.model)
        return writer.save(
            model, path, external_data=external_data, arrays=arrays, progress=progress
        )
