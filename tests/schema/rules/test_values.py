from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from forebay.model.options import DeclaredColumn
from forebay.model.types import text_field
from forebay.text.patterns import compile_regex
from tests.schema.loading import contract_of, load, refusal


def kinds(cells, name="v", **rule):
    """The kinds of fault of each cell, with "" for a good one."""
    loaded = load([(name, cells)], columns={"v": DeclaredColumn(**rule)}, max_bad_rows="100%")
    found = {reject.line: "+".join(fault.kind for fault in reject.faults) for reject in loaded.rejects}
    return [found.get(line, "") for line in range(2, 2 + len(cells))]


@pytest.mark.parametrize(
    ("rule", "cells", "expected"),
    [
        ({"required": True}, ["a", "", "  ", "NA"], ["", "required", "required", ""]),
        ({"required": True}, ["1", "NA", "-", "2"], ["", "required", "required", ""]),
        ({"required": True, "type": "bigint"}, ["1", "one"], ["", "type"]),
        ({"one_of": ("open", "paid")}, ["open", "Open", "", "paid "], ["", "one_of", "", "one_of"]),
        ({"one_of": ("1.5", "2")}, ["1.50", "2.00", "2.01"], ["", "", "one_of"]),
        ({"one_of": ("007",)}, ["7"], ["one_of"]),
        ({"one_of": ("007",), "type": "bigint"}, ["007", "8"], ["", "one_of"]),
        ({"one_of": ("true",)}, ["TRUE", "false"], ["", "one_of"]),
        ({"one_of": ("2031-03-24",)}, ["24/03/2031", "25/03/2031"], ["", "one_of"]),
        ({"min": "1", "max": "99"}, ["0", "1", "99", "100", ""], ["min", "", "", "max", ""]),
        ({"min": "0.5", "max": "1.5"}, ["0", "1", "2"], ["min", "", "max"]),
        ({"min": "0.011"}, ["0.01", "0.02"], ["min", ""]),
        ({"max": "9007199254740992"}, ["9007199254740992", "9007199254740993"], ["", "max"]),
        ({"min": "-1e60", "max": "1e60"}, ["1", "2.5"], ["", ""]),
        ({"min": "1e30"}, ["1"], ["min"]),
        ({"max": "0.1", "type": "double"}, ["0.1", "0.11", "NaN"], ["", "max", "max"]),
        ({"min": "0"}, ["$4.50", "($3.00)"], ["", "min"]),
        ({"min": "1", "max": "12"}, ["01", "13", "x"], ["", "max", "min"]),
        ({"min": "2031-03-04"}, ["2031-03-03", "2031-03-04"], ["min", ""]),
        ({"max": "2031-03-04"}, ["2031-03-04 23:59:59", "2031-03-05 00:00:00"], ["", "max"]),
        ({"min": "2031-03-04T12:00:00+01:00"}, ["2031-03-04T10:59:00Z", "2031-03-04T11:00:00Z"], ["min", ""]),
        ({"min": "08:00"}, ["07:59", "08:00:01"], ["min", ""]),
        ({"min": "2031-03-04"}, ["5", "6"], ["min", "min"]),
        ({"pattern": "[A-Z][0-9]+"}, ["A1", "xA1", "A1x", "A1\n", ""], ["", "pattern", "pattern", "pattern", ""]),
        ({"pattern": "a|b"}, ["a", "ab"], ["", "pattern"]),
        ({"pattern": r"\w+"}, ["Müller", "a b"], ["", "pattern"]),
        ({"pattern": r"\W"}, ["ü", "-"], ["pattern", ""]),
        ({"pattern": r"\S"}, ["\v", "\x1c", "-"], ["pattern", "pattern", ""]),
        ({"pattern": "a{,2}"}, ["a{,2}", "aa"], ["pattern", ""]),
        ({"pattern": r"(?!0)(?<d>\d)(?P=d)"}, ["11", "12", "00"], ["", "pattern", "pattern"]),
        ({"pattern": "[0-9]{4}", "type": "bigint"}, ["0012", " 1234", "12"], ["", "", "pattern"]),
        ({"pattern": "[0-9]", "min": "20"}, ["10", "5"], ["pattern+min", "min"]),
    ],
)
def test_cells(rule, cells, expected):
    assert kinds(cells, **rule) == expected


def test_a_posix_class_is_refused():
    with pytest.raises(ValueError, match=r"`\[:digit:\]` is no class"):
        compile_regex("[[:digit:]]+")


def test_typed_values():
    assert kinds(pa.array([Decimal("0.10"), Decimal("0.09")]), min="0.1") == ["", "min"]
    assert kinds(pa.array([0.1, 0.2]), max="0.1") == ["", "max"]
    assert kinds(pa.array([date(2031, 3, 4), date(2031, 3, 5)]), max="2031-03-04") == ["", "max"]
    assert kinds(pa.array([12, 345]), pattern="[0-9]{2}", one_of=("12",)) == ["", "one_of+pattern"]
    assert kinds(["5", "", "50"], text_field("v"), required=True) == ["", "required", ""]
    assert kinds(pa.array([[1], None]), required=True, unique=True) == ["", "required"]


def test_a_limit_keeps_a_stray_word_from_making_the_column_text():
    loaded = load({"v": ["1,50", "few", "2,25"]}, columns={"v": DeclaredColumn(min="0")}, max_bad_rows=1)
    assert loaded.values() == [Decimal("1.50"), Decimal("2.25")]
    assert [reject.reason for reject in loaded.rejects] == ['"few" is not a number.']


@pytest.mark.parametrize("written", ["Order Id", "order_id", "ORDERID", "orderId"])
def test_a_column_is_found_in_any_spelling(written):
    error = refusal({"ORDER-ID": ["1", "0"]}, columns={written: DeclaredColumn(min="1")})
    assert (error.line, error.column, error.cause) == (3, "order_id", '"0" is not at least 1.')


@pytest.mark.parametrize("written", ["Menge", "qty"])
def test_a_renamed_column_is_found_by_either_name(written):
    assert refusal({"Menge": ["0"]}, rename={"Menge": "qty"}, columns={written: DeclaredColumn(min="1")}).line == 2


def test_a_required_column_that_the_file_lacks():
    rules = {"columns": {"b": DeclaredColumn(required=True)}, "contract": contract_of(a="1", b="2")}
    error = refusal({"a": ["1"]}, **rules)
    assert (error.line, error.column) == (2, "b") and "no such column" in error.cause


def test_a_rule_for_no_column_is_noted():
    (note,) = load({"a": ["1"]}, columns={"qtty": DeclaredColumn(min="1")}).notes
    assert 'has rules for "qtty"' in note


def test_a_misspelt_rule_is_noted_on_a_loaded_table_too():
    rules = {"qtty": DeclaredColumn(min="1"), "weight": DeclaredColumn(min="1")}
    (note,) = load({"qty": ["0"]}, contract=contract_of(qty="1"), columns=rules).notes
    assert 'has rules for "qtty"' in note and 'Did you mean "qty"?' in note
