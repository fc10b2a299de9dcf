"""The opset table lists only what works, and all that works is in it."""

import importlib
import pkgutil
from collections import defaultdict

import pytest

from tests import rows
from tests.support import NEWEST_OPSET
from tfconv.handlers.loading import load_all
from tfconv.handlers.registry import ABSORBED, HANDLERS
from tfconv.handlers.table import rows_of, table
from tfconv.ir.dialects import DIALECTS, TF, qualified, unqualified


def cases_by_id():
    """Each with its op. A family's name starts with its dialect, unless that is TensorFlow's."""
    groups = defaultdict(list)
    for family in pkgutil.iter_modules(rows.__path__):
        dialect = next(filter(family.name.startswith, DIALECTS[1:]), TF)
        for case in importlib.import_module(f"tests.rows.{family.name}").CASES:
            groups[family.name, qualified(dialect, case.row)].append(case)
    return {
        f"{family}-{unqualified(op)}-{number}": (op, case)
        for (family, op), cases in groups.items()
        for number, case in enumerate(cases)
    }


CASES = cases_by_id()


@pytest.mark.parametrize(("op", "case"), CASES.values(), ids=CASES)
def test_row_converts_from_its_opset_to_the_newest(op, case):
    lowest = case.opset or rows_of(op)[0]
    opsets = {lowest, *rows_of(op), 13, 18, NEWEST_OPSET}
    case.check(*sorted(opset for opset in opsets if opset >= lowest))


def test_every_row_has_a_case_at_its_own_opset():
    proven = {op for op, case in CASES.values() if case.opset is None}
    assert sorted(table().keys() - proven) == []


def test_rows_and_handlers_correspond():
    load_all()
    wanted = {op: {None, *rows_of(op)[1:]} for op in table().keys() - ABSORBED.keys()}
    assert {op: set(by_row) for op, by_row in HANDLERS.items() if op not in ABSORBED} == wanted
    assert ABSORBED.keys() <= table().keys()
