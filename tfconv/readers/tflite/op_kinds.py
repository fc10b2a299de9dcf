"""The TFLite operators that the reader treats specially."""

import math

MOVERS = frozenset(
    """BATCH_TO_SPACE_ND BROADCAST_TO CONCATENATION DEPTH_TO_SPACE EXPAND_DIMS GATHER GATHER_ND
    MIRROR_PAD PACK PAD PADV2 RANK RESHAPE REVERSE_V2 SHAPE SLICE SPACE_TO_DEPTH SPLIT SPLIT_V
    SQUEEZE STRIDED_SLICE TILE TRANSPOSE UNPACK""".split()
)
"""These move quantized values without looking at them, so they need no dequantizing."""

SCALE_BLIND = frozenset(
    {"AVERAGE_POOL_2D", "MAX_POOL_2D", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}
)
"""These compute on the integers, so their results do not follow a change of scale."""

ON_STORED_VALUES = frozenset({"BITCAST", "BITWISE_XOR", "CAST", "RIGHT_SHIFT"})
"""These ignore quantization."""

ZERO_POINT_BLIND = frozenset({"MATRIX_DIAG", "NEG", "SCATTER_ND", "WHERE"})
"""These take the integer 0 for zero, whatever the zero point."""

SELECTORS = frozenset(
    """DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP MATRIX_SET_DIAG MAXIMUM MINIMUM ONE_HOT
    REVERSE_SEQUENCE SELECT SELECT_V2 SPARSE_TO_DENSE TOPK_V2 UNIQUE""".split()
)
"""These compare and copy the stored integers, even between tensors of different scales."""

PRODUCTS = {
    "BATCH_MATMUL": (0, None),
    "CONV_2D": (0, 2),
    "CONV_3D": (0, 2),
    "DEPTHWISE_CONV_2D": (0, 2),
    "FULLY_CONNECTED": (0, 2),
    "TRANSPOSE_CONV": (2, 3),
}
"""Operators whose input 1 is their weights, with the positions of their data and their bias."""

STATE_INPUTS = {
    "RNN": (4,),
    "SVDF": (4,),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (4,),
    "BIDIRECTIONAL_SEQUENCE_RNN": (4, 8),
    "LSTM": (18, 19),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (18, 19),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (35, 36, 37, 38),
}
"""The inputs that a recurrent operator overwrites. Its node gives each as a further output."""

WITH_WEIGHTS = frozenset({*PRODUCTS, *STATE_INPUTS, "EMBEDDING_LOOKUP"})

FUSED_RANGES = {"RELU": (0, math.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}

BUILTINS_OF_NO_NODE = frozenset({"DENSIFY", "DEQUANTIZE", "QUANTIZE"})
"""These hand their input on, since a tensor is turned into whatever form its user needs."""

RESOURCE_OPS = {
    "VAR_HANDLE": ("VarHandleOp", 0, 1),
    "READ_VARIABLE": ("ReadVariableOp", 1, 1),
    "ASSIGN_VARIABLE": ("AssignVariableOp", 2, 0),
    "HASHTABLE": ("HashTableV2", 0, 1),
    "HASHTABLE_FIND": ("LookupTableFindV2", 3, 1),
    "HASHTABLE_SIZE": ("LookupTableSizeV2", 1, 1),
    "HASHTABLE_IMPORT": ("LookupTableImportV2", 3, 0),
}
"""The TensorFlow op that each is read as, and its numbers of inputs and outputs."""

STABLEHLO_PREFIX = "STABLEHLO_"

BODIES = {
    "STABLEHLO_CASE": {"branches": "branch_subgraph_indices"},
    "STABLEHLO_WHILE": {"cond": "cond_subgraph_index", "body": "body_subgraph_index"},
    "IF": {"then_branch": "then_subgraph_index", "else_branch": "else_subgraph_index"},
    "WHILE": {"cond": "cond_subgraph_index", "body": "body_subgraph_index"},
}
