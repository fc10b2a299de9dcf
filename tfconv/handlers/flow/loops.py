"""While, as a Loop with as few loop-carried values as possible."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from tfconv.errors import Unsupported
from tfconv.handlers.common.indices import clamped_writes
from tfconv.handlers.common.operands import Call, Composite, Operand
from tfconv.handlers.flow.branches import truth
from tfconv.handlers.flow.passing import all_widened, rebuilt, tensors_of, widened
from tfconv.handlers.flow.sizes import at_least_zero, least, minus, plus, surely_equal
from tfconv.handlers.flow.tensor_list import Blank, Dense, TensorList, with_element_shape
from tfconv.handlers.registry import absorbed, handler
from tfconv.ir import Builder, Graph, Symbol, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.dims import Variable
from tfconv.ir.hoisting import Invariants
from tfconv.ir.idioms import cast, int64
from tfconv.ir.ops.operands import known_size, listed

absorbed(
    *("Enter", "Exit", "LoopCond", "NextIteration"),
    into="part of a well-formed loop, which becomes Loop",
)
absorbed("Loop", into="the name of TensorFlow 1's loop pattern, which becomes Loop")
absorbed("Scan", into="the name of a loop that writes a row in each iteration, which becomes Loop")


@handler("While", "StatelessWhile")
def while_loop(
    b: Builder,
    initial: list[Operand],
    *,
    cond: Graph,
    body: Graph,
    call: Call,
    counters: Sequence[int],
    collected: Mapping[int, tuple[int | None, bool]],
    xla_compiled: bool = False,
) -> list[Operand]:
    """`rewriters.control_flow.loops` sets the attributes `counters` and `collected`."""
    scalars = {k: x for k, x in enumerate(initial) if isinstance(x, Value) and x.rank == 0}
    starts = {k: scalars[k] for k in counters if k in scalars}
    varying = [k for k, value in enumerate(body.inputs) if body.outputs[k] is not value]
    count = None
    if all(k in starts for k in varying if cond.inputs[k].users):
        count = _trip_count(b, partial(_test, cond, call), initial, starts)
    if count is None:
        starts = {}
    carried = [k for k in varying if k not in starts and k not in collected]
    iterations = _Iterations(
        cond, body, call, list(initial), count, starts, carried, list(collected)
    )
    final, stacks = iterations.run(b)

    results = iterations.arguments(b, final, count and at_least_zero(b, count))
    for (k, (counter, grows)), rows in zip(collected.items(), stacks, strict=True):
        start = None if counter is None else initial[counter]
        results[k] = _with_rows(b, initial[k], start, rows, count, grows, xla_compiled)
    return results


@dataclass
class _Iterations:
    """A loop's variables, grouped into counters, carried values and collected lists."""

    cond: Graph
    body: Graph
    call: Call
    initial: list[Operand]
    count: Value | None
    starts: dict[int, Value]
    """The counters that follow from the number of the iteration."""
    carried: list[int]
    collected: list[int]

    def run(self, b: Builder) -> tuple[list[Operand], list[Value]]:
        """The final carried operands, and the rows of each collected list."""
        condition = None if self.count else _test(self.cond, self.call, b, self.initial)
        given = [self.initial[k] for k in self.carried]
        # An enclosing loop may build this one again. Starting from the forms that its lists took
        # the last time keeps the number of builds from doubling with each level of nesting.
        key = self.body, _static_facts(self.initial, {})
        earlier = b.context.list_forms.get(key, given)
        forms = [_in_form_of(b, x, form) for x, form in zip(given, earlier, strict=True)]
        results = list[Operand]()

        def iterate(inner: Builder, iteration: Value, *tensors: Value) -> Step:
            current = rebuilt(forms, tensors)
            following = self.call(inner, self.body, self.arguments(inner, current, iteration))
            rows = [following[k] for k in self.collected]
            results[:] = all_widened(inner, [following[k] for k in self.carried], current)
            if all_widened(b, forms, results) != forms:
                return Step(tensors)  # A list needs a more general form, so build the loop again.
            proceed = None
            if condition:
                proceed = _test(self.cond, self.call, inner, self.arguments(inner, results))
            return Step(tensors_of(results), tensors_of(rows), proceed)

        while True:
            outputs = iter(
                loop(b, iterate, tensors_of(forms), count=self.count, condition=condition)
            )
            if all_widened(b, forms, results) == forms:
                return rebuilt(forms, outputs), list(outputs)
            forms = b.context.list_forms[key] = all_widened(b, given, results)

    def arguments(
        self, b: Builder, carried: Sequence[Operand], iteration: Value | None = None
    ) -> list[Operand]:
        """All the variables at the start of an iteration."""
        values = dict(zip(self.carried, carried, strict=True))
        if iteration:
            values |= {k: plus(b, x, cast(b, iteration, x.dtype)) for k, x in self.starts.items()}
        return [values.get(k, value) for k, value in enumerate(self.initial)]


def _static_facts(x: object, numbers: dict[Variable, int]) -> Hashable:
    """What handlers can know of operands, with symbolic sizes numbered in order of appearance."""
    if isinstance(x, Value) and not x.is_constant:
        return x.dtype, _static_facts([x.shape, listed(x)], numbers)
    if isinstance(x, Symbol):
        return frozenset(
            (tuple(sorted(numbers.setdefault(each, len(numbers)) for each in term)), factor)
            for term, factor in x.terms.items()
        )
    if isinstance(x, Composite):
        return type(x).__name__, _static_facts(list(vars(x).values()), numbers)
    return tuple(_static_facts(each, numbers) for each in x) if isinstance(x, list | tuple) else x


def _in_form_of(b: Builder, operand: Operand, earlier: Operand) -> Operand:
    """A list in the form of `earlier`, whose tensors may belong to a discarded build."""
    if isinstance(operand, Blank) and isinstance(earlier, Blank):
        return replace(operand, is_resized=earlier.is_resized)
    return widened(b, operand, earlier) if isinstance(operand, TensorList) else operand


def _test(cond: Graph, call: Call, b: Builder, variables: Sequence[Operand]) -> Value:
    (result,) = tensors_of(call(b, cond, variables))
    return truth(b, result)


def _trip_count(
    b: Builder, test: partial[Value], initial: Sequence[Operand], starts: dict[int, Value]
) -> Value | None:
    """The number of iterations, perhaps negative, if the condition only bounds counters."""
    trial = b.nested()
    probes = {k: trial.graph.add_input(start.dtype, ()) for k, start in starts.items()}
    start_of = {probes[k]: start for k, start in starts.items()}
    trial.graph.outputs = pending = [test(trial, [probes.get(k, x) for k, x in enumerate(initial)])]
    invariants, counts = Invariants(b, trial.graph), list[Value]()
    while pending:
        node = pending.pop().producer
        if node and node.op == "And":
            pending += [each for each in node.inputs if each.scalar is not True]
            continue
        if node is None or node.op not in ("Less", "LessOrEqual", "Greater", "GreaterOrEqual"):
            return None
        counter, bound = node.inputs if node.op.startswith("Less") else node.inputs[::-1]
        if counter not in start_of or bound not in invariants or bound.rank != 0:
            return None
        count = minus(b, int64(b, invariants.hoist(bound)), int64(b, start_of[counter]))
        counts.append(b.Add(count, 1) if node.op.endswith("OrEqual") else count)
    return least(b, counts)


def _with_rows(
    b: Builder,
    old: Operand,
    start: Operand | None,
    rows: Value,
    count: Value | None,
    grows: bool,
    xla_compiled: bool,
) -> TensorList:
    """A collected list after the loop. Without a `start` the rows are appended."""
    if not isinstance(old, TensorList) or not isinstance(start, Value | None):
        raise Unsupported("writes to something that is not a list")
    start = old.length(b) if start is None else int64(b, start)
    is_from_start = known_size(start) == 0
    if isinstance(old, Blank) and is_from_start and count and surely_equal(count, old.count):
        return Dense(with_element_shape(b, rows, old.element_shape))
    if xla_compiled and not grows:
        start, rows = clamped_writes(b, start, rows, old.length(b))
    return old.overwritten(b, start, rows, grows=grows)
