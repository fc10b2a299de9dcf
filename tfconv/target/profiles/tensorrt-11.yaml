# What NVIDIA's published operator table for onnx-tensorrt 11.0 adds to that for 10.0.
version: 1
name: tensorrt-11
description: NVIDIA TensorRT 11.0
extends: tensorrt-10
opsets: {min: 9, max: 24}
ops:
  Attention:
    dtypes: &floats [float32, float16, bfloat16]
    rank: [4]
    outputs: 1
    absent: [past_key, past_value, nonpad_kv_seqlen]
    values: {qk_matmul_output_mode: [0], softcap: [0]}
  BlackmanWindow:
  HammingWindow:
  HannWindow:
  Pad: {dtypes: &numbers [float32, float16, bfloat16, int32, int64]}
  Pow: {dtypes: *numbers}
  RMSNormalization: {dtypes: *floats}
  RotaryEmbedding: {dtypes: *floats}
  Slice: {dtypes: [float32, float16, bfloat16, int32, int64, bool]}
  STFT: {dtypes: [float32], constant: [frame_step, window]}
  Swish: {dtypes: *floats}
  TensorScatter: {dtypes: [float32, float16, bfloat16, int32], rank: [4], values: {axis: [-2, 2]}}
