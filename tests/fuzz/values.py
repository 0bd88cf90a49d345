"""The grammars of numbers, amounts and dates, and a column's settings. The lines are a setting and then the cells."""

import re
import warnings
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from unittest.mock import patch

from forebay.config.rule_settings import COLUMN_RULES
from forebay.errors import BadFile
from forebay.model.declared_columns import clashes, column_type
from forebay.model.options import DeclaredColumn
from forebay.schema import grammars
from forebay.text.date_formats import shape_pattern
from forebay.text.patterns import compile_regex
from tests.fuzz.outcome import refusal
from tests.schema.loading import load


def with_format(text):
    shape_pattern(text)
    kind = "timestamptz" if any(clashes({"type": "timestamp", "format": text})) else "timestamp"
    return DeclaredColumn(kind, format=text, century="future")


COLUMNS = [
    lambda text: DeclaredColumn(),
    lambda text: DeclaredColumn(column_type(text)),
    lambda text: DeclaredColumn("decimal(18,2)", implied_decimals=2),
    lambda text: DeclaredColumn("timestamptz", timezone="Europe/Berlin"),
    with_format,
    lambda text: DeclaredColumn("text", pattern=COLUMN_RULES["pattern"](text)),
    lambda text: DeclaredColumn(min=COLUMN_RULES["min"](text)),
]
SEEDS = [
    b"\0\n1\n-20\n9007199254740993",
    b"\0\n1,250.50\n-0.125\nNA",
    "\0\n1.250,5 €\n(€3,50)\n7,1- €".encode(),
    b"\0\n1.5e-3\n2E+10\nNaN\n12.5",
    b'\0\n5%\n="7"\n-2.25 %',
    b"\0\n2031-03-04\n2031-03-04 10:15:00.123",
    b"\0\n2031-03-04T10:15:00+02:00\n2031-03-04 10:15Z",
    "\0\n23/06/31 9:05 pm\n4. März 2031\nJune 5, 2031".encode(),
    b"\0\n10:15:00\ntrue",
    b"\1decimal(9,2)\n007.50\n$ -\n1e2\n1'000",
    b"\1bigint\n+12\n(5)\n1.0",
    b"\1double\n0.1\n-inf",
    b"\1date\n20310304\n04-Mar-31",
    b"\2\n000150\n25-\n$100",
    b"\3\n2031-03-30 02:30\n2031-10-26 02:30\n2031-01-01 00:00",
    b"\4%d.%m.%Y %H:%M:%S.%f%z\n04.03.2031 10:15:00.5+0100",
    b"\4%Y %j %I%p\n2031 063 12am",
    b"\4EEE, d MMM yy'h'HHmm\nTue, 4 Mar 31h1015",
    b"\5[A-Z]{2}\\d+\\s?(x|y)*\nAB12\nab",
    b"\0061.5\n2.25\n1",
    b"\0062031-03-04T10:00\n2031-03-04\n2031-03-05",
]


def loaded(cells, column, size=None):
    """The column's type and its value for each line that is no reject, or None for a refusal."""
    try:
        done = load({"v": cells}, columns={"v": column}, max_bad_rows=len(cells), size=size)
    except BadFile as error:
        return refusal(error)
    kept = sorted(set(range(len(cells))) - {reject.line - 2 for reject in done.rejects})
    return (done.types.get("v"), dict(zip(kept, done.values(), strict=True))) if kept and done.types else (None, {})


def digits(text):
    return re.sub("[^0-9]", "", text).strip("0")


def check_number(cell, number):
    """Whatever the marks were taken for, the digits and the sign are the cell's."""
    if "e" not in cell.lower():
        assert digits(f"{Decimal(str(number)):f}") == digits(cell)
        signed = re.sub("(?<=[0-9])[.,][-–]{1,2}", "", cell)  # `8.-` is 8
        assert not number or (number < 0) == bool(re.search("[-−–(]", signed))


def python_reading(cell, date_format):
    with suppress(ValueError, re.error, OverflowError):
        if date_format and "%" in date_format and "%y" not in date_format:
            return datetime.strptime(cell, date_format)
        if not date_format and re.match(r"\d{4}-\d\d-\d\d($|[T ]\d\d:)", cell):
            return datetime.fromisoformat(cell)
    return None


def check_value(cell, value, column):
    if isinstance(value, str):
        assert value == cell or '="' in cell
    elif type(value) in (int, Decimal) or (type(value) is float and "n" not in cell.lower()):
        check_number(cell, value)
    elif isinstance(value, date) and not column.timezone and (moment := python_reading(cell, column.format)):
        value = value if isinstance(value, datetime) else datetime.combine(value, time())
        assert value == (moment.astimezone(UTC) if moment.tzinfo else moment)


def check(data):
    setting, *cells = data[1:].decode(errors="replace").split("\n")[:9]
    try:
        with warnings.catch_warnings(action="ignore"):  # Of what a regex may mean in a later Python
            column = COLUMNS[data[0] % len(COLUMNS) if data else 0](setting)
    except ValueError as error:
        assert type(error) is ValueError and str(error)
        return False
    if not cells:
        return False
    found = loaded(cells, column)
    with patch.object(grammars, "_read_quickly", lambda *_: None):
        assert repr(loaded(cells, column)) == repr(found)  # NaN equals only as text
    for row, value in found[1].items() if found else ():
        check_value(cells[row], value, column)
        assert value is None or column.pattern is None or compile_regex(column.pattern).fullmatch(value)
    return bool(found and found[1])
