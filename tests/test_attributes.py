"""Every attribute of every op in the table is read, or is known not to change the result."""

import json
from collections import defaultdict
from pathlib import Path

import pytest

from tests.support import floats, weights
from tests.test_table import CASES
from tests.tflite.models import Model, call, convert, options_table
from tfconv import UnsupportedModelError
from tfconv.handlers.calling import Handler
from tfconv.handlers.table import table
from tfconv.ir.dialects import TF, dialect_of, unqualified
from tfconv.readers.tensorflow.graphs import op_kinds, protos
from tfconv.readers.tensorflow.graphs.forms import Forms
from tfconv.readers.tflite import importer

TFLITE_TABLES = json.loads(Path(importer.__file__).with_name("schema.json").read_text())["tables"]

# Under each reason: `attribute` of every op, or `Op.attribute`, where Op is a name's start.
HARMLESS = {
    "tunes speed or memory": """use_cudnn_on_gpu parallel_iterations a_is_sparse b_is_sparse
        grad_a grad_b grad_x grad_y capacity timeout_ms max_load_factor initial_num_buckets
        use_inter_op_parallelism force_synchronous use_unbounded_threadpool parallel_copy
        use_default_device replicate_on_split slack_period legacy_autotune buffer_size_min
        serialized_options Xla.indices_are_sorted""",
    "spreads the work over devices": """XlaSharding.sharding XlaSharding.unspecified_dims
        use_shardy_partitioner""",
    "lets an accelerator round more coarsely than the CPU": "Xla.precision_config",
    "repeats the signature of the module's main function": "Sout has_token_input_output",
    "names something, or words a message": """message summarize frame_name tensor_array_name
        use_node_name_sharing metadata is_files""",
    "only makes TensorFlow stop": """Gather.validate_indices DenseToDense.validate_indices
        DenseToSparse.validate_indices SparseToSparse.validate_indices SetSize.validate_indices
        clear_after_read TensorListStack.num_elements preserve_cardinality require_non_empty
        use_image_if_no_bounding_boxes""",
    "repeats the shape, dtype or number of the tensors": """output_shapes output_types
        component_types AccumulateN.shape ParallelConcat.shape PlaceholderWithDefault.shape
        num_args CudnnRNNParamsSize.T ARG_M.output_type in_data_type out_data_type values_count
        num_splits idx_out_type HASHTABLE.key_dtype HASHTABLE.value_dtype quantized_bias_type
        DEPTHWISE_CONV_2D.depth_multiplier input_ragged_rank SparseCross.internal_type
        MaxPoolGradWithArgmax.ksize MaxPoolGradWithArgmax.strides MaxPoolGradWithArgmax.padding""",
    "leaves the result undefined, so ours is one of those allowed": """Empty.init TopKV2.sorted
        deterministic ApproxTopK.recall_target ApproxTopK.reduction_input_size_override
        XlaVariadicSort.is_stable""",
    "changes only the gradient": "sparse_gradient",
    "changes only how LiteRT rounds": "asymmetric_quantize_inputs pot_scale_int16",
    "identifies a source of data, whose outputs become the model's inputs": """
        FIFOQueue.container FIFOQueue.shared_name Iterator.container Iterator.shared_name""",
    "matters only in a form that is refused": """MaxPoolGrad.explicit_paddings
        CudnnRNN.is_training CudnnRNN.seed CudnnRNN.seed2 CudnnRNNParams.dropout""",
    "describes the network, and packing its weights only joins them": """
        CudnnRNNCanonical.direction CudnnRNNCanonical.rnn_mode CudnnRNNCanonical.input_mode
        CudnnRNNCanonical.num_proj CudnnRNNCanonical.dropout""",
}


class Recorded(dict):
    """Attributes that add each name that is looked up to the set `read`."""

    def __init__(self, items, read):
        super().__init__(items)
        self.read = read

    def __getitem__(self, name):
        self.read.add(name)
        return super().__getitem__(name)

    def get(self, name, default=None):
        self.read.add(name)
        return super().get(name, default)

    def copy(self):
        return Recorded(self, self.read)

    def __or__(self, other):
        return Recorded({**self, **other}, self.read)

    def __ror__(self, other):
        return Recorded({**other, **self}, self.read)


@pytest.fixture
def read(monkeypatch):
    """For each op, the attributes that a conversion has looked up or passed to a handler."""
    names = defaultdict(set)
    make_form, make_operator, run = Forms._form, importer.Operator, Handler.__call__

    def recorded_form(self, op, entries):
        form = make_form(self, op, entries)
        return form._replace(attrs=Recorded(form.attrs, names[op]))

    def recorded_operator(*args, **kwargs):
        operator = make_operator(*args, **kwargs)
        return operator._replace(options=Recorded(operator.options, names[operator.op]))

    def recorded_call(self, b, node, *args):
        for name in self._keywords:
            node.attrs.get(name)
        return run(self, b, node, *args)

    monkeypatch.setattr(Forms, "_form", recorded_form)
    monkeypatch.setattr(importer, "Operator", recorded_operator)
    monkeypatch.setattr(Handler, "__call__", recorded_call)
    return names


def attributes_of(op):
    """Those that only give the dtypes and the number of inputs and outputs are left out."""
    if dialect_of(op) != TF:
        return set(TFLITE_TABLES.get(options_table(unqualified(op)), ()))
    definition = protos.op_definition(op_kinds.ALIASES.get(op, op))
    if definition is None:  # A rewriter's own op.
        return set()
    arguments = [*definition.input_arg, *definition.output_arg]
    implied = {name for a in arguments for name in (a.type_attr, a.type_list_attr, a.number_attr)}
    return {attribute.name for attribute in definition.attr} - implied


def excuses(entry, op, attribute):
    start, _, name = entry.rpartition(".")
    return name == attribute and unqualified(op).startswith(start)


ENTRIES = [entry for entries in HARMLESS.values() for entry in entries.split()]


def test_every_attribute_is_read_or_harmless(read):
    unread = {
        op: {name for name in attributes_of(op) if not any(excuses(e, op, name) for e in ENTRIES)}
        for op in table()
    }
    for op, case in CASES.values():
        if unread[op] - read[unqualified(op)]:
            case.check(max(18, case.opset or table()[op][0]))
    missed = {op: names - read[unqualified(op)] for op, names in unread.items()}
    assert [f"{op}.{name}" for op, names in missed.items() for name in sorted(names)] == []


def test_every_harmless_attribute_exists():
    pairs = [(op, name) for op in table() for name in attributes_of(op)]
    assert [e for e in ENTRIES if not any(excuses(e, *pair) for pair in pairs)] == []


def test_a_custom_quantization_of_weights_is_refused():
    layer = call("FULLY_CONNECTED", floats(2, 3), weights(4, 3), quant_spec=[1, 2])
    with pytest.raises(UnsupportedModelError, match="quant_spec"):
        convert(Model(layer))
