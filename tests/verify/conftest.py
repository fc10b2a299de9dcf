import tempfile

import pytest

from tfconv.readers.scratch import Scratch
from tfconv.verify import verifier
from tfconv.verify.runtimes.host import Host, Request


class LocalWorker:
    """Runs a runtime in this process, where it is loaded already."""

    def __init__(self, runtime):
        self.runtime, self._host = runtime, Host()
        self._folder = Scratch()
        self.scratch = self._folder.path

    def send(self, slot, action, *arguments):
        with pytest.MonkeyPatch.context() as patch:  # A child's folders are its own.
            patch.chdir(".")
            patch.setattr(tempfile, "tempdir", str(self.scratch))
            return self._host.answer(Request(slot, action, arguments))

    def wait(self, answer):
        if isinstance(answer, Exception):
            raise answer
        return answer

    def restart_clock(self, gigabytes):
        pass

    def close(self):
        self._folder.close()


@pytest.fixture(autouse=True)
def workers(monkeypatch):
    """A module that wants real child processes overrides this."""
    monkeypatch.setattr(verifier, "Worker", LocalWorker)
