"""The registry of source formats. Each says how it is recognized, read and run for verification."""

from tfconv.readers.archives.formats import ARCHIVE, BUNDLE
from tfconv.readers.keras.formats import FUNCTION, KERAS
from tfconv.readers.stablehlo.formats import JAX_EXPORT
from tfconv.readers.tensorflow.formats import CHECKPOINT, GRAPHDEF, SAVED_MODEL
from tfconv.readers.tfjs.formats import TFJS
from tfconv.readers.tflite.formats import CIRCLE, TFLITE

FORMATS = [
    TFLITE,
    CIRCLE,
    SAVED_MODEL,
    CHECKPOINT,
    TFJS,
    KERAS,
    BUNDLE,
    ARCHIVE,
    JAX_EXPORT,
    FUNCTION,
    GRAPHDEF,
]
"""In the order in which they are tried."""

ARCHIVES = (ARCHIVE, BUNDLE)
