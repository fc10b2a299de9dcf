"""Reports what TensorFlow, Keras, h5py or the user's own code raises."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from tfconv.errors import ConversionError, ReadError


@contextmanager
def as_read_error(failure: str, remedy: str = "") -> Iterator[None]:
    """Turn any exception into a `ReadError`."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Keras's, about how the model is written.
            yield
    except ConversionError:
        raise
    except (Exception, SystemExit) as error:
        message = f"{failure}: {type(error).__name__}: {one_line(error)}"
        raise ReadError(f"{message}; {remedy}" if remedy else message) from error


def one_line(error: BaseException) -> str:
    text = " ".join(re.sub(r"\x1b\[\d+m", "", str(error)).split())  # Keras writes in bold.
    return text if len(text) < 500 else f"{text[:250]} ... {text[-250:]}"
