"""Finds what makes a model unsafe to run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from tfconv.readers.tensorflow.graphs.op_kinds import PRINT_TO_A_FILE
from tfconv.readers.tensorflow.graphs.program import Program

_HAZARDS = {
    "calls Python": ("PyFunc", "PyFuncStateless", "EagerPyFunc"),
    "writes files": (
        *("WriteFile", "Save", "SaveV2", "SaveSlices", "MergeV2Checkpoints", "DistributedSave"),
        *("CreateSummaryFileWriter", "CreateSummaryDbWriter", "CalibrationStatisticsSaver"),
        *("SaveDataset", "SaveDatasetV2", "SnapshotDataset", "SnapshotDatasetV2", "DumpTensor"),
        *("CacheDataset", "CacheDatasetV2", "DatasetToTFRecord", "ExperimentalDatasetToTFRecord"),
        *("DebugIdentity", "DebugIdentityV2", "DebugIdentityV3", "DebugNanCount"),
        *("DebugNumericSummary", PRINT_TO_A_FILE),
    ),
    "reads files": (
        *("ReadFile", "MatchingFiles", "ImmutableConst", "ReaderRead", "ReaderReadV2"),
        *("ReaderReadUpTo", "ReaderReadUpToV2", "TFRecordDataset", "TextLineDataset"),
        *("CSVDataset", "CSVDatasetV2", "FixedLengthRecordDataset", "FixedLengthRecordDatasetV2"),
        *("GenerateVocabRemapping", "LoadAndRemapMatrix", "LoadDataset", "SqlDataset"),
    ),
    "uses the network": (
        *("Rpc", "TryRpc", "RpcClient", "RpcServer", "RemoteCall"),
        *(f"DataServiceDataset{version}" for version in ("", "V2", "V3", "V4")),
        *("RegisterDataset", "RegisterDatasetV2"),
    ),
    "ends the process": ("Abort",),
}
_HAZARD_OF_OP = {op: effect for effect, ops in _HAZARDS.items() for op in ops}


def hazard(
    program: Program,
    feeds: Mapping[str, str],
    fetches: Mapping[str, str],
    on_loading: Iterable[str],
    functions: Iterable[str] = (),
) -> str:
    """Why TensorFlow must not run this part of the program; empty if it may."""
    # A tensor inside a function is reached by running its whole call.
    paths = {tensor: program.path_to(tensor) for tensor in fetches.values()}
    roots = [f"^{path[0].name}" if path[1:] else tensor for tensor, path in paths.items()]
    nodes = program.upstream(roots, feeds.values()) + program.upstream(on_loading)
    ops = program.ops_run(nodes).union(*(program.function(name).ops for name in functions))
    for op in sorted(ops & _HAZARD_OF_OP.keys()):
        return f"running it would run {op}, which {_HAZARD_OF_OP[op]}"
    return ""
