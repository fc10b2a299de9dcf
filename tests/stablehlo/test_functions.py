"""Common JAX functions agree with JAX, with a fixed batch and with a dynamic one."""

import pytest

from tests.stablehlo.cases import check
from tests.stablehlo.functions import FUNCTIONS
from tests.support import floats, ints

NAMES = list(FUNCTIONS)
GROUPS = [NAMES[start : start + 8] for start in range(0, len(NAMES), 8)]


@pytest.mark.parametrize("axes", [(), (0,)], ids=["fixed", "dynamic"])
@pytest.mark.parametrize("names", GROUPS, ids="-".join)
def test_functions_agree_with_jax(names, axes):
    """Several go in one module, since parsing and compiling one has a fixed cost."""
    args = [floats(3, 6, 4), ints(3, 3, low=-7, high=7)]
    args = [x.open(*axes) if axes else x for x in args]
    check(lambda x, i: {name: FUNCTIONS[name](x, i) for name in names}, *args)
