"""Passes that turn a graph as it was read into the pure dataflow that handlers take."""

from __future__ import annotations

from tfconv.config import Options
from tfconv.ir import Graph
from tfconv.ir.rewrite import replace_all
from tfconv.readers.model import SourceModel
from tfconv.rewriters.control_flow.branches import take_constant_branches
from tfconv.rewriters.control_flow.lists import LIST_MAKERS, analyse_lists
from tfconv.rewriters.control_flow.loops import analyse_loop
from tfconv.rewriters.control_flow.row_writes import restate_row_writes
from tfconv.rewriters.control_flow.tensor_arrays import restate_as_lists
from tfconv.rewriters.control_flow.unused import drop_unused
from tfconv.rewriters.control_flow.v1_branches import SWITCHES, raise_branches
from tfconv.rewriters.control_flow.v1_loops import raise_loops
from tfconv.rewriters.editing import BRANCHES, LOOPS, all_nodes
from tfconv.rewriters.patterns.contractions import name_contractions
from tfconv.rewriters.patterns.dilations import fuse_dilations
from tfconv.rewriters.patterns.hashes import HASHES, restate_hashes
from tfconv.rewriters.patterns.layers import fuse_patterns
from tfconv.rewriters.patterns.sampling import name_random_patterns
from tfconv.rewriters.patterns.sign_bits import restate_sign_tests
from tfconv.rewriters.patterns.unrolled import roll_up_cells
from tfconv.rewriters.ranks import infer_input_ranks
from tfconv.rewriters.state import resolve_state

_CONTROL_FLOW = {*LOOPS, *BRANCHES, *LIST_MAKERS, *SWITCHES, "TensorArrayV3"}


def rewrite_source(model: SourceModel, options: Options) -> None:
    """Rewrite in place. A pass with nothing to work on is skipped, since each walk takes time."""
    graph = model.graph
    ops = {node.op for node in all_nodes(graph)}
    if ops & _CONTROL_FLOW:
        _make_functional(graph)
    resolve_state(model, options)
    for node in all_nodes(graph):
        node.after = ()
    graph.prune()
    if ops & _CONTROL_FLOW:
        _analyse_control_flow(graph)
    if "LSTMBlockCell" in ops:
        roll_up_cells(graph.walk())
    if "SpaceToBatchND" in ops:
        fuse_dilations(graph)
    if "Bitcast" in ops:
        restate_sign_tests(graph)
    if ops & HASHES:
        restate_hashes(graph)
    if "Einsum" in ops:
        name_contractions(graph)
    if any("Random" in op for op in ops):
        fuse_patterns(graph)
        name_random_patterns(graph)
    elif ops >= {"Reshape", "Pack", "StridedSlice"}:
        fuse_patterns(graph)
    infer_input_ranks(graph)


def _make_functional(graph: Graph) -> None:
    raise_loops(graph)
    raise_branches(graph)
    take_constant_branches(graph)
    graph.prune()
    restate_as_lists(graph.walk())


def _analyse_control_flow(graph: Graph) -> None:
    for node in graph.walk():
        if node.op in ("Identity", "IdentityN") and node.is_live:
            replace_all(dict(zip(node.outputs, node.inputs, strict=True)))
    drop_unused(graph)
    restate_row_writes(graph)
    analyse_lists(graph.walk())
    for node in graph.walk():
        if node.op in LOOPS:
            analyse_loop(node)
