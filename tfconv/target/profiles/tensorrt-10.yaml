# The facts are those of NVIDIA's published operator table for onnx-tensorrt 10.0. Its FP8 and INT4
# are left out: no TensorFlow model converts to them. The limit on casts of uint8 is in NvInfer.h.
version: 1
name: tensorrt-10
description: NVIDIA TensorRT 10.0
opsets: {min: 9, max: 20}
dtypes: [float32, float16, bfloat16, int8, int32, int64, bool]
edge_dtypes: [uint8]
narrows: {float64: float32}
recurrent_guards: false
ops:
  Abs: {dtypes: &numbers [float32, float16, bfloat16, int32, int64]}
  Acos: {dtypes: &floats [float32, float16, bfloat16]}
  Acosh: {dtypes: *floats}
  Add: {dtypes: *numbers}
  And: {dtypes: [bool]}
  ArgMax: {dtypes: *numbers}
  ArgMin: {dtypes: *numbers}
  Asin: {dtypes: *floats}
  Asinh: {dtypes: *floats}
  Atan: {dtypes: *floats}
  Atanh: {dtypes: *floats}
  AveragePool: {dtypes: *floats, spatial_dims: [2, 3], values: {dilations: [1]}}
  BatchNormalization: {dtypes: *floats}
  Cast: {dtypes: [float32, float16, bfloat16, int32, int64, uint8, bool], uint8_with_floats: true}
  CastLike: {dtypes: [float32, float16, bfloat16, int32, int64, uint8, bool]}
  Ceil: {dtypes: *floats}
  Celu: {dtypes: *floats}
  Clip: {dtypes: *floats}
  Concat: {dtypes: &any [float32, float16, bfloat16, int32, int64, bool]}
  Constant: {dtypes: *any, absent: [value_string, value_strings, sparse_value]}
  ConstantOfShape: {dtypes: *any}
  Conv: {dtypes: *floats}
  ConvTranspose: {dtypes: *floats}
  Cos: {dtypes: *floats}
  Cosh: {dtypes: *floats}
  CumSum: {dtypes: *floats, constant: [axis]}
  DeformConv: {dtypes: [float32, float16], spatial_dims: [1, 2], symmetric: [pads]}
  DepthToSpace: {dtypes: *numbers}
  DequantizeLinear: {dtypes: [int8], values: {x_zero_point: [0]}}
  Div: {dtypes: *numbers}
  Dropout: {dtypes: *floats, values: {training_mode: [false]}}
  Einsum: {dtypes: *floats}
  Elu: {dtypes: *floats}
  Equal: {dtypes: *numbers}
  Erf: {dtypes: *floats}
  Exp: {dtypes: *floats}
  Expand: {dtypes: *any}
  EyeLike: {dtypes: *any, static_shape: true}
  Flatten: {dtypes: *any}
  Floor: {dtypes: *floats}
  Gather: {dtypes: *any}
  GatherElements: {dtypes: *any}
  GatherND: {dtypes: *any}
  Gelu: {dtypes: [float32, float16, bfloat16, int8, int32, int64]}
  Gemm: {dtypes: *floats}
  GlobalAveragePool: {dtypes: *floats}
  GlobalLpPool: {dtypes: *floats}
  GlobalMaxPool: {dtypes: *floats}
  Greater: {dtypes: *numbers}
  GreaterOrEqual: {dtypes: *numbers}
  GridSample: {dtypes: [float32, float16], rank: [4]}
  GroupNormalization: {dtypes: *floats}
  GRU: {dtypes: *floats, same_activations: true}
  HardSigmoid: {dtypes: *floats}
  HardSwish: {dtypes: *floats}
  Hardmax: {dtypes: *floats, static_axis: true}
  Identity: {dtypes: *any}
  If: {dtypes: *any, equal_branch_ranks: true, distinct_branch_outputs: true}
  ImageScaler: {dtypes: *floats}
  InstanceNormalization: {dtypes: *floats}
  IsInf: {dtypes: *floats}
  IsNaN: {dtypes: *numbers}
  LayerNormalization: {dtypes: *floats, outputs: 1}
  LeakyRelu: {dtypes: *floats}
  Less: {dtypes: *numbers}
  LessOrEqual: {dtypes: *numbers}
  Log: {dtypes: *floats}
  LogSoftmax: {dtypes: *floats}
  Loop: {dtypes: *any, static_scan_length: true, fixed_carried_shapes: true}
  LRN: {dtypes: *floats}
  LSTM: {dtypes: *floats, same_activations: true, values: {input_forget: [0], layout: [0]}}
  LpNormalization: {dtypes: *floats}
  LpPool: {dtypes: *floats, values: {dilations: [1]}}
  MatMul: {dtypes: *floats}
  Max: {dtypes: *numbers}
  MaxPool: {dtypes: *floats, spatial_dims: [2, 3], values: {dilations: [1]}, outputs: 1}
  Mean: {dtypes: [float32, float16, bfloat16, int32, int64]}
  MeanVarianceNormalization: {dtypes: *floats}
  Min: {dtypes: *numbers}
  Mish: {dtypes: [float32, float16]}
  Mod: {dtypes: *numbers}
  Mul: {dtypes: *numbers}
  Neg: {dtypes: *numbers}
  NonMaxSuppression: {dtypes: [float32, float16]}
  NonZero: {dtypes: [float32, float16]}
  Not: {dtypes: [bool]}
  OneHot: {dtypes: *any, constant: [depth]}
  Or: {dtypes: [bool]}
  Pad: {dtypes: *numbers, constant: [axes]}
  ParametricSoftplus: {dtypes: *floats}
  Pow: {dtypes: *floats}
  PRelu: {dtypes: *floats}
  QuantizeLinear: {dtypes: *floats, values: {y_zero_point: [0]}}
  RandomNormal: {dtypes: *floats, absent: [seed]}
  RandomNormalLike: {dtypes: *floats, absent: [seed]}
  RandomUniform: {dtypes: *floats, absent: [seed]}
  RandomUniformLike: {dtypes: *floats, absent: [seed]}
  Range: {dtypes: *numbers}
  Reciprocal: {dtypes: *floats}
  ReduceL1: {dtypes: *numbers, constant: [axes]}
  ReduceL2: {dtypes: *numbers, constant: [axes]}
  ReduceLogSum: {dtypes: *numbers, constant: [axes]}
  ReduceLogSumExp: {dtypes: *numbers, constant: [axes]}
  ReduceMax: {dtypes: *numbers, constant: [axes]}
  ReduceMean: {dtypes: *numbers, constant: [axes]}
  ReduceMin: {dtypes: *numbers, constant: [axes]}
  ReduceProd: {dtypes: *numbers, constant: [axes]}
  ReduceSum: {dtypes: *numbers, constant: [axes]}
  ReduceSumSquare: {dtypes: *numbers, constant: [axes]}
  Relu: {dtypes: *numbers}
  Reshape: {dtypes: *any}
  Resize:
    dtypes: *floats
    values:
      mode: [nearest, linear]
      coordinate_transformation_mode:
        [half_pixel, pytorch_half_pixel, tf_half_pixel_for_nn, asymmetric, align_corners]
      antialias: [0]
  ReverseSequence: {dtypes: *any}
  RNN: {dtypes: *floats, same_activations: true}
  RoiAlign: {dtypes: [float32, float16]}
  Round: {dtypes: *floats}
  ScaledTanh: {dtypes: *floats}
  Scan: {dtypes: *floats}
  Scatter: {dtypes: *numbers}
  ScatterElements: {dtypes: *numbers}
  ScatterND: {dtypes: *numbers, values: {reduction: [none]}}
  Selu: {dtypes: *floats}
  Shape: {dtypes: *any}
  Shrink: {dtypes: *numbers}
  Sigmoid: {dtypes: *floats}
  Sign: {dtypes: *numbers}
  Sin: {dtypes: *floats}
  Sinh: {dtypes: *floats}
  Size: {dtypes: *any}
  Slice: {dtypes: *any, constant: [axes]}
  Softmax: {dtypes: *floats}
  Softplus: {dtypes: *floats}
  Softsign: {dtypes: *floats}
  SpaceToDepth: {dtypes: *numbers}
  Split: {dtypes: *any}
  Sqrt: {dtypes: *floats}
  Squeeze: {dtypes: *any, constant: [axes]}
  Sub: {dtypes: *numbers}
  Sum: {dtypes: *numbers}
  Tan: {dtypes: *floats}
  Tanh: {dtypes: *floats}
  ThresholdedRelu: {dtypes: *floats}
  Tile: {dtypes: *any}
  TopK: {dtypes: *numbers, values: {sorted: [1]}, below: {K: 3840}}
  Transpose: {dtypes: *any}
  Trilu: {dtypes: *any}
  Unsqueeze: {dtypes: *any, constant: [axes]}
  Upsample: {dtypes: *floats}
  Where: {dtypes: *any}
  Xor: {dtypes: [bool]}
