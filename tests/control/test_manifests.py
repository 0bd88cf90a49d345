import pytest

from forebay.config.control import Manifest
from forebay.control.manifests import read_manifest
from forebay.errors import BadFile
from forebay.model import Content
from forebay.model.options import Limits


def read(text, encoding="utf-8", **settings):
    settings = Manifest(**{"pattern": "m*", "rows": "rows", "sums": {"amount": "total"}} | settings)
    return read_manifest(Content.of(text.encode(encoding)), "m.csv", settings, Limits())


def stated(lines):
    return [(name, statement.rows, [total for _, total in statement.sums]) for name, statement in lines]


@pytest.mark.parametrize(
    "text",
    [
        "file,rows,total\na.csv,1200,15.5\nb.csv,0,\n",
        "\ufeffFILE;Rows;TOTAL\r\na.csv;1.200;15.5\r\nb.csv;0;\r\n",
        "file\trows\ttotal\na.csv\t1,200\t15.5\nb.csv\t000\t",
        "total | rows | file\n15.5 | 0001200 | a.csv\n | 0 | b.csv\n",
        "Delivery of 4 March\n\nfile,rows,total\na.csv,1200,15.5\nb.csv,0,\nTOTAL,1200,15.5\n",
        '{"sent": "today", "files": [{"file": "a.csv", "rows": 1200, "total": 15.5}, {"file": "b.csv", "rows": 0}]}',
    ],
)
def test_manifests_as_people_write_them(text):
    assert stated(read(text)) == [("a.csv", 1200, ["15.5"]), ("b.csv", 0, [])]


def test_a_last_file_that_happens_to_add_up_is_no_total():
    lines = read("file,rows,total\na.csv,1,1\nb.csv,2,2\ntotal sales.csv,3,3\n", "utf-16")
    assert [name for name, _ in lines] == ["a.csv", "b.csv", "total sales.csv"]


def test_a_day_without_files():
    assert read("file,rows,total\n") == []


def test_a_manifest_without_a_header():
    assert stated(read("a.csv|2\n", file="column_1", rows="column_2", sums={})) == [("a.csv", 2, [])]
    assert [name for name, _ in read("a b.csv\nc d.csv\n", file="column_1", rows=None, sums={})] == [
        "a b.csv",
        "c d.csv",
    ]


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "is empty"),
        ("name,rows,total\na.csv,1,1\n", 'no column "file". It has: name, rows, total'),
        ("file,rows,total\na.csv,1,1\nb.csv,1", "line 3"),
        ("file,rows,total\na.csv,1,1\nb.c", "line 3"),
        ("file,rows,total\na.csv,1,1\n,2,2\nc.csv,1,1\n", "line 3: This row of the manifest names no file"),
    ],
)
def test_a_manifest_that_may_hide_a_file_is_refused(text, message):
    with pytest.raises(BadFile, match=message):
        read(text)


@pytest.mark.parametrize("count", ["many", "", "1.5", "-1"])
def test_a_count_that_is_none_is_a_fault_of_its_file_alone(count):
    bad, good = read(f"file,rows,total\na.csv,{count},1\nb.csv,1,1\n")
    assert bad.statement.fault == f'Line 2 of m.csv has "{count}" for rows, which is not a whole number.'
    assert not good.statement.fault
