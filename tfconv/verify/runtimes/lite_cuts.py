"""Cuts a TFLite model, since LiteRT can be fed only at its inputs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfconv.verify.outcome import CannotVerify


def cut_model(
    content: bytes, subgraph: int, inputs: Sequence[int], outputs: Sequence[int]
) -> tuple[bytes, list[int]]:
    """The model, with only the part of `subgraph` between these tensors, and its operators.

    Tensors keep their indices. The operators are given by their former places.
    """
    try:
        from ai_edge_litert.schema_py_generated import ModelT, TensorMapT
        from flatbuffers import Builder
    except ImportError as error:
        raise CannotVerify("a cut needs LiteRT: pip install ai-edge-litert") from error

    model = ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[subgraph]
    needed, kept = set(outputs) - set(inputs), list[int]()
    for number, operator in reversed(list(enumerate(graph.operators or ()))):
        results = [] if operator.outputs is None else list(operator.outputs)
        operands = set(() if operator.inputs is None else operator.inputs)
        if needed.intersection(results) or not (results or operands):  # The latter initializes.
            # One of its several results may be fed, and must not be overwritten.
            for place in [place for place, index in enumerate(results) if index in inputs]:
                graph.tensors.append(graph.tensors[results[place]])
                results[place] = len(graph.tensors) - 1
            operator.outputs = results
            kept.insert(0, number)
            needed |= operands - set(inputs)
    graph.operators = [graph.operators[number] for number in kept]
    graph.inputs, graph.outputs = list(inputs), list(outputs)
    for signature in model.signatureDefs or ():
        if signature.subgraphIndex == subgraph:
            signature.inputs, signature.outputs = (
                [TensorMapT(f"tensor_{index}", index) for index in side]
                for side in (inputs, outputs)
            )
    for buffer in model.buffers or ():
        if buffer.offset > 1:  # Weights that lie after the flatbuffer would be lost.
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    builder = Builder(len(content))
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output()), kept
