import numpy as np
import tensorflow as tf

from tests.support import Case, fed, floats, ints, op


def sparse(dense):
    """The entries that are not negative, as the three tensors of a sparse one."""
    dense = np.int32(dense)
    cells = np.argwhere(dense >= 0)
    return fed(cells).open(0), fed(dense[dense >= 0]).open(), fed(dense.shape, np.int64)


def followed_back(ids, parents, lengths, end):
    """TensorFlow Addons' GatherTree, in TensorFlow's own ops."""
    beams, tokens = tf.broadcast_to(tf.range(ids.shape[2]), tf.shape(ids)[1:]), []
    for step in reversed(range(ids.shape[0])):
        is_running = step < lengths[:, None]
        tokens.insert(0, tf.where(is_running, tf.gather(ids[step], beams, batch_dims=1), end))
        beams = tf.where(is_running, tf.gather(parents[step], beams, batch_dims=1), beams)
    has_ended = tf.cumsum(tf.cast(tf.equal(tokens, end), tf.int32)) > 0
    return tf.where(has_ended, end, tokens, name="tree")


class GatherTree(Case):
    """The op has no kernel without TensorFlow Addons, so it replaces a graph that does the same."""

    def build(self):
        definition, feed, expected = super().build()
        (node,) = [node for node in definition.node if node.name == "tree"]
        node.op, node.input[:] = self.row, list(feed)
        return definition, feed, expected


TARGETS = sparse([[0, 0, 1], [2, -1, -1], [1, 2, 1], [1, 1, 1]])[:2]
LOGITS, LENGTHS = floats(7, 4, 4).open(0, 1), fed([7, 3, 5, 6]).open()
GUESSES = sparse([[1, 2, 3, 4], [5, -1, -1, -1], [-1] * 4, [-1] * 4, [7, 7, -1, -1]])
TRUTHS = sparse([[1, 3, 4], [5, 6, 5], [1, -1, -1], [-1] * 3, [-1] * 3])
TREE = ints(6, 3, 4, low=0, high=7), ints(6, 3, 4, low=0, high=3), fed([6, 4, 0]), fed(7)

# Here a prefix loses its turn, and so cannot take that of its child.
DROPPED_PARENT = [
    [[-1.353, -0.117, 0.406, -0.718, -0.758]],
    [[-0.905, -0.354, 0.064, -0.447, -0.076]],
    [[-2.582, 0.528, 0.066, 1.028, 0.802]],
    [[-0.721, -0.981, 1.543, 1.22, 1.48]],
    [[1.606, 0.105, -2.443, 0.597, -0.197]],
    [[1.472, -2.035, -1.329, 1.293, -0.265]],
    [[-0.564, -1.0, -0.547, -1.319, 0.302]],
    [[2.631, -0.61, -0.1, 2.256, -0.559]],
]

MASKED_STEP = np.float32(
    [[[1, 0, 2]], [[0, 3, 1]], [[-1e9] * 3], [[4, 1, 2]], [[0, 1, 5]], [[1, 3, 0]]]
)

CASES = [
    op("CTCGreedyDecoder", floats(9, 3, 3).open(), fed([9, 0, 6]).open(), merge_repeated=True),
    op("CTCGreedyDecoder", floats(6, 2, 4), fed([4, 6]), blank_index=0),
    op("CTCBeamSearchDecoder", LOGITS, fed([7, 3, 2, 6]).open(), 8, 3),
    # In a narrow beam, the order in which TensorFlow tries the prefixes matters.
    *(
        op("CTCBeamSearchDecoder", floats(12, 150, classes), [12] * 150, width, width, False)
        for classes, width in [(3, 2), (4, 5), (9, 3)]
    ),
    # At a step whose logits are all huge, the order of the sums decides what rounding leaves.
    op("CTCBeamSearchDecoder", fed(MASKED_STEP), [6], 3, 1),
    op("CTCBeamSearchDecoder", fed(DROPPED_PARENT), [8], 4, 1, False),
    op("CTCBeamSearchDecoder", floats(4, 2, 2, dtype=np.float64), [4, 0], 1, 1),
    *(
        op("CTCLoss", LOGITS, *TARGETS, LENGTHS, collapse, merge).but(outputs=1)
        for collapse in (False, True)
        for merge in (False, True)
    ),
    op("CTCLoss", LOGITS, *TARGETS, [2, 0, 3, 4], ignore_longer_outputs_than_inputs=True).but(
        outputs=1
    ),
    op("EditDistance", *GUESSES, *TRUTHS),
    op(
        "EditDistance",
        *sparse(ints(2, 3, 6, low=0, high=2).array),
        *sparse(ints(2, 2, 8, low=0, high=2).array),
        False,
    ),
    *(GatherTree(row, followed_back, TREE) for row in ["Addons>GatherTree", "GatherTree"]),
]
