"""The pattern language, the driver, the pass lists and the printer."""

from pkgutil import resolve_name

import pytest

from tfconv import legalizer, optimizer, rewriters
from tfconv.ir import Builder, Context, DType, Graph, Origin, Tensor
from tfconv.ir.control import branch
from tfconv.ir.printer import format_graph
from tfconv.ir.rewrite import (
    Attr,
    Constant,
    Declined,
    Ints,
    Maybe,
    OnnxStage,
    P,
    Pass,
    Rules,
    Scalar,
    Var,
    match,
)
from tfconv.ir.rewrite.passes import observing
from tfconv.optimizer.fusions.products import Product
from tfconv.target import Target


@pytest.fixture
def b():
    return Builder(Context(Target(18)), Graph(), Origin("Source", "layer"))


@pytest.fixture
def x(b):
    return b.graph.add_input(DType.FLOAT32, (2, 3), "x")


def stage_of(b, *outputs):
    b.graph.outputs = outputs
    b.graph.prune()
    return OnnxStage("test", b.graph, b.context)


def ops(b):
    return [node.op for node in b.graph.walk()]


def test_only_commutative_ops_match_in_either_order(b, x):
    pattern = P["Mul", "Div"](Scalar("n"), "x")
    assert match(pattern, b.Mul(x, 2)) == {"n": 2, "x": x}
    assert match(pattern, b.Div(x, 2)) is None


def test_a_name_that_recurs_captures_one_thing(b, x):
    swish = P.Mul("x", P.Sigmoid("x"))
    assert match(swish, b.Mul(b.Sigmoid(x), x))
    assert not match(swish, b.Mul(b.Sigmoid(x), b.Neg(x)))
    twice = P.ReduceL1(P.ReduceMax("_", Ints("axes")), Ints("axes"))
    assert match(twice, b.ReduceL1(b.ReduceMax(x, [1]), [1])) == {"axes": [1]}
    assert not match(twice, b.ReduceL1(b.ReduceMax(x, [1]), [0]))


def test_a_match_without_captures_is_true(b, x):
    assert match(P.Unsqueeze("_", [0]), b.Unsqueeze(x, [0]))
    assert not match(P.Unsqueeze("_", [1]), b.Unsqueeze(x, [0]))


def test_absent_and_further_inputs(b, x):
    y, top = b.Clip(x, None, 6), b.const(6.0)
    assert match(P.Clip("_", Maybe("low"), Maybe(Constant("top"))), y) == {"top": top}
    assert match(P.Clip("_", "*bounds"), y) == {"bounds": [None, top]}
    assert match(P.Clip("x", ...), y) == {"x": x}
    assert not match(P.Clip("_", "low", "top") | P.Clip("x") | P.Clip("_", Maybe(0), Maybe(5)), y)


def test_attributes_are_compared_tested_or_captured(b, x):
    y = b.HardSigmoid(x, alpha=0.25)
    pattern = P.HardSigmoid("_", alpha=Attr("alpha"), beta=Attr("beta", 0.5), node="gate")
    assert match(pattern, y) == {"alpha": 0.25, "beta": 0.5, "gate": y.producer}
    assert match(P.HardSigmoid("_", alpha=lambda alpha: alpha < 1, beta=None), y)
    assert not match(P.HardSigmoid("_", alpha=0.2), y)


def test_optional_and_skipped_nodes(b, x):
    pattern = P.Mul(P.Exp("x"), Scalar("scale")).optional()
    assert match(pattern, b.Mul(b.Exp(x), 2)) == {"x": x, "scale": 2}
    assert match(pattern, b.Exp(x)) == {"x": x}
    hidden = b.Reshape(b.Cast(b.Exp(x), to=DType.FLOAT64), [6])
    assert match(P.Exp("x").through("Cast", "Reshape"), hidden) == {"x": x}
    assert not match(P.Exp("x").through("Reshape"), hidden)


def test_predicates(b, x):
    assert match(Var("x").having(rank=2, dtype=DType.FLOAT32), x)
    assert not match(Var("x").having(rank=3) | Var().where(lambda value: value.is_constant), x)


def test_a_second_use_or_a_use_in_a_subgraph_is_not_single(b, x):
    pattern = P.Neg(P.Exp("x").single_use())
    y = b.Neg(b.Exp(x))
    assert match(pattern, y)
    b.Abs(b.Exp(x))
    assert not match(pattern, y)
    assert not match(pattern, b.nested().Neg(b.Exp(b.Abs(x))))


def test_a_product_matches_in_any_grouping(b, x):
    pattern = Product(-0.25, Var("x"), P.Exp("x"))
    assert match(pattern, b.Mul(b.Div(b.Exp(x), 2), b.Neg(b.Mul(0.5, x)))) == {"x": x}
    assert not match(pattern, b.Mul(b.Div(b.Exp(x), 4), x))


def test_apply_reaches_a_fixed_point_and_a_sweep_does_not_revisit(b, x):
    rules = Rules()
    rules.matching(P.Sin("x"))(lambda b, x: b.Cos(x))
    rules.matching(P.Cos("x"))(lambda b, x: b.Tan(x))
    stage = stage_of(b, b.Sin(b.Sin(x)))
    assert rules.sweep(stage) and ops(b) == ["Cos", "Cos"]
    stage = stage_of(b, b.Sin(x))
    assert rules.apply(stage) and ops(b) == ["Tan"]
    assert not rules.apply(stage)


def test_a_replacement_that_loses_a_broadcast_is_declined(b, x):
    rules = Rules()
    rules.matching(P.Mul("x", 1))(lambda b, x: x)
    rules.apply(stage_of(b, b.Mul(b.Mul(x, 1), [[[1.0]]])))
    assert ops(b) == ["Mul"] and b.graph.outputs[0].shape == (1, 2, 3)


def test_a_declined_rule_leaves_nothing_but_its_reason(b, x):
    rules = Rules()

    @rules.matching(P["Sin", "Cos"]("x"))
    def decline(b, node, x):
        b.Exp(x)
        raise Declined(f"keeps its {node.op}")

    rules.matching(P.Cos("x"))(lambda b, x: x)
    rules.apply(stage_of(b, b.Sin(b.Cos(x))))
    assert [node.op for node in x.users] == ["Sin"]
    assert list(b.context.details) == ["Source (node 'layer') keeps its Sin"]


def test_a_builder_does_not_reuse_the_node_that_it_replaces(b, x):
    y = b.Sin(x)
    assert b.Sin(x) is y
    assert Builder(b.context, b.graph, b.origin, replacing=[y.producer]).nested().Sin(x) is not y


def test_a_pass_runs_and_is_imported_only_if_its_ops_have_appeared(b, x):
    rules, ran = Rules(), []
    rules.matching(P.Sin("x"))(lambda b, x: b.Cos(x))
    passes = [
        Pass("too early", "no.such.module:run", needs=["Cos"]),
        Pass("make it", rules.apply, needs=["Sin"]),
        Pass("in time", rules.apply, needs=["Cos"]),
    ]
    with observing(lambda stage, name, graph: ran.append((name, *ops(b)))):
        stage_of(b, b.Sin(x)).run(passes)
    assert ran == [("start", "Sin"), ("make it", "Cos"), ("in time", "Cos")]


@pytest.mark.parametrize("stage", [rewriters, optimizer, legalizer])
def test_every_pass_exists_under_a_name_of_its_own(stage):
    assert len({each.name for each in stage.PASSES}) == len(stage.PASSES)
    for _, run, _ in stage.PASSES:
        assert callable(resolve_name(run) if isinstance(run, str) else run)


def test_the_printer_nests_subgraphs_and_loads_no_weight(b, x):
    flag = b.graph.add_input(DType.BOOL, (), "flag")
    weight = b.const(Tensor(DType.FLOAT32, (3, 5000), pytest.fail))
    (y,) = branch(b, flag, lambda inner: [inner.Mul(x, 2)], lambda inner: [x])
    b.graph.outputs = [b.MatMul(b.Elu(y, alpha=0.5), weight)]
    assert format_graph(b.graph).splitlines() == [
        "graph(%0 'x': float32[2,3], %1 'flag': bool[]):",
        "  %2: float32[2,3] = If(%1)  # layer",
        "    then_branch():",
        "      %3: float32[2,3] = Mul(%0, float32[]{2.0})  # layer",
        "      return %3",
        "    else_branch():",
        "      return %0",
        "  %4: float32[2,3] = Elu(%2, alpha=0.5)  # layer",
        "  %5: float32[2,5000] = MatMul(%4, float32[3,5000]{...})  # layer",
        "  return %5",
    ]


def test_the_printer_takes_cycles_and_escapes_names():
    graph = Graph()
    merge = graph.add_node("Merge", [], {}, [DType.INT32], "a\x1b[2J\nb")
    back = graph.add_node("NextIteration", merge.outputs, {}, [DType.INT32], "back")
    merge.set_inputs(back.outputs)
    graph.outputs = merge.outputs
    assert format_graph(graph).splitlines()[1:3] == [
        "  %1: int32[...] = NextIteration(%0)  # back",
        r"  %0: int32[...] = Merge(%1)  # a\x1b[2J\nb",
    ]
