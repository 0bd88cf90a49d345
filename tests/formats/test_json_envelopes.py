"""Records inside envelopes, what lies beside them, and replies that bring no records."""

import json
import random
from dataclasses import replace

import pytest

from forebay.errors import BadFile
from forebay.formats import Document, open_document, text
from forebay.formats.json import keys, pages
from forebay.model import Content
from forebay.model.options import FormatOptions, Limits
from forebay.schema import conform
from tests.formats.typed_files import Read, parsers
from tests.schema.loading import Loaded, terms

ONE, TWO = {"id": 1}, {"id": 2}
BOTH = [ONE, TWO]


@pytest.fixture(params=[1, 1 << 20])
def chunks(request, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", request.param)


def lines(*values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def rows(value, name="x.json", **options):
    read = Read(value if isinstance(value, str | bytes) else json.dumps(value), name, options=options)
    assert not read.rejects
    return read.rows


class Table:
    """Takes one file after another, and keeps their contract as the engine does."""

    def __init__(self, *files, strict=False):
        self.contract, self.strict = None, strict
        for file in files:
            self.load(file)

    def load(self, value, **options):
        data = (value if isinstance(value, str) else json.dumps(value)).encode()
        before, loaded = self.contract, Loaded()
        usual = before.dialect if before else {}
        columns = frozenset(column.name for column in before.columns) if before else frozenset()
        (parser,) = open_document(
            Document("x", Content.of(data), FormatOptions(options=options), Limits(), usual, columns, self.strict)
        )
        done = conform(parser.batches, before, terms(mode="strict" if self.strict else "evolve"), loaded)
        self.notes = " ".join(parser.notes)
        if not done.rows:
            return []
        self.contract = replace(done.contract, dialect=usual | parser.settled if before else parser.dialect)
        found = loaded.table(self.contract).drop_columns("_line").to_pylist()
        return [{key: value for key, value in row.items() if value is not None} for row in found]


def released_table(record, records, strict=False):
    """Its contract has the array's key, and knows nothing of members."""
    table = Table(strict=strict)
    table.load(record, records="")
    table.contract = replace(table.contract, dialect={"type": "json", "options": {"records": records}})
    return table


@pytest.mark.parametrize(
    ("value", "beside"),
    [
        ({"a": 1, "result": {"b": "x", "data": BOTH, "c": True}, "d": [1]}, {"a": 1, "d": [1], "b": "x", "c": True}),
        ({"data": {"shop": {"orders": {"nodes": BOTH, "pageInfo": {"more": False}}}}}, {"pageInfo": {"more": False}}),
        ({"took": 3, "hits": {"total": 2, "hits": BOTH}}, {"took": 3, "total": 2}),
        ({"QueryResponse": {"Invoice": BOTH}, "time": "x"}, {"time": "x"}),
        ({"included": [{"k": 1}], "data": BOTH}, {"included": [{"k": 1}]}),
        ({"orders": BOTH, "links": [{"rel": "self"}], "refunds": []}, {"links": [{"rel": "self"}], "refunds": []}),
        ({"data": BOTH, "errors": [{"message": "part"}]}, {"errors": [{"message": "part"}]}),
        ({"id": "b7", "data": BOTH}, {"envelope_id": "b7"}),
        ({"jsonrpc": "2.0", "id": 9, "result": BOTH}, {"jsonrpc": "2.0", "envelope_id": 9}),
        ({"n": 1, "result": {"N": 2, "ID": 3, "data": BOTH}}, {"n": 1, "result_N": 2, "result_ID": 3}),
        ({"columns": [{"name": "id"}], "rows": BOTH}, {"columns": [{"name": "id"}]}),
        ([{"page": 1}, BOTH], {"page": 1}),
    ],
)
@pytest.mark.parametrize("indent", [None, 1])
def test_members_beside_the_records_are_columns(value, beside, indent, chunks):
    assert rows(json.dumps(value, indent=indent)) == [ONE | beside, TWO | beside]


def test_geojson_keeps_both_types():
    feature = {"type": "Feature", "properties": {"n": 1}, "geometry": {"type": "Point", "coordinates": [1, 2]}}
    collection = {"type": "FeatureCollection", "id": "roads", "name": "x", "features": [feature], "bbox": [1, 2]}
    assert rows(collection) == [
        feature | {"envelope_type": "FeatureCollection", "id": "roads", "name": "x", "bbox": [1, 2]}
    ]
    assert rows(feature) == [feature]


@pytest.mark.parametrize(
    "record",
    [
        {"id": 1, "items": BOTH},
        {"id": 1, "name": "lamp", "features": BOTH},
        {"name": "Ann", "phones": BOTH, "addresses": BOTH},
        {"name": "Ann", "born": "long ago, and far away", "profile": {"phones": [ONE]}},
        {"name": "Ann", "age": 30, "city": "Oslo", "tags": []},
        {"id": 1, "fields": ["a"], "coordinates": [[1, 2]]},
        {"id": 4, "status": "failed", "error": "declined", "amount": 3},
        {"level": "error", "message": "disk full"},
        {"ok": True, "error": None},
        {"standard_error": 2},
    ],
)
def test_a_record_stays_whole(record):
    assert rows(record) == [record]


def test_a_tie_between_arrays_names_the_setting():
    both = {"users": [ONE], "groups": [TWO]}
    with pytest.raises(BadFile, match=r'"users", "groups".*format\.options\.records'):
        rows(both)
    assert rows(both, records="groups") == [TWO | {"users": [ONE]}]
    assert rows(both, records="groups", envelope="drop") == [TWO]
    assert rows(both, records="") == [both]


def test_a_path_may_have_keys_with_dots():
    assert rows({"a.b": {"c": [ONE]}, "x": [TWO]}, records="a.b.c", envelope="drop") == [ONE]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_lines_and_long_members_in_any_encoding(encoding, chunks):
    written = json.dumps({"é": ["é" * 600], "result": {"data": BOTH}}, indent=1, ensure_ascii=False)
    read = Read(written.replace("\n", "\r\n").encode(encoding))
    assert (read.lines, read.column("é")) == ([7, 10], [["é" * 600]] * 2)


def test_a_long_member_is_kept_once(chunks):
    included = [{"k": number} for number in range(1000)]
    read = Read(json.dumps({"data": [ONE, TWO, ONE], "included": included, "page": 1}))
    assert (read.column("included"), read.column("page")) == ([included, None, None], [1, 1, 1])
    assert "only the first row" in read.notes


def test_repeated_members_do_not_swell_a_batch(monkeypatch):
    monkeypatch.setattr(pages, "_REPEATED_BYTES", 10_000)
    read = Read(json.dumps({"memo": "x" * 1000, "data": [{"id": number} for number in range(100)]}))
    assert read.column("id") == list(range(100)) and max(len(batch.data) for batch in read.batches) < 10


def test_an_envelope_may_be_longer_than_a_record():
    many = [{"id": number} for number in range(20_000)]
    read = Read(json.dumps({"id": 1, "result": {"items": many, "n": 5}}), limits={"record_bytes": 1000})
    assert read.column("id") == list(range(20_000)) and set(read.column("n")) == {5}
    with pytest.raises(BadFile, match="envelope: drop"):
        Read(json.dumps({"data": BOTH, "included": many}), limits={"record_bytes": 1000})


def test_members_are_kept_as_written():
    table = Table(lines({"page": "a", "data": [ONE]}, {"page": "b", "data": [ONE]}))
    written = '{"page":1.1,"data":[{"id":1}]}\n{"page":1.25,"data":[{"id":1}]}\n'
    assert [row["page"] for row in table.load(written)] == ["1.1", "1.25"]


@pytest.mark.parametrize(
    "written",
    [
        '{"a":1,"a":2,"data":[{"id":1}]}',
        '{"data":[{"id":1}],"data":[{"id":2}]}',
        '{"a":[1,,2],"data":[{"id":1}]}',
        '{"a":[{"k":1,"k":2}],"data":[{"id":1}]}',
        '{"a":"\\ud800","data":[{"id":1}]}',
        '{"data":[{"id":1}] 7}',
        '{"data":[{"id":1}],"next":',
    ],
)
def test_a_damaged_envelope_is_never_passed_over(written):
    with pytest.raises(BadFile):
        Table(written)
    with pytest.raises(BadFile):
        Table({"data": BOTH}, written)


def test_a_column_never_changes_its_meaning():
    table = Table({"status": "ok", "data": [ONE | {"note": "own"}]})
    later = {"status": "ok", "note": "beside", "data": [TWO | {"status": "paid"}]}
    assert table.load(later) == [TWO | {"status": "ok", "data_status": "paid", "envelope_note": "beside"}]
    assert table.load({"data": [TWO | {"status": "paid"}], "page": 2}) == [TWO | {"data_status": "paid", "page": 2}]
    assert table.load({"data": [TWO | {"page": 7}], "page": 3}) == [TWO | {"data_page": 7, "page": 3}]


def test_a_late_key_does_not_overwrite_a_member():
    found = rows({"unit": "kg", "data": [*[ONE] * 5000, TWO | {"unit": "g"}]})
    assert found[-1] == TWO | {"unit": "kg", "data_unit": "g"}


@pytest.mark.parametrize(
    "empty",
    [{"count": 0, "result": {"data": []}}, {"orders": [], "next": None}, {"items": [], "links": [{"rel": "x"}]}],
)
def test_an_empty_list_gives_no_row_and_reports_its_members(empty):
    table = Table()
    assert table.load(empty) == [] and "these values are not loaded" in table.notes


def test_an_empty_list_of_another_name_needs_the_table_or_the_setting():
    empty = {"orders": [], "currency": "EUR"}
    with pytest.raises(BadFile, match="one record, or a reply with no records"):
        rows(empty)
    assert rows(empty, records="orders") == Table({"orders": BOTH}).load(empty) == []


def test_records_beside_an_empty_list_are_not_dropped():
    with pytest.raises(BadFile, match='"deleted" would be lost'):
        rows({"data": [], "deleted": BOTH})


ERRORS = [
    {"error": "rate limited", "retry_after": 30},
    {"error": {"code": 403, "errors": [{"reason": "quota"}]}},
    {"errors": [{"id": 500, "message": "boom"}]},
    {"result": {"data": None, "errors": [{"id": 500, "message": "boom"}]}},
    {"result": {"data": []}, "errors": [{"message": "boom"}]},
    {"message": "Bad credentials", "documentation_url": "x", "status": "401"},
    {"message": "Unauthorized"},
    {"Information": "rate limit"},
    {"Fehler": "Zugriff verweigert"},
    {"ok": False, "error": "invalid_auth", "needed": "scope", "provided": "none"},
    {"success": False, "details": [{"field": "from"}]},
    {"status": "error", "result": {"data": [{"field": "from"}]}},
    {"type": "about:blank", "title": "Not Found", "status": 404},
    {"jsonrpc": "2.0", "id": 1, "error": {"code": -32601}},
    {"__type": "ThrottlingException", "Message": "Rate exceeded"},
    [{"message": "Session expired", "errorCode": "INVALID_SESSION_ID"}],
]


@pytest.mark.parametrize("reply", ERRORS)
@pytest.mark.parametrize("first", [None, {"result": {"data": BOTH}}, ONE, BOTH])
def test_an_error_reply_is_never_a_record(reply, first):
    with pytest.raises(BadFile, match="error reply"):
        Table(*filter(None, [first]), reply)


def test_an_error_reply_is_known_among_small_files_with_its_keys():
    good = b'{"ok":true,"data":{"n":1},"error":null}'
    (parser,) = parsers(good)
    assert parser.read_alike([good, good])[1] == [1, 1]
    assert parser.read_alike([good, b'{"ok":false,"data":null,"error":"boom"}']) is None


def test_the_table_shows_that_a_failure_is_a_record():
    failed = {"job": "x", "status": "failed", "error": "boom"}
    assert Table({"job": "w", "status": "done"}).load(failed) == [failed]
    assert rows(failed, records="") == [failed]
    request = {"status": 500, "path": "/a"}
    assert Table({"status": 200, "path": "/"}).load(request) == [request]
    assert rows({"status": "failed", "results": BOTH}, envelope="drop") == BOTH


@pytest.mark.parametrize("other", [{"result": {"rows": BOTH}}, {"result": {"data": None}}, ONE, BOTH, lines(ONE, TWO)])
def test_a_file_that_lacks_the_contracts_path_is_refused(other):
    with pytest.raises(BadFile, match=r'no array of records at "result\.data"'):
        Table({"result": {"data": BOTH}}, other)


@pytest.mark.parametrize(
    "value",
    [
        {"columns": ["id", "name"], "rows": [[1, "a"], [2, "007"]]},
        {"data": [[1, "a"], [2, "007"]], "fields": ["id", "name"]},
        {"headers": ["id", "name"], "values": [[1, "a"], [2, "007"]]},
        {"meta": [{"name": "id", "type": "Int8"}, {"name": "name"}], "data": [[1, "a"], [2, "007"]]},
        {"result": {"columnHeaders": [{"name": "id"}, {"name": "name"}], "rows": [[1, "a"], [2, "007"]]}},
        lines({"columns": ["id", "name"], "rows": [[1, "a"]]}, {"columns": ["name", "id"], "rows": [["007", 2]]}),
    ],
)
def test_columns_and_rows_are_a_table(value, chunks):
    assert rows(value) == [{"id": 1, "name": "a"}, {"id": 2, "name": "007"}]


def test_a_data_frame_keeps_its_index(chunks):
    frame = {"columns": ["n"], "index": ["a", "b"], "data": [[1], [2]]}
    assert rows(frame) == [{"n": 1, "index": "a"}, {"n": 2, "index": "b"}]
    for index in (["a"], ["a", "b", "c"]):
        with pytest.raises(BadFile, match="differ in length"):
            rows(frame | {"index": index})


def test_a_row_of_another_width_is_a_bad_row():
    read = Read('{"columns":["a","a"],"rows":[\n[1,2],\n[3],\n7,\n[4,5]]}')
    assert (read.parser.names, read.lines, [bad.line for bad in read.rejects]) == (["a", "a"], [2, 5], [3, 4])
    assert [column.to_pylist() for column in read.batches[0].data.columns] == [[1, 4], [2, 5]]


PAGES = [{"page": 1, "data": BOTH}, {"page": 2, "data": []}, {"data": [{"id": 3}], "page": 3}]


@pytest.mark.parametrize(
    ("written", "name", "expected"),
    [
        (lines(*PAGES), "x.jsonl", [1, 1, 3]),
        ("".join(json.dumps(page, indent=1) for page in PAGES), "x.json", [4, 7, 16]),
        (json.dumps(PAGES), "x.json", [1, 1, 1]),
    ],
)
def test_a_file_may_hold_many_envelopes(written, name, expected, chunks):
    read = Read(written, name)
    assert (read.column("id"), read.column("page"), read.lines) == ([1, 2, 3], [1, 1, 3], expected)


def test_a_failed_page_among_others_is_a_bad_row(chunks):
    failed = lines({"error": "boom"}, PAGES[0], {"data": [], "errors": ["x"]}) + '{"page":\n7\n'
    read = Read(failed + lines({"page": 4, "data": [{"id": 4}, 7]}), "x.jsonl")
    assert (read.column("id"), read.column("page"), read.lines) == ([1, 2, 4], [1, 1, 4], [2, 2, 6])
    assert [bad.line for bad in read.rejects] == [1, 3, 4, 5, 6]


def test_lines_with_arrays_of_their_own_are_records():
    for record in ({"order": 1, "items": BOTH}, {"device": "a", "data": BOTH}, {"id": 1, "count": 2, "data": BOTH}):
        assert rows(lines(record, record), "x.jsonl") == [record, record]
    assert rows(lines({"order": 7, "items": [ONE]}), "x.jsonl", records="items") == [ONE | {"order": 7}]


def test_any_pages_give_each_record_its_own_members(monkeypatch):
    for seed in range(40):
        chance = random.Random(seed)
        monkeypatch.setattr(text, "CHUNK_BYTES", chance.choice([7, 90, 1 << 20]))
        values, expected = [], []
        for page in range(chance.randrange(1, 6)):
            own = [
                {"id": chance.randrange(99), "s": chance.choice(["]", '\\"[', "é"])} for _ in range(chance.randrange(3))
            ]
            members = [("data", own), ("tags", ["[", str(page)]), ("n", page)]
            values.append({"page": page, "result": dict(chance.sample(members, 3))})
            expected += [record | {"page": page} | dict(members[1:]) for record in own]
        written = chance.choice(["\n", " ", "\r\n"]).join(json.dumps(each, indent=seed % 2 or None) for each in values)
        assert rows(written, records="result.data") == expected, seed


def test_a_released_table_takes_what_it_took():
    table = released_table(ONE | {"count": 5}, "data")
    assert table.load({"count": 1, "data": [TWO], "next": "x"}) == [TWO | {"envelope_count": 1, "next": "x"}]
    assert table.load(BOTH) == table.load(lines(ONE, TWO)) == BOTH
    whole = {"result": {"data": BOTH}}
    assert released_table(whole, "").load(whole) == [whole]


def test_a_strict_released_table_keeps_its_shape():
    table = released_table(ONE, "data", strict=True)
    assert table.load({"count": 2, "data": BOTH}) == BOTH and '"count": 2' in table.notes


def test_rare_keys_past_the_tables_room_share_a_json_column(monkeypatch, chunks):
    monkeypatch.setattr(keys, "ROOM", 3)
    table = Table()
    found = table.load("".join(f'{{"id":{n},"k{n}":1.50,"z{n}":null}}\n' for n in range(20)))
    assert [column.name for column in table.contract.columns] == ["id", "k0", "z0", "other_keys"]
    assert found[19] == {"id": 19, "other_keys": '{"k19":1.50,"z19":null}'} and "other_keys" in table.notes
    assert table.load(lines(*[ONE] * 20, {"k5": 1, "k0": 2}))[-1] == {"k0": 2, "other_keys": '{"k5":1}'}


SDMX = {"dataSets": [{"observations": {"0:0": [1.5], "0:1": [2.5]}}], "structure": {"name": "Rain"}}
CUBES = [
    ("SDMX-JSON", SDMX),
    ("SDMX-JSON", {"meta": {"id": "a"}, "data": SDMX}),
    ("JSON-stat", {"id": ["year"], "size": [2], "dimension": {"year": {"label": "Year"}}, "value": [1, 2]}),
    ("JSON-stat", {"dataset": {"dimension": {"id": ["year"], "size": [2]}, "value": {"0": 1, "1": 2}}}),
]


@pytest.mark.parametrize("standard, cube", CUBES)
def test_a_cube_of_statistics_is_not_one_row_unasked(standard, cube):
    with pytest.raises(BadFile, match=f"{standard}.*CSV"):
        rows(cube)
    assert len(rows(cube, records="")) == 1
