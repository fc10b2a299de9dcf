import numpy as np
import pytest

from tfconv.errors import Unsupported
from tfconv.ir import Builder, Context, DType, Graph, Origin, Tensor, dims, idioms, replace
from tfconv.ir.control import Step, loop
from tfconv.ir.rewrite import P, match
from tfconv.target import Target


@pytest.fixture
def b():
    return Builder(Context(Target(18)), Graph(), Origin("Test", "test"))


def fed(b, *sizes):
    return b.graph.add_input(DType.FLOAT32, dims.shape_from(sizes))


def test_shape_arithmetic_folds_with_a_dynamic_batch(b):
    x = fed(b, None, 4, 6)
    y = idioms.reshape(b, x, idioms.dim(b, x, 0), b.Mul(idioms.dim(b, x, 1), 6))
    b.graph.outputs = [y]
    assert y.shape == (x.shape[0], 24)
    assert [node.op for node in b.graph.nodes()] == ["Reshape"]


def test_equal_nodes_are_shared_but_random_ones_are_not(b):
    x = fed(b, 3)
    assert b.Add(x, 1) is b.Add(x, 1)
    assert b.RandomUniformLike(x) is not b.RandomUniformLike(x)


def test_a_weight_is_not_loaded_by_folding_and_a_small_constant_does_not_grow(b):
    loads = []
    weight = Tensor(DType.FLOAT32, (100, 200), lambda: loads.append(1) or np.ones((100, 200), "f"))
    folded = b.Mul(b.Transpose(b.const(weight), perm=[1, 0]), 2)
    assert (folded.is_constant, loads) == (True, [])
    assert folded.array.shape == (200, 100)
    assert not b.Expand(b.const(1.0), [1000, 1000]).is_constant


def test_replace_drops_what_nothing_needs(b):
    x = fed(b, 3)
    b.graph.outputs = [b.Relu(twice := b.Neg(b.Neg(x)))]
    assert match(P.Relu(P.Neg(P.Neg("x"))), b.graph.outputs[0]) == {"x": x}
    replace(twice, x)
    assert [node.op for node in x.users] == [node.op for node in b.graph.nodes()] == ["Relu"]


def test_a_carried_value_that_grows_loses_its_size(b):
    x = fed(b, 2, 3)
    (grown,) = loop(b, lambda inner, _, y: Step([inner.Concat(y, x, axis=0)]), [x], count=4)
    assert isinstance(grown.shape[0], dims.Symbol)
    assert grown.shape[1] == 3


def test_a_long_chain_needs_no_recursion(b):
    x = fed(b, 3)
    for _ in range(5000):
        x = b.Neg(x)
    b.graph.outputs = [x]
    assert len(b.graph.nodes()) == 5000


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda b: b.Conv(fed(b, 1, 2, 4), fed(b, 3, 2, 0)), "empty window"),
        (lambda b: b.ConvTranspose(fed(b, 1, 3, 4), fed(b, 3, 1, 2), group=2), "do not fit"),
        (lambda b: b.ConstantOfShape([2, -3]), "negative size"),
        (lambda b: b.Reshape(fed(b, None, 4), [-1, -1]), "more than one size"),
        (lambda b: b.Slice(fed(b, 2, 4), b.Shape(fed(b, None)), [1], [0, 1]), "do not fit"),
    ],
)
def test_a_node_that_cannot_run_is_refused_as_it_is_made(b, build, cause):
    with pytest.raises(Unsupported, match=cause):
        build(b)
