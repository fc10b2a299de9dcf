"""Symbolic dims, and what the shape environment may and may not conclude about them."""

import random

import numpy as np
import onnx
import pytest
import tensorflow as tf

from tests.support import check, fed, floats
from tfconv.errors import Unsupported
from tfconv.ir import Builder, Context, DType, Graph, Origin, Symbol, dims, idioms
from tfconv.ir.control import Step, branch, loop
from tfconv.ir.ops import Trait, definition, ops_with
from tfconv.ir.ops.definition import OPS
from tfconv.ir.ops.operands import listed
from tfconv.ir.schemas import canonical_schema
from tfconv.ir.shapes import bounds
from tfconv.target import Target
from tfconv.writer import OnnxModel


def start(*shapes):
    """A builder, and inputs called x, y and z. None in a shape is a dynamic size."""
    b = Builder(Context(Target(18)), Graph(), Origin("Test", "test"))
    pairs = zip("xyz", shapes, strict=False)
    return b, *(b.graph.add_input(DType.FLOAT32, dims.shape_from(s), name) for name, s in pairs)


def test_dims_are_equal_only_where_that_is_certain():
    n, m = dims.unknown(), dims.unknown()
    assert n != m
    assert n + 2 - 2 == n
    assert (4 * n * m + 3) // 2 == 2 * m * n + 1
    assert (n + m) * (n + 1) * 6 // ((n + m) * 2) == 3 * n + 3
    assert n // 2 == n // 2
    assert n // 2 * 2 != n
    assert dims.broadcast_dim(n, m) not in (n, m)
    assert dims.broadcast_dim(dims.broadcast_dim(n, m), n) == dims.broadcast_dim(m, n)
    assert not dims.is_size(n - 1)


def test_dims_print_by_name():
    _, x = start([None, 3])
    steps = dims.unknown("steps")
    assert repr(2 * x.shape[0] * steps - steps + 1) == "-steps+2*steps*x_dim0+1"
    assert repr(steps // 2) == "floordiv(steps, 2)"


def test_only_what_is_certain_is_proved():
    b, x = start([None, None])
    n, m = x.shape
    padded = b.Pad(x, [1, 0, 0, 0]).shape[0]
    (clamped,) = listed(b.Max(idioms.dim(b, x, 0), 1))
    assert all(map(b.shapes.proves, [padded >= 1, clamped > 0, n <= n + m, (n + 2) // 2 >= 0]))
    assert not any(map(b.shapes.proves, [n >= 1, padded * m >= 1, n <= m, n < 2**31]))
    assert (bounds(padded).low, bounds(b.Min(idioms.dim(b, x, 0), 7))) == (1, (0, 7))
    with pytest.raises(TypeError, match="proves"):
        bool(n >= 1)


def test_a_required_equality_reaches_the_values_built_before_it():
    b, x, y = start([None, 3], [None, None])
    declared = y.shape
    with b.shapes.learning(b.graph):
        halved = idioms.slice_axis(b, b.Relu(y), 0, step=2)
        sizes = b.Shape(y)
        b.MatMul(b.Concat(x, y, axis=1), np.ones((8, 2), "f"))
    assert y.shape == tuple(listed(sizes)) == (x.shape[0], 5)
    assert halved.shape == (idioms.slice_axis(b, x, 0, step=2).shape[0], 5)
    assert b.shapes.proves(declared[1] >= 5)
    assert not Context(b.target).shapes.proves(declared[1] >= 1)  # The next attempt starts afresh.


@pytest.mark.parametrize(
    "build",
    [
        lambda b, x, y, flag: b.Add(x, y),
        lambda b, x, y, flag: branch(b, flag, lambda t: [t.Concat(x, y, axis=1)], lambda _: [x]),
        lambda b, x, y, flag: loop(
            b, lambda t, _: Step([], [t.Concat(x, y, axis=1)]), [], condition=flag
        ),
        lambda b, x, y, flag: loop(
            b, lambda t, _, z: Step([t.Concat(z, y, axis=1)]), [x], condition=flag
        ),
    ],
    ids=["broadcast", "one branch", "loop body", "carried value"],
)
def test_what_need_not_hold_is_not_recorded(build):
    b, x, y = start([None, 3], [None, 3])
    with b.shapes.learning(b.graph):
        build(b, x, y, b.Greater(b.ReduceSum(x, keepdims=0), 0))
    assert x.shape[0] != y.shape[0]
    sizes = iter([4, 5])
    assert b.shapes.example_shapes([x.shape, y.shape], lambda _: next(sizes)) == [(4, 3), (4, 3)]


def test_a_branch_that_is_not_taken_leaves_sizes_independent():
    def body(x, y, flag):
        first = tf.cond(flag, lambda: tf.reduce_sum(tf.concat([x, y], 1)), lambda: tf.constant(0.0))
        return first, tf.shape(x)[0] - tf.shape(y)[0], tf.equal(tf.shape(x), tf.shape(y))

    check(body, floats(2, 3).open(0), floats(5, 3).open(0), fed(False))


def test_a_body_constrains_its_own_sizes_but_not_the_loops_result():
    b, x, y = start([None], [None])
    seen = []

    def body(inner, _, carried):
        idioms.stack(inner, [carried, y])
        seen.append(carried.shape)
        return Step([inner.Concat(carried, carried, axis=0)])

    with b.shapes.learning(b.graph):
        (result,) = loop(b, body, [x], count=idioms.dim(b, x, 0))
    assert seen == [x.shape, y.shape]
    assert len({x.shape, y.shape, result.shape}) == 3


def test_a_node_built_on_trial_teaches_nothing():
    b, x, y = start([None, 3], [None, 3])
    b.Concat(x, y, axis=1)
    assert x.shape != y.shape


def test_examples_satisfy_a_sum_and_keep_independent_sizes_apart():
    b, mask, cache, new = start([None], [None], [None])
    declared = [mask.shape, cache.shape, new.shape]
    with b.shapes.learning(b.graph):
        b.Mul(b.Concat(cache, new, axis=0), mask)
    sizes = iter([3, 4])
    assert b.shapes.example_shapes(declared, lambda _: next(sizes)) == [(7,), (3,), (4,)]


def test_a_division_that_an_op_requires_to_be_exact_can_be_undone():
    b, x, y = start([None], [None])
    with b.shapes.learning(b.graph):
        joined = b.Concat(*idioms.split(b, x, 2, 0), axis=0)
        flat = b.Reshape(b.Reshape(y, [-1, 4]), [-1])
    assert (joined.shape, flat.shape) == (x.shape, y.shape)


def test_a_table_cut_to_a_length_broadcasts_to_that_length_unless_it_has_one_row():
    b, x, table, row = start([None, 4], [512, 4], [1, 4])
    sums = [b.Add(x, idioms.slice_axis(b, y, 0, 0, idioms.dim(b, x, 0))) for y in (table, row)]
    assert [y.shape == x.shape for y in sums] == [True, False]


def test_given_names_reach_the_model_and_other_dims_take_them():
    b, x = start([None, 2])
    y = b.graph.add_input(DType.FLOAT32, (dims.unknown("batch"), dims.unknown("x_dim0")), "y")
    with b.shapes.learning(b.graph):
        b.graph.outputs = [b.Concat(x, y, axis=1)]
    model = OnnxModel(b.graph, ["z"], "test", 18, {})
    graph = onnx.ModelProto.FromString(b"".join(map(bytes, model.chunks()))).graph
    declared = [each.type.tensor_type.shape.dim for each in (*graph.input, *graph.output)]
    names = [[dim.dim_param for dim in shape] for shape in declared]
    assert names == [["batch", ""], ["batch", "x_dim0"], ["batch", "z_dim1"]]


def test_comparisons_of_sizes_fold_and_choose():
    b, x = start([None, 4])
    sizes = idioms.vector(b, b.Shape(x), -1)
    assert listed(b.Where(b.Less(sizes, 0), 9, sizes)) == [*x.shape, 9]
    assert listed(b.Equal(sizes, 4)) == [None, True, False]
    assert b.Equal(idioms.dim(b, x, 0), -1).scalar is False


@pytest.mark.parametrize("seed", range(40))
def test_tracked_elements_and_bounds_agree_with_numpy(seed):
    rng = random.Random(seed)
    b, x = start([None, None])
    sizes = [rng.choice([0, 1, 2, 7]) for _ in x.shape]
    pool = [(idioms.dim(b, x, axis), size) for axis, size in enumerate(sizes)]
    pool += [(b.const(number), number) for number in (-2, 0, 1, 3)]
    for _ in range(30):
        op = rng.choice("Add Sub Mul Div Mod Max Min Less Equal GreaterOrEqual".split())
        (p, i), (q, j), (r, k) = rng.choices(pool, k=3)
        if (op in ("Div", "Mod") and j == 0) or max(abs(i), abs(j)) > 1000:
            continue
        value, number = b.apply(op, p, q), definition(op).fold(np.int64(i), np.int64(j))
        if value.dtype is DType.BOOL:
            value, number = b.Where(value, p, r), i if number else k
        pool.append((value, int(number)))
    given = dict(zip(x.shape, sizes, strict=True))
    for value, number in pool:
        assert bounds(value).low <= number <= bounds(value).high
        if (element := listed(value)[0]) is not None:
            (found,) = b.shapes.example_shapes([(element,)], given.get)[0]
            assert found == number


@pytest.mark.parametrize("depth", [4, 12])
def test_nested_loops_build_each_body_a_few_times(depth):
    b, x = start([2])
    builds = []

    def nest(outer, level):
        def body(inner, _, carried):
            builds.append(level)
            return Step([inner.Concat(carried, nest(inner, level + 1), axis=0)])

        return x if level == depth else loop(outer, body, [x], count=3)[0]

    assert isinstance(nest(b, 0).shape[0], Symbol)
    assert [builds.count(level) for level in range(depth)] == list(range(2, depth + 2))


def test_a_contradiction_with_a_recorded_size_is_refused():
    b, x = start([2, None])
    with b.shapes.learning(b.graph), pytest.raises(Unsupported, match="do not fit"):
        b.Add(b.MatMul(x, np.ones((3, 1), "f")), b.MatMul(x, np.ones((4, 1), "f")))


def test_every_definition_is_of_an_onnx_op_and_commutative_ops_commute():
    assert all(map(canonical_schema, OPS))
    p, q = np.array([0, 1, 6, 3]), np.array([2, 1, 0, 5])
    folds = [definition(op).fold for op in ops_with(Trait.COMMUTATIVE)]
    assert all((fold(p, q) == fold(q, p)).all() for fold in folds if fold)
