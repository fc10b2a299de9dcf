# The operations of Samsung's nnfw runtime that Android's NNAPI has.
version: 1
name: nnapi
description: Android NNAPI, as Samsung's nnfw runtime reaches it
format: tflite
ops: [
  ABS, ADD, ARG_MAX, AVERAGE_POOL_2D, CAST, CONCATENATION, CONV_2D, CUSTOM, DEPTHWISE_CONV_2D,
  DEPTH_TO_SPACE, DEQUANTIZE, DIV, EMBEDDING_LOOKUP, EQUAL, EXP, FLOOR, FULLY_CONNECTED, GATHER,
  GREATER, GREATER_EQUAL, HASHTABLE_LOOKUP, L2_NORMALIZATION, L2_POOL_2D, LESS, LESS_EQUAL,
  LOCAL_RESPONSE_NORMALIZATION, LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, LOGISTIC, LSTM, MAX_POOL_2D,
  MEAN, MUL, NEG, NOT_EQUAL, PAD, PRELU, REDUCE_MAX, REDUCE_MIN, RELU, RELU6, RELU_N1_TO_1,
  RESHAPE, RESIZE_BILINEAR, RNN, RSQRT, SOFTMAX, SPACE_TO_DEPTH, SPLIT, SQRT, SQUARED_DIFFERENCE,
  SQUEEZE, STRIDED_SLICE, SUB, SUM, TANH, TOPK_V2, TRANSPOSE, TRANSPOSE_CONV, UNPACK
]
# nnfw's own names. NNAPI lacks only Permute, nnfw's change of layout, which is a transpose.
kernels:
  Add: [ADD]
  Sub: [SUB]
  Cast: [CAST]
  Conv2D: [CONV_2D]
  DepthwiseConv2D: [DEPTHWISE_CONV_2D]
  AvgPool2D: [AVERAGE_POOL_2D]
  MaxPool2D: [MAX_POOL_2D]
  Concat: [CONCATENATION]
  FullyConnected: [FULLY_CONNECTED]
  ReduceSum: [SUM]
  Reshape: [RESHAPE]
  Mul: [MUL]
  Softmax: [SOFTMAX]
  Squeeze: [SQUEEZE]
  StridedSlice: [STRIDED_SLICE]
  Tanh: [TANH]
  Logistic: [LOGISTIC]
  Div: [DIV]
  Transpose: [TRANSPOSE]
  Exp: [EXP]
  ReduceMax: [REDUCE_MAX]
  Comparison: [EQUAL, NOT_EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL]
  LogicalAnd: [LOGICAL_AND]
  LogicalOr: [LOGICAL_OR]
  LogicalNot: [LOGICAL_NOT]
  LSTM: [LSTM]
  RSQRT: [RSQRT]
  ReLU: [RELU]
  ResizeBilinear: [RESIZE_BILINEAR]
  ReLU1: [RELU_N1_TO_1]
  ReLU6: [RELU6]
  RNN: [RNN]
  Floor: [FLOOR]
  SpaceToDepth: [SPACE_TO_DEPTH]
  L2Pool2D: [L2_POOL_2D]
  EmbeddingLookup: [EMBEDDING_LOOKUP]
  L2Normalization: [L2_NORMALIZATION]
  HashtableLookup: [HASHTABLE_LOOKUP]
  PReLU: [PRELU]
  TransposeConv: [TRANSPOSE_CONV]
  SQRT: [SQRT]
  SquaredDifference: [SQUARED_DIFFERENCE]
  TopKV2: [TOPK_V2]
  Gather: [GATHER]
  Neg: [NEG]
  Abs: [ABS]
  ArgMax: [ARG_MAX]
  Dequantize: [DEQUANTIZE]
  Mean: [MEAN]
  LocalResponseNormalization: [LOCAL_RESPONSE_NORMALIZATION]
  DepthToSpace: [DEPTH_TO_SPACE]
  ReduceMin: [REDUCE_MIN]
  Split: [SPLIT]
  Unpack: [UNPACK]
  Pad: [PAD]
  Custom: [CUSTOM]
  Permute: [TRANSPOSE]
