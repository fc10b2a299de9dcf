"""The TFLite and Circle formats, which a flatbuffer's file identifier tells apart."""

from tfconv.readers.model import Format, Runner, lazy_reader

_READ = lazy_reader("tfconv.readers.tflite.entry")

TFLITE = Format("tflite", _READ, Runner.LITERT, magic=rb"(?s).{4}TFL3", suffixes=(".tflite",))
CIRCLE = Format("circle", _READ, Runner.LITERT, magic=rb"(?s).{4}CIR0", suffixes=(".circle",))
