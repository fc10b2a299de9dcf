"""Write the graph after each pass, for `--debug`."""

from __future__ import annotations

from contextlib import AbstractContextManager
from itertools import count

from tfconv.cli.terminal import print_message
from tfconv.errors import WriteError
from tfconv.ir import Graph
from tfconv.ir.printer import format_graph
from tfconv.ir.rewrite.passes import observing
from tfconv.readers.scratch import make_temporary_folder


def dumping_graphs() -> AbstractContextManager[None]:
    """The files go into a fresh folder, and are numbered in the order of the passes."""
    folder, numbers = make_temporary_folder("tfconv-debug-"), count()
    print_message(f"writing the graph after each pass to {folder}")

    def write(stage: str, name: str, graph: Graph) -> None:
        path = folder / f"{next(numbers):03}-{stage}-{name.replace(' ', '-')}.txt"
        try:
            path.write_text(format_graph(graph), encoding="utf-8")
        except OSError as error:
            raise WriteError(f"cannot write {path}: {error.strerror}") from error

    return observing(write)
