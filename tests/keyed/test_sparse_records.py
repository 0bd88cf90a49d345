"""In a merge, a member that a record lacks is left as it was, whatever the other records of its file have."""

import json
import random

import pytest

import forebay
from forebay import registry
from tests.keyed.tables import by_hand, current, history

FULL = [{"id": key, "a": "old", "b": "old"} for key in (1, 2, 3)]
CHANGES = [{"id": 1, "a": "new"}, {"id": 2, "b": "new"}, {"id": 3, "a": None}]
MERGED = [(1, "new", "old"), (2, "old", "new"), (3, None, "old")]


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_xml(records):
    elements = ("".join(f"<{key}>{value or ''}</{key}>" for key, value in record.items()) for record in records)
    return f"<rows>{''.join(f'<row>{each}</row>' for each in elements)}</rows>"


def send(site, name, records, written=as_lines):
    site.drop(name, written(records))
    assert site.run().ok


@pytest.mark.parametrize("written", [as_lines, json.dumps, lambda records: json.dumps({"data": records}), as_xml])
def test_an_absent_member_stays_and_a_null_clears(merging, written):
    send(merging, "first", FULL, written)
    send(merging, "second", CHANGES, written)
    assert current(merging, "id, a, b") == MERGED
    assert history(merging, "id, a, b")[1::2] == [(*row, True) for row in MERGED]


def test_an_attribute_that_an_element_lacks_stays(merging):
    send(merging, "a.xml", '<r><o id="1"><p cur="EUR">1</p></o><o id="2"><p cur="EUR">1</p></o></r>', str)
    send(merging, "b.xml", '<r><o id="1"><p>2</p></o><o id="2"><p cur="">3</p></o></r>', str)
    assert current(merging, "id, p, p_cur") == [(1, 2, "EUR"), (2, 3, None)]


@pytest.mark.parametrize("seed", range(2))
def test_the_table_does_not_depend_on_how_records_fall_into_files_and_batches(site, monkeypatch, seed):
    monkeypatch.setattr("forebay.formats.text.CHUNK_BYTES", 200)
    monkeypatch.setattr("forebay.formats.json.layout.SNIFF_BYTES", 150)
    site.configure(write={"key": "id", "delete_when": {"op": "D"}, "keep_versions": "0s"})
    rng, table = random.Random(seed), {}
    for number in range(9):
        records = []
        for _ in range(rng.choice([1, 2, 30])):
            members = {name: rng.choice([None, 1, 2, 3]) for name in rng.sample("abc", rng.randint(0, 3))}
            records.append({"id": (key := rng.randrange(9)), "op": rng.choice("UUUUUUD"), **members})
            table[key] = {} if records[-1]["op"] == "D" else table.get(key, {}) | records[-1]
        site.drop(f"changes_{number}.jsonl", as_lines(records))
        assert number % 3 < 2 or site.run().ok
    expected = [(key, *map(row.get, "abc")) for key, row in sorted(table.items()) if row]
    assert current(site, "id, a, b, c") == expected
    assert site.configure(write={"key": "id", "delete_when": {"op": "D"}, "history": True}).run().ok  # Derived anew
    assert current(site, "id, a, b, c") == expected


def test_it_outlasts_renames_erasures_and_undo(merging):
    send(merging, "first.jsonl", [*FULL, {"id": 4, "a": "erase me"}])
    send(merging, "second.jsonl", CHANGES)
    assert merging.configure(schema={"rename": {"a": "x,y"}}).run().ok
    assert forebay.erase("t", "x_y", "erase me", config=merging.folder).ok
    assert current(merging, "id, x_y, b") == MERGED
    (merging.inbox / "second.jsonl").unlink()
    assert merging.undo("second.jsonl").ok and merging.retry("second.jsonl").ok
    assert current(merging, "id, x_y, b") == MERGED


def test_folding_keeps_a_null_that_follows_an_absence(site):
    site.configure(write={"key": "id", "keep_versions": "0s"})
    for number, record in enumerate([{"a": "old"}, {}, {"a": None}, {"b": 1}]):
        send(site, f"changes_{number}.jsonl", [{"id": 1, **record}, {"id": 2, "a": "other", "b": 2}])
    assert site.configure(write={"key": "id", "history": True}).run().ok  # Derived anew
    assert current(site, "id, a, b") == [(1, None, 1), (2, "other", 2)]


def test_an_empty_string_that_is_read_as_null_clears(merging):
    send(merging, "first.jsonl", [{"id": key, "day": "2031-03-04"} for key in (1, 2)])
    send(merging, "second.jsonl", [{"id": 1, "day": ""}, {"id": 2}])
    assert current(merging, "id, day IS NULL") == [(1, True), (2, False)]


def test_a_transform_may_filter_and_rename(merging, monkeypatch):
    def changed(batch):
        return batch.filter([key != 9 for key in batch["id"].to_pylist()]).rename_columns({"a": "x"})

    monkeypatch.setattr(registry.transforms, "_registered", {"changed": changed})
    send(merging.configure(transforms=["changed"]), "first.jsonl", FULL)
    send(merging, "second.jsonl", [{"id": 9, "a": None, "b": None}, *CHANGES])
    assert current(merging, "id, x, b") == MERGED


def test_a_required_member_may_be_absent_but_not_null(merging):
    send(merging.configure(schema={"columns": {"a": {"required": True}}, "max_bad_rows": 1}), "first.jsonl", FULL)
    merging.drop("second.jsonl", as_lines(CHANGES))
    merging.run()
    assert current(merging, "id, a, b") == [*MERGED[:2], (3, "old", "old")]


def test_a_new_row_takes_the_default_of_a_member_that_it_lacks(site):
    by_hand(site, "CREATE TABLE t (id BIGINT, a TEXT DEFAULT 'usual', b TEXT NOT NULL DEFAULT 'usual')")
    send(site.configure(write={"key": "id"}), "first.jsonl", CHANGES)
    assert current(site, "id, a, b") == [(1, "new", "usual"), (2, "usual", "new"), (3, None, "usual")]


def test_a_snapshot_has_whole_rows(snapshots):
    send(snapshots, "first.jsonl", FULL)
    send(snapshots, "second.jsonl", CHANGES)
    assert current(snapshots, "id, a, b") == [(1, "new", None), (2, None, "new"), (3, None, None)]
