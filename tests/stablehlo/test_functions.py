"""Common functions agree with JAX, on a fixed batch or a dynamic one. TFCONV_FUZZ tries both."""

import os

import pytest

from tests.stablehlo.cases import check
from tests.stablehlo.functions import FUNCTIONS
from tests.support import floats, ints

NAMES = list(FUNCTIONS)
GROUPS = [NAMES[start : start + 8] for start in range(0, len(NAMES), 8)]


CASES = {
    f"{names[0]}-to-{names[-1]}-{kind}": (names, axes)
    for number, names in enumerate(GROUPS)
    for parity, (kind, axes) in enumerate([("fixed", ()), ("dynamic", (0,))])
    if "TFCONV_FUZZ" in os.environ or number % 2 == parity
}


@pytest.mark.parametrize(("names", "axes"), CASES.values(), ids=CASES)
def test_functions_agree_with_jax(names, axes):
    """Several go in one module, since parsing and compiling one has a fixed cost."""
    args = [floats(3, 6, 4), ints(3, 3, low=-7, high=7)]
    args = [x.open(*axes) if axes else x for x in args]
    check(lambda x, i: {name: FUNCTIONS[name](x, i) for name in names}, *args)
