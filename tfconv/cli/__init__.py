"""The command line: dispatches to a command, and turns its errors into an exit status."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from tfconv.cli import terminal
from tfconv.errors import ConversionError, MismatchError, UsageError

_SUBCOMMANDS = ("verify", "coverage")
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(arguments: Sequence[str]) -> int:
    """The exit status: 0 success, 1 cannot read or convert, 2 wrong usage, 3 mismatch."""
    command = "convert"
    if arguments and arguments[0] in _SUBCOMMANDS:
        command, *arguments = arguments
    try:
        return int(import_module(f"tfconv.cli.{command}").main(arguments))
    except BrokenPipeError:  # As in `tfconv coverage | head`.
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        terminal.print_error("interrupted; nothing was written")
        return _INTERRUPTED
    except Exception as error:  # noqa: BLE001 - Reported, with its traceback under --debug.
        if "--debug" in arguments:
            import traceback

            terminal.print_message(traceback.format_exc().rstrip())
        terminal.print_error(_explain(error))
        return 2 if isinstance(error, UsageError) else 3 if isinstance(error, MismatchError) else 1


def run() -> NoReturn:
    """The `tfconv` command."""
    terminal.open_standard_streams()
    for name in ("SIGHUP", "SIGTERM"):  # Clean up as after Ctrl-C, unless they are ignored.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Starting its pool slows numpy's import.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    gc.disable()  # The process is short, and little that it imports or builds is garbage.
    status = None
    atexit.register(lambda: _skip_teardown(status))  # The first to be registered runs last.
    try:
        status = main(sys.argv[1:])
    finally:
        terminal.flush_standard_streams()
    gc.freeze()  # Skips the collection at exit.
    sys.exit(status)


def _skip_teardown(status: int | None) -> None:
    """End the process now, since freeing each module takes a twentieth of a small conversion.

    Not if code of the user's has run, in TensorFlow or around `run`: it may have files to flush.
    """
    is_command = getattr(sys.modules["__main__"], "run", None) is run
    if status is not None and is_command and "tensorflow" not in sys.modules:
        terminal.flush_standard_streams()
        os._exit(status)


def _explain(error: Exception) -> str:
    if isinstance(error, ConversionError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"a fault in tfconv ({type(error).__name__}: {error}); --debug shows where"
