# The facts are those of NVIDIA's published operator table for onnx-tensorrt 7.2, and of the checks
# in its parser, builtin_op_importers.cpp.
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
  Concat: {dtypes: &numbers [float32, float16, int8, int32]}
  Constant:
  ConstantOfShape:
  Conv: {spatial_dims: [2, 3], constant_or_dequantized: [W], constant: [B]}
  ConvTranspose: {spatial_dims: [2, 3], constant: [W, B]}
  Cos:
  Cosh:
  CumSum: {constant: [axis], static_shape: true}
  DepthToSpace: {dtypes: *numbers}
  DequantizeLinear: {constant: [x_scale, x_zero_point]}
  Div:
  Elu:
  Equal:
  Erf:
  Exp:
  Expand: {dtypes: *numbers}
  EyeLike:
  Flatten:
  Floor:
  Gather: {dtypes: *numbers, non_negative: [indices]}
  GatherElements: {non_negative: [indices], static: [data, indices]}
  Gemm: {dtypes: &floats [float32, float16]}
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
  Loop: {present: [M, v_initial], fixed_condition: true}
  LRN:
  LSTM:
  LpNormalization:
  LpPool:
  MatMul: {dtypes: *floats}
  Max:
  MaxPool: {outputs: 1}
  Mean:
  Min:
  Mul:
  Neg:
  Not:
  Or:
  Pad:
    values: {mode: [constant], value: [0], constant_value: [0]}
    padded_dims: 2
    constant: [pads]
  ParametricSoftplus:
  Pow:
  PRelu: {dtypes: *floats}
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
    dtypes: *floats
    constant: [scales]
    sizes_if_nearest: true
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
  Slice: {dtypes: *numbers, constant: [axes]}
  Softmax:
  SoftmaxCrossEntropyLoss:
  Softplus:
  Softsign:
  SpaceToDepth: {dtypes: *numbers}
  Split: {dtypes: *numbers, constant: [split]}
  Sqrt:
  Squeeze: {constant: [axes]}
  Sub:
  Sum:
  Tan:
  Tanh:
  ThresholdedRelu:
  Tile: {dtypes: *numbers}
  TopK: {dtypes: *floats, constant: [K], values: {largest: [1]}}
  Transpose:
  Unsqueeze: {constant: [axes]}
  Upsample:
  Where: {dtypes: *numbers}
