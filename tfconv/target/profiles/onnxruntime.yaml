# Every op and dtype for which onnxruntime has a kernel. That limit holds for all profiles, since
# results are verified in onnxruntime; onnxruntime_kernels.json records it.
version: 1
name: onnxruntime
description: ONNX Runtime on a CPU
opsets: {min: 1, max: 28}
