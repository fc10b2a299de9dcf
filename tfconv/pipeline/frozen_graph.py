"""The source as a frozen GraphDef, made by TensorFlow. Conversion never uses it."""

from __future__ import annotations

from tfconv.errors import ReadError, UsageError
from tfconv.readers import Original, Runner
from tfconv.readers.keras.failures import as_read_error
from tfconv.readers.scratch import Scratch, link
from tfconv.readers.storage import read_file
from tfconv.readers.tensorflow.staging import STAGED_PREFIX, stage_checkpoint


def frozen_graph(original: Original) -> bytes:
    runner, path = original.location.format.runner, original.location.path
    if runner is Runner.LITERT:
        raise UsageError("--output-frozen-graph needs a TensorFlow model")
    if path is None:
        return bytes(original.location.live)
    if runner is Runner.GRAPH_DEF:
        return read_file(path)
    if original.hazard:
        raise ReadError(f"freezing the model means running it, and {original.hazard}")

    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")  # It warns that all of the calls below are deprecated.
    v1 = tf.compat.v1
    with (
        Scratch() as folder,
        as_read_error("TensorFlow cannot freeze the model"),
        v1.Session(graph=tf.Graph()) as session,
    ):
        plain_path = str(link(path, folder / "source"))
        if runner is Runner.META_GRAPH:
            saver = v1.train.import_meta_graph(plain_path, clear_devices=True)
            stage_checkpoint(path, folder)
            saver.restore(session, str(folder / STAGED_PREFIX))
        else:
            v1.saved_model.load(session, original.tags, plain_path, clear_devices=True)
        outputs = [tensor.rpartition(":")[0] for tensor in original.fetches.values()]
        frozen = v1.graph_util.convert_variables_to_constants(session, session.graph_def, outputs)
        return bytes(frozen.SerializeToString())
