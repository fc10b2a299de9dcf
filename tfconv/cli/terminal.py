"""Standard output and standard error, either of which may be closed, full or a broken pipe."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from tfconv.errors import WriteError
from tfconv.text import printable


def open_standard_streams() -> None:
    """Point closed streams at the null device, or the next file opened would take their place."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.dup(descriptor), "w"))
    os.close(descriptor)


def flush_standard_streams() -> None:
    """Python changes the exit status if it cannot flush what argparse or a library has printed."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            _write(stream, "")


def print_result(text: str) -> None:
    """Print what the command was run for. It has failed if that is not possible."""
    try:
        _write(sys.stdout, text + "\n")
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WriteError(f"cannot print to standard output: {error.strerror}") from error


def print_summary(text: str) -> None:
    """Print what the command has done. It has succeeded even if that is not possible."""
    try:
        _write(sys.stdout, text + "\n")
    except OSError as error:
        print_message(f"warning: cannot print to standard output ({error.strerror})\n{text}")


def print_message(text: str) -> None:
    with suppress(OSError):  # There is nowhere left to report this.
        _write(sys.stderr, text + "\n")


def print_error(text: str) -> None:
    print_message("error: " + text.replace("\n", "\n       "))


@contextmanager
def progress(enabled: bool) -> Iterator[Callable[[str], object]]:
    """A function that shows the current stage, if standard error is a terminal."""
    if not (enabled and sys.stderr.isatty()):
        yield lambda stage: None
        return
    from rich.console import Console

    with Console(stderr=True).status("starting") as status:
        yield status.update


def _write(stream: TextIO, text: str) -> None:
    """Control characters are escaped. A stream that fails is redirected to the null device."""
    encoding = stream.encoding or "utf-8"
    shown = "\n".join(map(printable, text.split("\n")))
    try:
        stream.write(shown.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise
