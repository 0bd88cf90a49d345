"""Records that are in no array, and JSON inside a call."""

import json
from datetime import date
from decimal import Decimal

import pytest

from forebay.errors import BadFile
from tests.formats.test_json_envelopes import Table, rows
from tests.formats.typed_files import Read, parsers

FOURTH, FIFTH = date(2031, 3, 4), date(2031, 3, 5)
BY_DATE = {"2031-03-04": {"low": "2.50"}, "2031-03-05": {"low": "3.25"}}
SERIES = {"time": ["2031-03-04", "2031-03-05"], "low": [2, 3]}


def test_each_member_under_a_date_is_a_record():
    table = Table()
    first, second = table.load({"unit": "C", "days": BY_DATE})
    assert first == {"key": FOURTH, "low": Decimal("2.5"), "unit": "C"} and second["key"] == FIFTH
    assert table.load({"unit": "F", "days": {"2031-03-05": {}}}) == [{"key": FIFTH, "unit": "F"}]
    assert table.load({"unit": "F", "days": {}}) == []
    with pytest.raises(BadFile, match="error reply"):
        table.load({"error": "rate limited"})


def test_records_by_key_keep_their_lines():
    (parser,) = parsers(json.dumps({"days": BY_DATE}, indent=1), "x.json")
    assert [line for batch in parser.batches() for line in batch.lines.to_pylist()] == [3, 6]


@pytest.mark.parametrize("wrap", [lambda series: series, lambda series: {"daily": series}])
def test_arrays_beside_their_times_are_columns(wrap):
    table = Table()
    assert table.load(wrap(SERIES)) == [{"time": FOURTH, "low": 2}, {"time": FIFTH, "low": 3}]
    assert table.load(wrap({"time": ["2031-03-05"], "low": [7]})) == [{"time": FIFTH, "low": 7}]
    for broken in (wrap({"time": ["2031-03-05"], "low": [7, 8]}), {"error": "rate limited"}):
        with pytest.raises(BadFile):
            table.load(broken)


def test_a_table_of_records_by_key_refuses_an_error_reply():
    with pytest.raises(BadFile, match="error reply"):
        Table(BY_DATE).load({"error": "rate limited"})


def test_a_data_frame_by_columns():
    frame = {"low": {"0": 2, "1": 3}, "high": {"1": 9, "0": 8}}
    assert rows(frame) == [{"index": "0", "low": 2, "high": 8}, {"index": "1", "low": 3, "high": 9}]


def test_the_setting_takes_any_object_for_records():
    people = {"people": {"ann": {"age": 30}, "bo": {"age": 40}}}
    assert len(rows(people)) == 1
    assert rows(people, records="people") == [{"key": "ann", "age": 30}, {"key": "bo", "age": 40}]


@pytest.mark.parametrize("record", [{"id": 1, "days": BY_DATE}, {"sizes": [1, 2], "colours": ["red", "tan"]}])
def test_a_record_stays_one_row(record):
    assert len(rows(record)) == 1


def test_a_table_of_whole_objects_stays_one():
    assert len(Table({"days": {"x": 1}}).load({"days": BY_DATE})) == len(rows(BY_DATE, records="")) == 1


def test_json_inside_a_call():
    assert rows('show({"data": [{"id": 1}, {"id": 2}]});\n', "x.txt") == [{"id": 1}, {"id": 2}]
    with pytest.raises(BadFile, match="cut off"):
        Read('show({"data": [{"id": 1}]}', "x.json")


def test_two_lists_of_records_in_a_report_are_a_tie():
    lists = {name: [{"on": "2031-03-04", "sum": each} for each in range(9)] for name in ("trades", "payments")}
    with pytest.raises(BadFile, match="could be in any"):
        rows({"from": "2031-03-01", **lists})
    assert len(rows({"order_no": 7, **lists})) == 1


def test_objects_under_ids_are_records():
    entries = {"K7Q-22X": {"fee": 1, "kind": "a"}, "B4-9ZZ": {"fee": 2, "kind": "b"}}
    assert [row["key"] for row in rows({"result": {"ledger": entries, "count": 2}})] == list(entries)
    assert len(rows({"name": "Ann", "ledger": entries})) == 1
    assert len(rows(dict(zip(("address1", "address2"), entries.values(), strict=True)))) == 1


def test_an_envelope_may_be_alone_in_an_array():
    rates = [{"unit": "abc", "rate": number} for number in range(30)]
    table = Table()
    assert len(table.load([{"day": "x", "rates": rates}])) == 30
    assert len(table.load([{"day": "y", "rates": rates[:1]}, {"day": "z", "rates": rates[:2]}])) == 3
    assert len(rows([{"order_no": "x", "lines": rates}])) == 1
    with pytest.raises(BadFile, match=r'"actual", "planned".*records'):
        rows([{"actual": rates, "planned": rates}])
    assert len(rows([{"actual": rates, "planned": rates}], records="actual")) == 30


def test_rows_without_names_need_the_setting():
    reply = {"sent": "today", "readings": [[number, 2] for number in range(90)]}
    with pytest.raises(BadFile, match=r'"readings" have no column names.*records'):
        rows(reply)
    assert [row["value"] for row in rows(reply, records="readings")] == reply["readings"]
    assert len(rows({"type": "LineString", "coordinates": reply["readings"]})) == 1


def test_the_one_record_of_an_envelope_may_be_a_series():
    def chart(times, lows):
        return {"result": [{"about": {"unit": "C"}, "timestamp": times, "parts": {"quote": [{"low": lows}]}}]}

    table, about = Table(), {"about": {"unit": "C"}}
    assert table.load(chart([1, 2], [7, None])) == [{"timestamp": 1, "low": 7} | about, {"timestamp": 2} | about]
    assert table.load(chart([3], [9])) == [{"timestamp": 3, "low": 9} | about]
    assert table.load({"result": []}) == []
    with pytest.raises(BadFile, match="one series"):
        table.load(chart([4, 5], [9]))
    assert len(rows(chart([1, 2], [7, 8]), records="result")) == 1
    assert Read('{"result": [{"time": [1, 2], "low": [3, 4], "low": [5, 6]}]}', "x.json").rejects


SERIES_WITH = (
    '{"time": ["2031-03-04", "2031-03-05"], "low": [2, %s], "say": ["NaN \\" NaN", "-Infinity"]}',
    '{"2031-03-04": {"low": 2, "say": "NaN \\" NaN"}, "2031-03-05": {"low": %s, "say": "-Infinity"}}',
    '{"result": [{"time": [1, 2], "quote": {"low": [2, %s], "say": ["NaN \\" NaN", "-Infinity"]}}]}',
)


@pytest.mark.parametrize("text", SERIES_WITH)
@pytest.mark.parametrize("word", ["NaN", "Infinity", "-Infinity"])
def test_a_series_may_have_numbers_that_are_not_finite(text, word):
    (batch,) = parsers(text % word)[0].batches()
    assert [float(each) for each in batch.data["low"].to_pylist()] == pytest.approx([2, float(word)], nan_ok=True)
    assert batch.data["say"].to_pylist() == ['NaN " NaN', "-Infinity"]


@pytest.mark.parametrize("text", SERIES_WITH)
@pytest.mark.parametrize("around", ["// saved\n%s", "```json\n%s\n```\n", "%s\n# end\n"])
def test_a_remark_around_a_series_stops_the_file(text, around):
    with pytest.raises(BadFile, match="is a comment or a Markdown fence"):
        parsers(around % (text % 3), name="a.json")


def test_a_slight_array_further_down_is_no_rival_of_the_records():
    sites = ", ".join(f'{{"site": {number}}}' for number in range(20))
    (parser,) = parsers('{"name": "levels", "value": {"asked": {"note": [{"a": 1}]}, "sites": [' + sites + "]}}")
    assert parser.dialect["options"]["records"] == "value.sites"
