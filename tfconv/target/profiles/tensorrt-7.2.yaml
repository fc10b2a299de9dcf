# The facts are those of NVIDIA's published operator table for onnx-tensorrt 7.2.
version: 1
name: tensorrt-7.2
description: NVIDIA TensorRT 7.2
opsets: {min: 7, max: 13}
dtypes: [float32, float16, int8, int32, bool]
narrows: {int64: int32, float64: float32}
recurrent_guards: false
ops:
  Abs:
  Acos:
  Acosh:
  Add:
  And:
  ArgMax:
  ArgMin:
  Asin:
  Asinh:
  Atan:
  Atanh:
  AveragePool: {spatial_dims: [2, 3]}
  BatchNormalization:
  Cast: {dtypes: [float32, float16, int8, int32, bool]}
  Ceil:
  Celu:
  Clip: {constant: [min, max]}
  Concat:
  Constant:
  ConstantOfShape:
  Conv: {spatial_dims: [2, 3]}
  ConvTranspose: {spatial_dims: [2, 3], constant: [W]}
  Cos:
  Cosh:
  CumSum: {constant: [axis]}
  DepthToSpace:
  DequantizeLinear: {constant: [x_scale, x_zero_point]}
  Div:
  Elu:
  Equal:
  Erf:
  Exp:
  Expand:
  EyeLike:
  Flatten:
  Floor:
  Gather:
  GatherElements: {non_negative: [indices]}
  Gemm:
  GlobalAveragePool:
  GlobalLpPool:
  GlobalMaxPool:
  Greater:
  GreaterOrEqual:
  GRU:
  HardSigmoid:
  Identity:
  ImageScaler:
  InstanceNormalization: {constant: [scale, B]}
  LeakyRelu:
  Less:
  LessOrEqual:
  Log:
  LogSoftmax:
  Loop:
  LRN:
  LSTM:
  LpNormalization:
  LpPool:
  MatMul:
  Max:
  MaxPool:
  Mean:
  Min:
  Mul:
  Neg:
  Not:
  Or:
  Pad: {values: {mode: [constant], value: [0], constant_value: [0]}, padded_dims: 2}
  ParametricSoftplus:
  Pow:
  PRelu:
  QuantizeLinear: {constant: [y_scale, y_zero_point]}
  RandomUniform:
  RandomUniformLike:
  Range: {constant_if_float: [start, limit, delta]}
  ReduceL1:
  ReduceL2:
  ReduceLogSum:
  ReduceLogSumExp:
  ReduceMax:
  ReduceMean:
  ReduceMin:
  ReduceProd:
  ReduceSum:
  ReduceSumSquare:
  Relu:
  Reshape:
  Resize:
    values:
      coordinate_transformation_mode: [asymmetric]
      mode: [nearest, linear]
      nearest_mode: [floor]
  ReverseSequence:
  RNN:
  ScaledTanh:
  Scan:
  Selu:
  Shape:
  Sigmoid:
  Sin:
  Sinh:
  Size:
  Slice: {constant: [axes]}
  Softmax:
  SoftmaxCrossEntropyLoss:
  Softplus:
  Softsign:
  SpaceToDepth:
  Split: {constant: [split]}
  Sqrt:
  Squeeze: {constant: [axes]}
  Sub:
  Sum:
  Tan:
  Tanh:
  ThresholdedRelu:
  Tile:
  TopK:
  Transpose:
  Unsqueeze: {constant: [axes]}
  Upsample:
  Where:
