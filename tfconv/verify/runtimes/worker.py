"""A child process that holds a runtime, so that its crashes, hangs and logs are not ours."""

from __future__ import annotations

import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue
from typing import Any

from tfconv.readers.scratch import Scratch
from tfconv.verify.outcome import CannotVerify, brief
from tfconv.verify.runtimes.host import Request

TIME_LIMIT_S = 300
"""How long a whole verification may take, and how much longer for each gigabyte of weights."""

_KILLED, _PYTHON_FAILED = -9, 1
_HOST = Request.__module__
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {_HOST}; {_HOST}.serve()"
_ENVIRONMENT = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "CUDA_VISIBLE_DEVICES": "",
    "OPENBLAS_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "RUST_BACKTRACE": "0",  # tract would put one in each error.
}


class Crash(CannotVerify):
    """A runtime crashed its process."""


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Defer Ctrl-C, so that it cannot come between starting a child and arranging its clean-up."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(
        signal.SIG_BLOCK, {signal.SIGHUP, signal.SIGINT, signal.SIGTERM}
    )
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Worker:
    """Requests are answered in order. Sending one does not wait for the answer.

    If the process cannot start, every request fails with `CannotVerify`.
    """

    def __init__(self, runtime: str) -> None:
        self.runtime = runtime
        self.restart_clock()
        self.longest_wait = math.inf
        """For one answer, in seconds."""
        self._unsent: SimpleQueue[tuple[Request, futures.Future[Any]] | None] = SimpleQueue()
        self._failure: CannotVerify | None = None
        self._cleanup = ExitStack()
        self.scratch = self._cleanup.enter_context(Scratch())
        """The child's temporary folder, which is removed once the child has ended."""
        try:
            self._start()
        except (OSError, RuntimeError) as error:  # Python raises the latter when out of threads.
            self._failure = CannotVerify(f"cannot start a process for {runtime}: {error}")

    def _start(self) -> None:
        if not sys.executable or getattr(sys, "frozen", False):
            raise RuntimeError("this program has no Python interpreter to run")
        self._log = self._cleanup.enter_context((self.scratch / "log").open("a+b"))
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | _ENVIRONMENT | {"TMPDIR": str(self.scratch)},
        )
        self._sender = threading.Thread(target=self._deliver, daemon=True)
        self._cleanup.callback(self._stop)
        self._sender.start()

    def restart_clock(self, gigabytes: float = 0) -> None:
        self._limit = TIME_LIMIT_S * (1 + gigabytes)
        self._deadline = time.monotonic() + self._limit

    def send(self, slot: str, action: Any, *arguments: Any) -> futures.Future[Any]:
        reply: futures.Future[Any] = futures.Future()
        if self._failure:
            reply.set_result(self._failure)
        else:
            self._unsent.put((Request(slot, action, arguments), reply))
        return reply

    def wait(self, reply: futures.Future[Any]) -> Any:
        left = self._deadline - time.monotonic()
        try:
            answer = reply.result(min(left, self.longest_wait))
        except futures.TimeoutError:
            seconds = self._limit if left < self.longest_wait else self.longest_wait
            limit = f"the time limit of {seconds:.4g} s"
            raise CannotVerify(f"{self.runtime} was still running at {limit}") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        self._cleanup.close()

    def _stop(self) -> None:
        self._process.kill()
        self._unsent.put(None)
        if self._sender.is_alive():
            self._sender.join()
        # Closes the pipes and reaps. A dead child's pipe gives EPIPE, or on Windows EINVAL.
        with suppress(OSError), self._process:
            pass

    def _deliver(self) -> None:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        for request, reply in iter(self._unsent.get, None):
            try:
                pickle.dump(request, requests, pickle.HIGHEST_PROTOCOL)
                requests.flush()
                reply.set_result(pickle.load(replies))
            except (OSError, EOFError, pickle.UnpicklingError):
                reply.set_result(self._crash())

    def _crash(self) -> CannotVerify:
        status = self._process.wait()
        self._log.seek(0)
        last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        if status == _KILLED:
            return CannotVerify(f"{self.runtime} was killed, perhaps for lack of memory")
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        said = f": {brief(last_line)}" if last_line else ""
        kind = CannotVerify if status == _PYTHON_FAILED else Crash
        return kind(f"{self.runtime} crashed ({how}){said}")
