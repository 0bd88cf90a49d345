"""What a sheet's cells become."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pytest

from forebay.model.types import holds_cells
from tests.formats.typed_files import Read
from tests.formats.workbooks import ods, raw_ods, raw_xlsx, xls, xlsb, xlsx


def column(workbook, values, **settings):
    return Read(workbook(S=[["v"], *([value] for value in values)], **settings), header=True)


def is_text(read):
    return read.batches[0].data.schema.types == ["string"] and not holds_cells(read.batches[0].data.schema[0])


@pytest.mark.parametrize("epoch", [None, datetime(1904, 1, 1)])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([date(2031, 3, 4)], [date(2031, 3, 4)]),
        ([date(2031, 3, 4), datetime(2031, 3, 4, 5)], [datetime(2031, 3, 4), datetime(2031, 3, 4, 5)]),
        ([date(2031, 3, 4), datetime(2031, 3, 4, 5), "x"], ["2031-03-04", "2031-03-04 05:00:00", "x"]),
        ([time(1, 2, 3)], [time(1, 2, 3)]),
        ([timedelta(hours=30, minutes=5)], ["30:05:00"]),
        ([True, False], [True, False]),
        ([0.1 + 0.2, 2.0, 1e-7], [Decimal("0.3"), 2, Decimal("0.0000001")]),
        ([1e15 + 1, 12345678901.5], [10**15 + 1, Decimal("12345678901.5")]),
        ([1.234, "NA"], [Decimal("1.234"), None]),
        (["00501", 10001], ["00501", "10001"]),
    ],
)
def test_values(values, expected, epoch):
    assert column(xlsx, values, epoch=epoch).column("v") == expected


@pytest.mark.parametrize("workbook", [xlsx, xls, xlsb, ods])
def test_an_error_cell_is_its_text(workbook):
    assert column(workbook, [-2, "#DIV/0!"]).column("v") == ["-2", "#DIV/0!"]


def test_a_real_number_is_never_left_to_be_read_as_thousands():
    read = column(xlsx, [1.234, "1,5"])
    assert is_text(read) and '"1,5" on line 3 among numbers' in read.notes
    assert not is_text(column(xlsx, [1.25, "$1,200.50"]))


@pytest.mark.parametrize("workbook", [xlsx, xls, xlsb, ods])
def test_padded_numbers_are_text_even_when_none_needs_its_zeros(workbook):
    assert column(workbook, [(501, "00000"), (90210, "00000")]).column("v") == ["00501", "90210"]
    assert is_text(column(workbook, [(90210, "00000")]))


@pytest.mark.parametrize(
    ("number", "number_format", "expected"),
    [
        (1234567, "00000", "1234567"),
        (12345678, "000\\-00\\-0000", "012-34-5678"),
        (501, "[<=99999]00000;00000\\-0000", "00501"),
        (5011234, "[<=99999]00000;00000\\-0000", "00501-1234"),
        (7, '"INV-"0000', "INV-0007"),
        (7, "[Blue]000_);(000)", "007"),
        (1.5, "00000", Decimal("1.5")),
        (-7, "00000", -7),
        (7, "00.00", 7),
        (7, '00" kg"', 7),
        (7, "#,##0", 7),
        (7, "00%", 7),
        (7, "0.0 days", 7),
        (7, '[$USD-409] 0;[Red]"days"', 7),
        (47911, "[$-F800]dddd\\, mmmm dd\\, yyyy", date(2031, 3, 4)),
        (47911.5, "h:mm", datetime(2031, 3, 4, 12)),
        (0.5, "mm:ss.0", time(12)),
        (1.25, "h:mm", "30:00:00"),
        (-0.0625, "h:mm", "-01:30:00"),
    ],
)
def test_number_formats(number, number_format, expected):
    assert column(xlsx, [(number, number_format)]).column("v") == [expected]


@pytest.mark.parametrize("workbook", [xlsx, xls, xlsb])
def test_days_that_the_calendar_lacks_do_not_become_other_days(workbook):
    read = column(workbook, [(serial, "yyyy-mm-dd") for serial in (59, 60, 60.5, 61, -5, 0, 20310304)])
    assert read.column("v") == [
        "1900-02-28",
        "1900-02-29",
        "1900-02-29 12:00:00",
        "1900-03-01",
        "-5",
        "1900-01-00",
        "20310304",
    ]
    assert is_text(read) and 'Column "v" is read as text: line 3' in read.notes


def test_a_long_integer_keeps_every_digit():
    data = raw_xlsx("<row><c><v>1234567890123456789</v></c></row>")
    assert Read(data, header=False).column("column_1") == [1234567890123456789]


def test_a_formula_without_a_result_is_a_bad_row():
    read = Read(xlsx(S=[["a", "b"], [1, "=A2*2"], [2, 4]]))
    assert (read.rows, [(each.line, each.column) for each in read.rejects]) == ([{"a": 2, "b": 4}], [(2, "b")])


@pytest.mark.parametrize(
    ("calculation", "second", "rejected"),
    [('calcId="124519" fullCalcOnLoad="1"', 0, 2), ('calcId="124519" fullCalcOnLoad="1"', 3, 0), ('calcId="1"', 0, 0)],
)
def test_the_zeros_that_xlsxwriter_saves_for_formulas_are_no_results(calculation, second, rejected):
    rows = "".join(f'<row r="{n}"><c r="A{n}"><f>B1</f><v>{v}</v></c></row>' for n, v in ((1, 0), (2, second)))
    read = Read(raw_xlsx(rows, settings=f"<calcPr {calculation}/>"), header=False)
    assert (len(read.rejects), read.column("column_1")) == (rejected, [] if rejected else [0, second])


def test_ods_text_dates_and_repeats():
    text = '<o:annotation><x:p>aside</x:p></o:annotation><x:p>a<x:s x:c="2"/><x:span>b</x:span></x:p><x:p>c</x:p>'
    cells = f'<t:table-cell o:value-type="string">{text}</t:table-cell>'
    cells += '<t:table-cell t:number-columns-repeated="2" o:value-type="date" o:date-value="1850-03-04"/>'
    cells += '<t:table-cell o:value-type="time" o:time-value="PT30H05M00S"/>'
    data = raw_ods(f'<t:table><t:table-row t:number-rows-repeated="2">{cells}</t:table-row></t:table>')
    row = ["a  b\nc", date(1850, 3, 4), date(1850, 3, 4), "30:05:00"]
    assert [list(each.values()) for each in Read(data, header=False).rows] == [row, row]


@pytest.mark.parametrize("settings", [{}, {"decimal": ","}])
def test_placeholders_among_fractions_are_null_and_reported(settings):
    read = Read(xlsx(S=[["id", "v"], [1, 1.125], [2, "#N/A"], [3, ".."], [4, "n/a"]]), **settings)
    assert read.column("v") == [Decimal("1.125"), None, None, None]
    assert '2 placeholders, starting with "#N/A" on line 3' in read.notes


def test_a_total_that_was_never_calculated_is_left_out():
    read = Read(xlsx(S=[["item", "qty"], ["a", 1], ["b", 2], ["Total", "=SUM(B2:B3)"]]))
    assert (read.column("qty"), read.rejects) == ([1, 2], []) and "never calculated: line 4" in read.notes


def test_day_zero_is_a_placeholder():
    read = column(xlsx, [(serial, "yyyy-mm-dd") for serial in (61, 0)])
    assert read.column("v") == ["1900-03-01", "1900-01-00"] and not is_text(read)
