"""Passes that turn a graph as it was read into the pure dataflow that handlers take."""

from __future__ import annotations

from tfconv.config import Options
from tfconv.ir.rewrite import Pass
from tfconv.readers.model import SourceModel
from tfconv.readers.tensorflow.graphs.op_kinds import DATASET_FUNCTIONS
from tfconv.rewriters.control_flow.lists import LIST_MAKERS
from tfconv.rewriters.editing import BRANCHES, HASHES, LOOPS, SWITCHES, UNIT_UNIFORM, all_nodes
from tfconv.rewriters.ranks import infer_input_ranks
from tfconv.rewriters.stage import SourceStage
from tfconv.rewriters.state import resolve_state

_CONTROL_FLOW = {*LOOPS, *BRANCHES, *LIST_MAKERS, *SWITCHES, "TensorArrayV3"}
_DATASETS = {*DATASET_FUNCTIONS, "DatasetToSingleElement"}
_DRAWS = ("RandomStandardNormal", "RandomNormal", "RandomUniform")
_FLOW, _PATTERNS = f"{__name__}.control_flow", f"{__name__}.patterns"


def rewrite_source(model: SourceModel, options: Options) -> None:
    """Run the passes in order, in place."""
    SourceStage(model, options).run(PASSES)


def _drop_control_edges(stage: SourceStage) -> None:
    for node in all_nodes(stage.graph):
        node.after = ()
    stage.graph.prune()


PASSES = [
    Pass("inline StableHLO", f"{__name__}.xla_modules:run", needs=["XlaCallModule"]),
    Pass("raise loops", f"{_FLOW}.v1_loops:run", needs=["LoopCond"]),
    Pass("raise branches", f"{_FLOW}.v1_branches:run", needs=SWITCHES),
    Pass("run datasets", f"{__name__}.datasets.pipelines:run", needs=_DATASETS),
    Pass("take constant branches", f"{_FLOW}.branches:run", needs=BRANCHES),
    Pass("prune", lambda stage: stage.graph.prune(), needs=_CONTROL_FLOW),
    Pass("turn arrays into lists", f"{_FLOW}.tensor_arrays:RULES.sweep", needs=["TensorArrayV3"]),
    Pass("resolve state", lambda stage: resolve_state(stage.model, stage.options)),
    Pass("drop control edges", _drop_control_edges),
    Pass("drop identities", f"{_FLOW}.unused:IDENTITIES.sweep", needs=_CONTROL_FLOW),
    Pass("drop unused values", f"{_FLOW}.unused:run", needs=LOOPS | BRANCHES),
    Pass("turn row writes into lists", f"{_FLOW}.row_writes:RULES.sweep", needs=LOOPS),
    Pass("absorb list growth", f"{_FLOW}.lists:RULES.sweep", needs=["TensorListResize"]),
    Pass("analyze lists", f"{_FLOW}.lists:run", needs=LIST_MAKERS),
    Pass("analyze loops", f"{_FLOW}.loops:RULES.sweep", needs=LOOPS),
    Pass("roll up cells", f"{_PATTERNS}.unrolled:RULES.sweep", needs=["LSTMBlockCell"]),
    Pass("fuse dilations", f"{_PATTERNS}.dilations:RULES.sweep", needs=["SpaceToBatchND"]),
    Pass("find sign tests", f"{_PATTERNS}.sign_bits:RULES.sweep", needs=["Bitcast"]),
    Pass("simplify hashes", f"{_PATTERNS}.hashes:RULES.sweep", needs=HASHES),
    Pass("find printed floats", f"{_PATTERNS}.printed_floats:RULES.sweep", needs=["AsString"]),
    Pass("count rows", f"{_PATTERNS}.ragged_rows:RULES.sweep", needs=["RaggedTensorToVariant"]),
    Pass("find contractions", f"{_PATTERNS}.contractions:RULES.sweep", needs=["Einsum"]),
    Pass("fuse layers", f"{_PATTERNS}.layers:RULES.sweep", needs=["Pack", *UNIT_UNIFORM]),
    Pass("fuse random draws", f"{_PATTERNS}.sampling:RULES.sweep", needs=_DRAWS),
    Pass("infer input ranks", lambda stage: infer_input_ranks(stage.graph)),
]
