"""Where each of TensorFlow's ops stands: it converts, or which kind of refusal it gets, and why."""

from __future__ import annotations

from enum import Enum
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from tfconv.handlers.table import rows_of
from tfconv.readers.tensorflow.graphs import op_kinds
from tfconv.readers.tensorflow.graphs.protos import op_definition


class Kind(Enum):
    CONVERTS = "converts"
    NOT_WRITTEN = "is not written yet"
    NO_ONNX_FORM = "has no ONNX form"
    NOT_INFERENCE = "cannot be in an inference graph"


class Standing(NamedTuple):
    kind: Kind
    reason: str = ""
    """Continues the sentence "it ..."."""
    prepares_inputs: bool = False
    """Whether the model's user can do that step beforehand."""


_WITHOUT_A_ROW = frozenset(
    """AssignAddVariableOp AssignSubVariableOp AssignVariableOp DisableCopyOnRead ReadVariableOp
    ResourceGather ResourceGatherNd RngReadAndSkip VarHandleOp VarIsInitializedOp
    VariableShape""".split()
).union(
    op_kinds.CALLS,
    op_kinds.PASS_THROUGH,
    op_kinds.REFERENCE_WRITES.values(),
    op_kinds.SOURCES,
    op_kinds.SWITCHES,
    op_kinds.TABLE_INITIALIZERS,
)
"""The readers and the rewriters turn these into other ops, or into the model's inputs."""

_NO_FORM, _NOT_INFERENCE = Kind.NO_ONNX_FORM, Kind.NOT_INFERENCE

# The first pattern that fits an op decides. An op that none fits is not written yet.
_PATTERNS = {
    Standing(Kind.NOT_WRITTEN): "_FusedBatchNormEx _FusedConv3D _FusedDepthwise* _FusedMatMul",
    Standing(_NO_FORM, "parses serialized protobuf messages", True): """*Parse*Example* ParseTensor
        DecodeProtoV2 DecodeJSONExample DeserializeSparse DeserializeManySparse""",
    Standing(_NO_FORM, "decodes a file's bytes", True): "Decode* ExtractJpegShape",
    Standing(
        _NO_FORM, "hashes the bytes of strings", True
    ): "StringToHashBucket* Fingerprint SdcaFprint",
    Standing(_NO_FORM, "works on the bytes of strings", True): """StringLength StringStrip Substr
        UnicodeDecode* UnicodeEncode UnicodeTranscode""",
    Standing(_NO_FORM, "calls Python", True): "EagerPyFunc PyFunc* GeneratorDataset",
    Standing(_NO_FORM, "writes bytes into a string"): "Encode* Serialize*Sparse SerializeTensor",
    Standing(_NO_FORM, "reads the clock or the system's entropy"): "Timestamp NonDeterministicInts",
    Standing(_NO_FORM, "runs foreign code"): "MlirPassthroughOp XlaCustomCall*",
    Standing(
        _NO_FORM, "changes a table while the model runs"
    ): "LookupTableInsert* LookupTableRemove*",
    Standing(_NOT_INFERENCE, "reads a file", True): "ReadFile",
    Standing(
        _NOT_INFERENCE, "is added by TensorFlow's runtime, or is for its compiler"
    ): """_* Risc*
        Copy CopyHost HostConst *Launch XlaLaunchV2 XlaClusterOutput ControlTrigger *SessionHandle*
        *SessionTensor DeviceIndex IsTensorFloat32Enabled DestroyResourceOp *TemporaryVariable
        Mutex* ConsumeMutexLock""",
    Standing(_NOT_INFERENCE, "works across devices or machines"): """*TPU* *Tpu* *SparseCore*
        XlaSparse* Collective* Nccl* DTensor* *Mesh* Relayout* AllToAll CrossReplicaSum Infeed*
        Outfeed* Prelinearize* Send Recv XlaSend* XlaRecv* XlaHostCompute XlaAllReduce
        XlaReduceScatter XlaReplicaId XlaSpmd* *XlaConcatND *XlaSplitND Rpc* DeleteRpc* RemoteCall
        *DedupData* *Minibatch* ConvertToCooTensor GlobalIterId WorkerHeartbeat SyncDevice
        CheckPinned UpdateTaskId* *MultiDeviceIterator* DataService* RegisterDataset*""",
    Standing(_NOT_INFERENCE, "trains a model"): """Apply* *SparseApply* ResourceApply*
        *Accumulator* *BackpropFilter* *CandidateSampler ComputeAccidentalHits Sdca* NegTrain
        Skipgram KMC2* KmeansPlusPlus* BoostedTreesAggregate* BoostedTreesCalculate*
        BoostedTreesCenterBias BoostedTreesMake* BoostedTreesFlush* BoostedTreesSparse*
        BoostedTreesTraining* BoostedTreesUpdate* BoostedTreesGetEnsembleStates
        BoostedTreesQuantileStreamResourceAdd* BoostedTreesQuantileStreamResourceFlush
        CustomAggregator CalibrationStatisticsSaver""",
    Standing(_NOT_INFERENCE, "reads or writes files"): """Save* Restore* MergeV2Checkpoints
        DistributedSave Sharded* WriteFile *MatchingFiles* *Reader ReaderNum* ReaderRe*
        ReaderSerialize* *ReaderV2 RecordInput *RecordDataset* TextLineDataset *CSVDataset*
        *SqlDataset *LMDB* *Snapshot?* LoadDataset *DatasetToTFRecord ImmutableConst
        LoadAndRemapMatrix GenerateVocabRemapping FileSystemSetConfiguration
        BoostedTreesSerializeEnsemble""",
    Standing(_NOT_INFERENCE, "logs, debugs or stops the program"): """*Summary* ImportEvent Debug*
        DumpTensor PrintV2 Abort *StatsAggregator* *StatsDataset""",
    Standing(_NOT_INFERENCE, "queues or schedules a program's input"): """*Queue* Barrier* Stage*
        Unstage Map[CIPSU]* OrderedMap* Batch Unbatch UnbatchGrad *erializeIterator DeleteIterator
        Iterator*StringHandle* *IteratorGetDevice IteratorGetModelProto *AutoShardDataset
        *RebatchDataset* ComputeBatchSize *ChooseFastest* *ThreadPool* *MaxIntraOp* *SleepDataset
        *AssertNextDataset AssertPrevDataset *NonSerializableDataset OptimizeDataset* ModelDataset
        FinalizeDataset GetOptions DatasetToGraph* DatasetFromGraph DatasetFingerprint
        *rapDatasetVariant *ompressElement DummyIterationCounter""",
    Standing(_NOT_INFERENCE, "exists only for TensorFlow's own tests"): """A B Attr* Binary Unary
        *Struct ConstructionFails CopyOp DefaultAttrs DevicePlacementOp DtypeWithDefaultOp Fact
        Five* Float[IO]* Foo? FuncAttr FuncListAttr GetDeadline GraphDefVersion *Polymorphic*
        Int64Output IntAttr IntInput* IntOutput* IsResourceHandleRefCounting KernelLabel* ListInput
        ListOutput MakeWeakResourceHandle NIn* Namespace* None Old OpWith* OutT OutTypeList* RefIn*
        RefOut* RequiresOlderGraphVersion Reserved* ResourceCreateOp ResourceInitializedOp
        ResourceUsingOp Restrict Simple Sleep*Op StringListAttr StubResourceHandleOp Test* Two*
        TypeList*""",
}


@lru_cache(maxsize=4096)
def standing_of(op: str) -> Standing:
    modern = op_kinds.MODERN_NAMES.get(op, op)
    if rows_of(modern) or modern in _WITHOUT_A_ROW:
        return Standing(Kind.CONVERTS)
    for standing, patterns in _PATTERNS.items() if op_definition(op) else ():
        if any(fnmatchcase(op, pattern) for pattern in patterns.split()):
            return standing
    return Standing(Kind.NOT_WRITTEN)
