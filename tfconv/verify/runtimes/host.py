"""The child's side of a `Worker`: it keeps objects, and calls their methods on request."""

from __future__ import annotations

import os
import pickle
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, BinaryIO, NamedTuple

from tfconv.verify.outcome import CannotVerify, brief


class Rejection(Exception):  # noqa: N818
    """A runtime raised an error, whose text this holds."""

    @property
    def summary(self) -> str:
        return brief(str(self))


class Request(NamedTuple):
    slot: str
    action: str | Callable[..., Any]
    """A method of the object in the slot, or what makes that object."""
    arguments: tuple[Any, ...]


class Host:
    def __init__(self) -> None:
        self._slots: dict[str, Any] = {}

    def answer(self, request: Request) -> Any:
        """The result, or the exception to raise. An object that failed to load fails each call."""
        slot, action, arguments = request
        if callable(action):
            self._slots.pop(slot, None)
            self._slots[slot] = _attempt(action, arguments)
            return None
        held = self._slots[slot]
        return held if isinstance(held, Exception) else _attempt(getattr(held, action), arguments)


def _attempt(action: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return action(*arguments)
    except CannotVerify as error:
        return error
    except (ImportError, MemoryError) as error:  # No fault of the model's.
        return CannotVerify(f"{type(error).__name__}: {brief(str(error))}")
    except Exception as error:  # noqa: BLE001  The runtimes raise every type; the parent reports it.
        return Rejection(str(error) or type(error).__name__)


def serve() -> None:
    # On Windows, loading a DLL hangs while a thread is blocked on standard input itself.
    incoming, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a runtime prints must not end up among the replies.
    requests: SimpleQueue[Request] = SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    host = Host()
    while True:
        pickle.dump(host.answer(requests.get()), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


def _listen(stream: BinaryIO, requests: SimpleQueue[Request]) -> None:
    """Ends the process when the parent has gone, even in the middle of an endless model."""
    try:
        while True:
            requests.put(pickle.load(stream))
    except Exception as error:  # noqa: BLE001
        print(repr(error), file=sys.stderr, flush=True)
        os._exit(1)
