"""TensorFlow's fused recurrent cells, as plain ops. The optimizer fuses a loop over one."""

from __future__ import annotations

from tfconv.handlers.flow.sizes import surely_equal
from tfconv.handlers.flow.tensor_list import with_element_shape
from tfconv.handlers.registry import handler
from tfconv.ir import Builder, Node, Value
from tfconv.ir.control import Step, loop
from tfconv.ir.idioms import dim, int64, pad_axis, split


@handler("LSTMBlockCell")
def lstm_cell(
    b: Builder,
    x: Value,
    cell: Value,
    hidden: Value,
    kernel: Value,
    peep_i: Value,
    peep_f: Value,
    peep_o: Value,
    bias: Value,
    *,
    cell_clip: float,
    use_peephole: bool,
    forget_bias: float = 0.0,
    gate_order: str = "icfo",
) -> list[Value]:
    sums = b.Add(b.MatMul(b.Concat(x, hidden, axis=1), kernel), bias)
    gates = dict(zip(gate_order, split(b, sums, 4, axis=1), strict=True))

    def gate(name: str, peephole: Value, seen: Value) -> Value:
        return b.Sigmoid(b.Add(gates[name], b.Mul(seen, peephole)) if use_peephole else gates[name])

    if forget_bias:
        gates["f"] = b.Add(gates["f"], forget_bias)
    admit, keep, proposal = gate("i", peep_i, cell), gate("f", peep_f, cell), b.Tanh(gates["c"])
    cell = b.Add(b.Mul(proposal, admit), b.Mul(cell, keep))
    if cell_clip > 0:
        cell = b.Clip(cell, -cell_clip, cell_clip)
    show, squashed = gate("o", peep_o, cell), b.Tanh(cell)
    return [admit, cell, keep, show, proposal, squashed, b.Mul(squashed, show)]


@handler("BlockLSTM", "BlockLSTMV2")
def block_lstm(
    b: Builder,
    steps: Value,
    x: Value,
    cell: Value,
    hidden: Value,
    *weights: Value,
    cell_clip: float,
    use_peephole: bool,
    forget_bias: float = 0.0,
    node: Node,
) -> list[Value]:
    """A cell's seven results for each of `steps` steps, and zeros for the rest of `x`."""
    used = [port for port, output in enumerate(node.outputs) if output.users]

    def step(inner: Builder, iteration: Value, *states: Value) -> Step:
        results = lstm_cell(
            inner,
            *(inner.Gather(x, iteration, axis=0), *states, *weights),
            cell_clip=cell_clip,
            use_peephole=use_peephole,
            forget_bias=forget_bias,
            gate_order="ifco" if node.op == "BlockLSTMV2" else "icfo",
        )
        return Step([results[1], results[6]], [results[port] for port in used])

    steps, length = int64(b, steps), dim(b, x, 0)
    stacks = loop(b, step, [cell, hidden], count=steps)[2:]
    if not surely_equal(steps, length):
        stacks = [with_element_shape(b, rows, b.Shape(cell)) for rows in stacks]
        stacks = [pad_axis(b, rows, 0, 0, b.Sub(length, steps)) for rows in stacks]
    by_port = dict(zip(used, stacks, strict=True))
    return [by_port.get(port, x) for port in range(len(node.outputs))]  # Nothing reads an `x`.


@handler("GRUBlockCell")
def gru_cell(
    b: Builder,
    x: Value,
    hidden: Value,
    gate_kernel: Value,
    proposal_kernel: Value,
    gate_bias: Value,
    proposal_bias: Value,
) -> list[Value]:
    gates = b.Sigmoid(b.Add(b.MatMul(b.Concat(x, hidden, axis=1), gate_kernel), gate_bias))
    reset, keep = split(b, gates, 2, axis=1)
    seen = b.Concat(x, b.Mul(reset, hidden), axis=1)
    proposal = b.Tanh(b.Add(b.MatMul(seen, proposal_kernel), proposal_bias))
    return [reset, keep, proposal, b.Add(b.Mul(keep, hidden), b.Mul(b.Sub(1, keep), proposal))]
