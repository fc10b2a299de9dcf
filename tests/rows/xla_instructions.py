"""TensorFlow's ops for single XLA instructions."""

import jax
import numpy as np
import tensorflow as tf
from jax.experimental import jax2tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.compiler.xla import xla_data_pb2

from tests.support import floats, graph, ints

SCALAR = tf.TensorSpec([], tf.float32)
DOT = xla_data_pb2.DotDimensionNumbers(
    lhs_batch_dimensions=[1],
    rhs_batch_dimensions=[0],
    lhs_contracting_dimensions=[0],
    rhs_contracting_dimensions=[2],
)
CONVOLUTION = xla_data_pb2.ConvolutionDimensionNumbers(
    input_feature_dimension=2,
    input_spatial_dimensions=[1],
    kernel_input_feature_dimension=1,
    kernel_output_feature_dimension=2,
    kernel_spatial_dimensions=[0],
    output_feature_dimension=1,
    output_spatial_dimensions=[2],
)
GATHER = xla_data_pb2.GatherDimensionNumbers(
    offset_dims=[1], collapsed_slice_dims=[0], start_index_map=[0], index_vector_dim=1
)
SCATTER = xla_data_pb2.ScatterDimensionNumbers(
    update_window_dims=[1],
    inserted_window_dims=[0],
    scatter_dims_to_operand_dims=[0],
    index_vector_dim=1,
)


def compiled(row, body, *args):
    return graph(row, tf.function(body, jit_compile=True, autograph=False), *args)


def of_scalars(function):
    return tf.function(lambda x, y: function(x, y), autograph=False).get_concrete_function(
        SCALAR, SCALAR
    )


def _convolve(x, w, **options):
    return xla.conv(x, w, [2], [[1, 2]], [1], [2], CONVOLUTION, **options)


def _reduce(op):
    return lambda x: op([x], [0.0], dimensions_to_reduce=[1], reducer=of_scalars(tf.add))


def _select_and_scatter(x, source):
    bodies = of_scalars(tf.greater_equal), of_scalars(tf.add)
    return xla.select_and_scatter(x, [1, 3], [1, 2], [[0, 0], [1, 1]], source, 0.0, *bodies)


CASES = [
    graph("XlaCallModule", jax2tf.convert(jax.nn.relu, with_gradient=False), floats(3)),
    compiled("XlaConv", _convolve, floats(2, 7, 3), floats(2, 3, 4)),
    compiled(
        "XlaConvV2", lambda x, w: _convolve(x, w, use_v2=True), floats(2, 7, 3), floats(2, 3, 4)
    ),
    compiled("XlaDot", lambda x, y: xla.dot_general(x, y, DOT), floats(3, 2, 4), floats(2, 5, 3)),
    compiled(
        "XlaDotV2",
        lambda x, y: xla.dot_general(x, y, DOT, use_v2=True),
        *(floats(3, 2, 4), floats(2, 5, 3)),
    ),
    compiled("XlaEinsum", lambda x, y: xla.einsum(x, y, "ab,cb->ca"), floats(3, 2), floats(4, 2)),
    compiled("XlaGather", lambda x, i: xla.gather(x, i, GATHER, [1, 2]), floats(4, 3), ints(5, 1)),
    compiled("XlaOptimizationBarrier", lambda x: xla.optimization_barrier(x * x), floats(3)),
    compiled("XlaPad", lambda x: xla.pad(x, 1.0, [1, -1], [0, 2], [1, 0]), floats(2, 3)),
    compiled("XlaReduce", lambda x: xla.reduce(x, 1.0, [0], of_scalars(tf.multiply)), floats(2, 3)),
    compiled("XlaReducePrecision", lambda x: xla.reduce_precision(x, 5, 4), floats(9)),
    compiled(
        "XlaReduceWindow",
        lambda x: xla.reduce_window(x, 0.0, of_scalars(tf.add), [1, 3], [1, 2]),
        floats(2, 7),
    ),
    compiled(
        "XlaScatter",
        lambda x, i, y: xla.scatter(x, i, y, of_scalars(tf.add), SCATTER),
        *(floats(4, 3), ints(6, 1, low=-1, high=4), floats(6, 3)),
    ),
    compiled("XlaSelectAndScatter", _select_and_scatter, floats(2, 7), floats(2, 4)),
    compiled("XlaSort", xla.sort, floats(2, 5)),
    compiled("XlaSharding", lambda x: xla.sharding(x * x), floats(3)),
    compiled("XlaVariadicReduce", _reduce(gen_xla_ops.xla_variadic_reduce), floats(2, 3)),
    compiled("XlaVariadicReduceV2", _reduce(xla.variadic_reduce), floats(2, 3)),
    compiled(
        "XlaVariadicSort",
        lambda x: xla.variadic_sort([x], np.int32(1), of_scalars(tf.greater), True),
        floats(2, 5),
    ),
]
