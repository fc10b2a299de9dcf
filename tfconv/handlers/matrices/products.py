"""Products of matrices and of vectors."""

from __future__ import annotations

from tfconv.handlers.common.axes import transposed
from tfconv.handlers.common.complex_algebra import bilinear, conjugate, each_part
from tfconv.handlers.common.operands import Complex
from tfconv.handlers.registry import complex_handler, handler
from tfconv.ir import Builder, DType, Node, Value
from tfconv.ir.idioms import cast


@handler("MatMul")
def matmul(b: Builder, x: Value, y: Value, *, transpose_a: bool, transpose_b: bool) -> Value:
    x = b.Transpose(x, perm=[1, 0]) if transpose_a else x
    y = b.Transpose(y, perm=[1, 0]) if transpose_b else y
    return b.MatMul(x, y)


@handler("SparseMatMul")
def matmul_with_sparsity_hint(
    b: Builder, x: Value, y: Value, *, transpose_a: bool, transpose_b: bool
) -> Value:
    x, y = cast(b, x, DType.FLOAT32), cast(b, y, DType.FLOAT32)
    return matmul(b, x, y, transpose_a=transpose_a, transpose_b=transpose_b)


@handler("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_matmul(b: Builder, x: Value, y: Value, *, adj_x: bool, adj_y: bool, node: Node) -> Value:
    x, y = cast(b, x, node.output.dtype), cast(b, y, node.output.dtype)
    return b.MatMul(transposed(b, x, adj_x), transposed(b, y, adj_y))


@complex_handler("MatMul")
def complex_matmul(
    b: Builder, x: Complex, y: Complex, *, transpose_a: bool, transpose_b: bool
) -> Complex:
    def product(left: Value, right: Value) -> Value:
        return matmul(b, left, right, transpose_a=transpose_a, transpose_b=transpose_b)

    return bilinear(b, product, x, y)


@complex_handler("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def complex_batch_matmul(
    b: Builder, x: Complex, y: Complex, *, adj_x: bool, adj_y: bool
) -> Complex:
    def adjoint(z: Complex) -> Complex:
        return each_part(lambda part: transposed(b, part), conjugate(b, z))

    return bilinear(b, b.MatMul, adjoint(x) if adj_x else x, adjoint(y) if adj_y else y)


@handler("Cross")
def cross(b: Builder, x: Value, y: Value) -> Value:
    def term(x_order: list[int], y_order: list[int]) -> Value:
        return b.Mul(b.Gather(x, x_order, axis=-1), b.Gather(y, y_order, axis=-1))

    return b.Sub(term([1, 2, 0], [2, 0, 1]), term([2, 0, 1], [1, 2, 0]))
