"""The body of a source node that is no loop or branch, such as the comparator of a sort."""

from __future__ import annotations

from typing import NamedTuple

from tfconv.ir.graph import Graph


class Region(NamedTuple):
    """A pure function of its own inputs. Passes do not enter it, so its node is a plain op."""

    graph: Graph
