import numpy as np
import tensorflow as tf

from tests.support import bools, fed, graph, ints, op, raw

TEXTS = fed(["Hello,  World!", "", ",", " a,b,,c\td\n\ve ", "Émile: 42 [x]-y\\z"]).open()
NO_TEXTS = fed(np.zeros(0, object)).open()
GRID = fed([[["a", "b"], ["", "d"], ["e", "f"]], [["g", "h"], ["i", "j"], ["k", ""]]])
PUNCTUATION = r'[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']'
INTEGERS = np.int64([0, -(2**63), *(s * (2**63 - 1) // 10**n for n in range(19) for s in (1, -1))])
hashed = tf.strings.to_hash_bucket_fast


def picked_from(row, make):
    """A case in which the op gets constants."""
    return graph(row, lambda picks: tf.gather(make(), picks), fed([1, 0, 1]))


CASES = [
    picked_from("StringJoin", lambda: raw.StringJoin(inputs=[["a", ""], "x"], separator=", ")),
    op("StringJoin", [TEXTS, "!", TEXTS], "-").but(opset=20),
    op("ReduceJoin", GRID.open(), [0, -1], separator="+"),
    op("ReduceJoin", GRID, 1, keep_dims=True),
    op("UnsortedSegmentJoin", GRID.open(0), fed([[2, 0, 2], [2, 3, 0]]).open(0), 5, " "),
    op("StringLower", TEXTS),
    op("StringLower", NO_TEXTS),
    op("StringUpper", GRID.open(1)),
    picked_from("StringUpper", lambda: tf.strings.upper(["é", "ab"])),
    op("AsString", ints(2, 3, low=-(2**62), high=2**62, dtype=np.int64)),
    op("AsString", bools(4)),
    picked_from("AsString", lambda: tf.as_string([1.5, -2e10], precision=2, scientific=True)),
    picked_from("AsString", lambda: tf.as_string([7, -12], width=5, fill="0")),
    op("StringToNumber", fed(["1.5", " -20", "3e-2", "inf", "-.25"])),
    op("StringToNumber", fed(["9007199254740993", "-010"]), tf.int64),
    op("StaticRegexFullMatch", TEXTS, r"[A-Z]\w+,\s+.*|\d*"),
    op("RegexFullMatch", TEXTS, r"\pL+:.*"),
    op("StringSplitV2", TEXTS, ","),
    op("StringSplitV2", TEXTS, ",", maxsplit=1),
    op("StringSplitV2", TEXTS, ""),
    op("StringSplitV2", fed(["", ""]), "ab"),
    op("StringSplitV2", NO_TEXTS, ""),
    op("StringSplit", TEXTS, ", "),
    op("StringSplit", TEXTS, ", ", skip_empty=False),
    op("StaticRegexReplace", TEXTS, PUNCTUATION, ""),
    op("StaticRegexReplace", fed(["#a#.b,c.d!e#", "###", "", "#"]).open(), "[#.,!]+", ""),
    op("StaticRegexReplace", fed(["", "aa"]), "a", ""),
    op("StaticRegexReplace", fed(["aabb", "abab", "é"]), "ab", ""),
    op("StaticRegexReplace", NO_TEXTS, "[.,]", ""),
    op("StaticRegexReplace", GRID, "[adé]", ""),
    op("StaticRegexReplace", TEXTS, r"\s+", "_"),
    op("StaticRegexReplace", TEXTS, r"[a-e\d,]+", "<>"),
    op("StaticRegexReplace", GRID, "d", "xx"),
    op("RegexReplace", TEXTS, r"\[x\]", " "),
    op("StringNGrams", TEXTS, fed([0, 3, 3, 4, 5]).open(), " ", [2, 1], "", "", 0, False),
    op("StringNGrams", TEXTS, fed([0, 3, 3, 4, 5]), "+", [3, 1], "<", ">", -1, False),
    op("StringNGrams", TEXTS, fed([0, 3, 3, 4, 5]), "", [3], "<", ">", 1, False),
    op("StringNGrams", NO_TEXTS, fed([0, 0]), "", [2], "<", ">", 1, False),
    graph(
        "IntegerToHashBucket", lambda x: hashed(tf.as_string(x), 2**40 + 3), fed(INTEGERS).open()
    ),
    graph("IntegerToHashBucket", lambda x: hashed(tf.as_string(x), 7), ints(2, 3, high=10**6)),
    graph("Fill", lambda x: hashed(x, 1), TEXTS).but(opset=9),
    op("StaticRegexReplace", TEXTS, r"[^a-e ]", ""),
    op("StaticRegexReplace", TEXTS, r"[^\d,l]+", "_"),
]
