"""The TensorFlow ops that the readers treat specially."""

ALIASES = {
    "ConstV2": "Const",
    "Conv1D": "Conv2D",
    "DepthwiseConv2d": "DepthwiseConv2dNative",
    "SquaredDistance": "SquaredDifference",
}
"""Names that other tools write, and the op whose definition each shares."""

CALLS = frozenset({"PartitionedCall", "StatefulPartitionedCall", "BatchFunction"})

DATASET_FUNCTIONS = {
    **dict.fromkeys(("FlatMapDataset", "MapDataset", "ReduceDataset", "ScanDataset"), "f"),
    "ParallelMapDatasetV2": "f",
    **dict.fromkeys(("FilterDataset", "TakeWhileDataset"), "predicate"),
}
"""The `tf.data` ops whose function is read, and the attribute that names it."""

BODY_ATTRIBUTES = {
    f"{prefix}{op}": attributes
    for prefix in ("", "Stateless")
    for op, attributes in {
        "While": ("cond", "body"),
        "If": ("then_branch", "else_branch"),
        "Case": ("branches",),
    }.items()
} | {op: (attribute,) for op, attribute in DATASET_FUNCTIONS.items()}

REGION_ATTRIBUTES = {
    **dict.fromkeys(["XlaReduce", "XlaVariadicReduce", "XlaVariadicReduceV2"], ("reducer",)),
    "XlaReduceWindow": ("computation",),
    "XlaScatter": ("update_computation",),
    "XlaSelectAndScatter": ("select", "scatter"),
    "XlaVariadicSort": ("comparator",),
}
"""Ops that apply functions to scalars, and the attributes that name them."""

SWITCHES = frozenset({"Switch", "_SwitchN"})
V1_CONTROL_FLOW = SWITCHES | {"Enter", "Exit", "LoopCond", "Merge", "NextIteration"}

GUARDS = frozenset({"Assert", "CheckNumerics", "CheckNumericsV2"})

PASS_THROUGH = frozenset(
    {"Identity", "IdentityN", "RefIdentity", "PlaceholderWithDefault", "Print", *GUARDS}
)

PRINT_TO_A_FILE = "PrintV2 with a file:// stream"
OUTWARD_EFFECTS = frozenset({"PrintV2", "WriteFile", "PyFunc", "EagerPyFunc", "SaveV2"})

QUEUE_READS = frozenset(
    f"QueueDequeue{count}{version}" for count in ("", "Many", "UpTo") for version in ("", "V2")
)
SOURCES = QUEUE_READS | {"Placeholder", "PlaceholderV2", "IteratorGetNext", "IteratorGetNextSync"}
"""Ops whose outputs come from outside the graph."""

TABLES = frozenset(
    {"HashTableV2", "MutableHashTableV2", "MutableHashTableOfTensorsV2", "MutableDenseHashTableV2"}
)

_SCATTERS = [
    *(f"Scatter{kind}" for kind in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max")),
    *(f"ScatterNd{kind}" for kind in ("Update", "Add", "Sub", "Min", "Max")),
]

REFERENCE_WRITES = {
    "Assign": "AssignVariableOp",
    "AssignAdd": "AssignAddVariableOp",
    "AssignSub": "AssignSubVariableOp",
    **{op: f"Resource{op}" for op in (*_SCATTERS, "StridedSliceAssign")},
}
"""TensorFlow 1's writes to reference variables, and their equivalents for resource variables."""

MODERN_NAMES = {
    **REFERENCE_WRITES,
    **{op.removesuffix("V2"): op for op in TABLES},
    **{f"Ref{op}": op for op in V1_CONTROL_FLOW},
    **{
        op: f"{op}V2"
        for op in (
            "InitializeTable",
            "InitializeTableFromTextFile",
            *(f"LookupTable{verb}" for verb in ("Find", "Size", "Export", "Import", "Insert")),
        )
    },
    "Variable": "VarHandleOp",
    "VariableV2": "VarHandleOp",
    "IsVariableInitialized": "VarIsInitializedOp",
}
"""An op that works on a reference is read as its equivalent for a resource."""

TABLE_INITIALIZERS = frozenset(
    {"InitializeTableV2", "InitializeTableFromTextFileV2", "LookupTableImportV2"}
)

_READS = frozenset({"ResourceGather", "ResourceGatherNd"})
_OTHER_WRITES = frozenset(
    {"LookupTableInsertV2", "LookupTableRemoveV2", "RngReadAndSkip", "RngSkip", "CountUpTo"}
)


def writes_state(op: str) -> bool:
    """Whether the op changes a variable or a table."""
    return (
        op in TABLE_INITIALIZERS
        or op in _OTHER_WRITES
        or (op.startswith(("Assign", "Resource", "Apply", "SparseApply")) and op not in _READS)
    )
