import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

import duckdb
import pytest

from forebay.errors import BadFile, Misconfigured, Transient
from forebay.model import Column, Contract, Head
from forebay.targets.duckdb import sizing
from forebay.targets.duckdb.database_file import shared
from forebay.targets.duckdb.sizing import plan_for
from forebay.targets.duckdb.target import DuckDBSession, DuckDBTarget
from forebay.targets.target import Stretch
from forebay.testing.commits import contract_of, load, prepare, stored
from forebay.testing.target import TargetSuite
from tests.targets.by_hand import SqlByHandWithRules


@pytest.fixture
def path(tmp_path):
    return tmp_path / "main.duckdb"


@pytest.fixture
def connect(path):
    return lambda **settings: DuckDBTarget({"url": path.name, **settings}, {"folder": str(path.parent)})


@pytest.fixture
def by_hand(path, connect):
    def run(sql):
        with connect().aside(), duckdb.connect(path, config={"autoinstall_known_extensions": False}) as connection:
            return connection.execute(sql).fetchall()

    return SqlByHandWithRules(run)


class TestDuckDB(TargetSuite):
    steps = ((DuckDBSession, "execute"),)

    @pytest.fixture
    def outage(self, path, target):
        @contextmanager
        def unmounted():
            target.close()
            away = path.parent.rename(path.parent.with_suffix(".away"))
            path.parent.touch()
            yield
            path.parent.unlink()
            away.rename(path.parent)

        return unmounted()


@contextmanager
def held_by_another_process(path):
    code = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", code, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline(), "the file is locked"
        yield other


@pytest.mark.parametrize("url", ["a/b.duckdb", "duckdb:///a/b.duckdb", "duckdb:///{folder}/a/b.duckdb"])
def test_urls(tmp_path, url):
    (tmp_path / "a").mkdir()
    with DuckDBTarget({"url": url.format(folder=tmp_path)}, {"folder": str(tmp_path)}) as target:
        load(target, "t", {"id": [1]})
    assert [file.name for file in (tmp_path / "a").iterdir()] == ["b.duckdb"]


def test_a_missing_folder_is_never_made(tmp_path):
    (folder := tmp_path / "mounted").mkdir()
    with DuckDBTarget({"url": "mounted/w.duckdb"}, {"folder": str(tmp_path)}) as target:
        commit = prepare(target, "t", {"id": [1]})
        folder.rmdir()
        for use in (target.heads, lambda: target.read("t"), lambda: target.commit(commit)):
            with pytest.raises(Transient, match="not mounted"):
                use()
    assert list(tmp_path.iterdir()) == []


def test_reading_makes_no_file(connect, path):
    with connect() as target:
        assert (target.heads(), target.read("t")) == ({}, (Head(), None))
        assert target.query("SELECT 1 AS n").read_all().to_pylist() == [{"n": 1}]
    assert list(path.parent.iterdir()) == []


def test_heads_need_no_pyarrow(connect, path):
    with connect() as target:
        load(target, "t", {"id": [1]})
    code = (
        "import sys; from forebay.targets.duckdb.target import DuckDBTarget as T;"
        "print(*T({'url': sys.argv[1]}, {}).heads(), 'pyarrow' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).split() == ["t", "False"]


def test_a_busy_file_is_waited_for(connect, path, caplog):
    with held_by_another_process(path) as other:
        with pytest.raises(Transient, match="still busy"):
            connect(busy_timeout=0.2).heads()
        assert [record.levelname for record in caplog.records] == ["WARNING"]
        threading.Timer(0.2, other.stdin.close).start()
        with connect() as target:
            load(target, "t", {"id": [1]})


def test_aside_keeps_every_instance_off_and_spares_their_results(connect, path):
    with connect() as writer, connect() as reader, ThreadPoolExecutor(1) as pool:
        head = load(writer, "t", {"id": range(100_000)}).head
        rows = reader.scan("t")
        first = rows.read_next_batch()
        with writer.aside():
            waiting = pool.submit(reader.heads)
            with held_by_another_process(path):
                assert not waiting.done()
        assert waiting.result() == {"t": head}
        assert len(first) + len(rows.read_all()) == 100_000


def test_readers_and_writers_on_several_threads(connect):
    def work(table):
        for number in range(1, 6):
            with connect() as target:
                target.heads()
                load(target, table, {"id": [number]})
                assert target.query(f"SELECT count(*) FROM {table}").read_all()[0][0].as_py() == number

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, "abc"))
    with connect() as target:
        assert [head.seq for head in target.heads().values()] == [5, 5, 5]


def test_a_replaced_or_deleted_file_is_noticed(connect, path):
    with connect() as target:
        first = load(target, "t", {"id": [1]})
        target.close()
        backup = shutil.copy(path, path.with_suffix(".backup"))
        load(target, "t", {"id": [2]})
        backup.replace(path)
        assert target.heads() == {"t": first.head}
        load(target, "t", {"id": [3]})
        path.unlink()
        assert target.heads() == {}
        load(target, "t", {"id": [4]})
        assert stored(target, "t")["id"] == [4]


def test_a_file_that_is_no_database(connect, path):
    path.write_text("id,name\n" * 2000)
    with pytest.raises(Misconfigured, match="not a valid"):
        connect().heads()


@pytest.mark.parametrize(
    "sql", ["DROP TABLE t", "SELECT 1; SELECT 2", "EXPLAIN ANALYZE DELETE FROM t", "COPY t TO '{folder}/t.csv'", ""]
)
def test_a_query_only_reads(connect, path, sql):
    with connect() as target:
        load(target, "t", {"id": [1]})
        with pytest.raises(Misconfigured):
            target.query(sql.format(folder=path.parent)).read_all()
        assert target.query("DESCRIBE t").read_all()["column_name"][0].as_py() == "id"
        assert stored(target, "t")["id"] == [1]


def test_adopted_columns(connect, by_hand):
    by_hand.run(
        "CREATE TABLE T (id INTEGER PRIMARY KEY, n UTINYINT, at_s TIMESTAMP_S, u UUID, "
        "made TEXT NOT NULL DEFAULT 'today', twice INTEGER AS (id * 2))"
    )
    with connect() as target:
        assert target.read("t")[1].columns == (
            Column("id", "integer", required=True),
            Column("n", "smallint", native="UTINYINT"),
            Column("at_s", "timestamp", native="TIMESTAMP_S"),
            Column("u", "text", native="UUID"),
            Column("made", "text", required=True, has_default=True),
            Column("twice", "integer", has_default=True),
        )
        uuid = "00000000-0000-0000-0000-000000000001"
        load(target, "t", {"id": [1], "n": [255], "u": [uuid]}, lacking=[Stretch(1, frozenset({"made"}))])
        fraction = [datetime(2031, 3, 4, 0, 0, 0, 5)]
        for refused in ({"id": [1]}, {"id": [2], "n": [256]}, {"id": [2], "u": ["x"]}, {"id": [2], "at_s": fraction}):
            with pytest.raises(BadFile):
                load(target, "t", refused | {"made": ["now"]})
        assert (stored(target, "t")["u"], stored(target, "t")["twice"]) == ([uuid], [2])
        assert target.rows_of("t", [1]).read_all()["twice"].to_pylist() == [None]
    assert by_hand.run("SELECT id, n, made, twice FROM t") == [(1, 255, "today", 2)]


def test_a_rewrite_keeps_the_tables_own_constraints(connect, by_hand):
    by_hand.run("CREATE TABLE t (id TEXT NOT NULL); INSERT INTO t VALUES ('seven'); COMMENT ON TABLE t IS 'ours'")
    with connect() as target:
        load(target, "t", {"id": [7]}, contract_of({"id": "bigint"}), rewrite=True)
        assert target.read("t")[1].columns == (Column("id", "bigint", required=True),)
    assert by_hand.run("SELECT comment FROM duckdb_tables() WHERE table_name = 't'") == [("ours",)]


def test_a_whole_copy_keeps_its_receipts_and_a_partial_one_does_not(connect, by_hand):
    with connect() as target:
        load(target, "t", {"id": [1, 2]})
        last = load(target, "t", {"id": [3, 4]}, drops=[1])
        by_hand.run("CREATE OR REPLACE TABLE t AS FROM t ORDER BY id DESC")
        assert target.heads() == {"t": last.head}
        load(target, "t", {"id": [5]})
        by_hand.run("CREATE OR REPLACE TABLE t AS FROM t WHERE id < 5")
        assert target.read("t")[0] == Head(seq=2)


def test_values_put_into_an_empty_column_by_hand_are_not_lost(connect, by_hand):
    with connect() as target:
        load(target, "t", {"memo": [None]}, Contract((Column("memo", "text", empty=True),)))
        by_hand.run("UPDATE t SET memo = 'mine'")
        with pytest.raises(Misconfigured, match='"memo"'):
            load(target, "t", {"memo": [1]}, contract_of({"memo": "bigint"}))


def test_a_column_that_clashes_with_lineage(connect, by_hand):
    by_hand.run("CREATE TABLE t (_load TEXT)")
    with connect() as target, pytest.raises(Misconfigured, match='"_load"'):
        target.read("t")


def test_a_commit_that_outgrows_the_low_memory_limit_is_tried_again(connect, monkeypatch):
    monkeypatch.setattr("forebay.targets.duckdb.target.plan_for", lambda commit: plan_for(commit)._replace(megabytes=2))
    with connect() as target:
        commit, starts = prepare(target, "t", {"id": range(200_000)}), []
        target.commit(replace(commit, rows=lambda: starts.append(1) or commit.rows()))
        assert len(starts) == 2
        assert target.scan("t").read_all().num_rows == 200_000


def test_a_lack_of_memory_at_the_very_end_is_tried_again_too(connect, monkeypatch):
    real = DuckDBSession.execute

    def execute(session, sql):
        if sql == "COMMIT" and session.low_memory:
            raise duckdb.TransactionException("Failed to commit: failed to pin block of size 28.6 MiB")
        return real(session, sql)

    with connect() as target:
        commit = prepare(target, "t", {"id": [1]})
        monkeypatch.setattr(DuckDBSession, "execute", execute)
        target.commit(commit)
        assert stored(target, "t")["id"] == [1]


def of_size(commit, size, **changes):
    return replace(commit, receipts=[replace(commit.receipts[0], size=size, **changes)])


@pytest.mark.parametrize(
    ("rows", "size", "detail", "row_group", "ordered"),
    [
        (1, 60 << 20, {}, 61_440, True),
        (2_500_000, 300 << 20, {}, 61_440, False),
        (100_000, 100 << 20, {}, 30_720, False),
        (100, 1 << 30, {}, 2048, True),
        (100, 1 << 30, {"tail": "a"}, 61_440, True),
    ],
)
def test_long_rows_get_small_groups(connect, rows, size, detail, row_group, ordered):
    with connect() as target:
        commit = of_size(prepare(target, "t", {"id": [1]}), size, rows=rows, detail=detail)
    assert plan_for(commit)[:2] == (row_group, ordered)


def test_long_rows_from_a_small_file_get_small_groups(connect):
    with connect() as target:
        commit = of_size(prepare(target, "t", {"id": [1]}), 200_000, rows=15_000)
    assert plan_for(replace(commit, size=480 << 20)).row_group == 2048


def test_wide_rows_get_the_smallest_groups(connect):
    wide = contract_of({f"c{n}": "bigint" for n in range(201)})
    with connect() as target:
        assert plan_for(prepare(target, "t", {"c0": [1]}, wide)).row_group == 2048


def test_groups_of_different_sizes_share_a_table(connect):
    groups = "SELECT count(DISTINCT row_group_id) AS n FROM pragma_storage_info('t')"
    with connect() as target:
        load(target, "t", {"id": range(100_000)})
        target.commit(of_size(prepare(target, "t", {"id": range(100_000, 120_000)}), 1 << 30))
        assert target.query(groups).read_all()["n"][0].as_py() > 10
        unread = target.query("SELECT id FROM t")
        load(target, "t", {"id": range(120_000, 130_000)})
        assert unread.read_all().num_rows == 120_000
        assert sorted(target.scan("t").read_all()["id"].to_pylist()) == list(range(130_000))


@pytest.mark.parametrize("megabytes", [64, 1], ids=["enough", "too little"])
def test_closing_with_little_memory_leaves_every_row_in_the_file_itself(connect, path, megabytes):
    with connect() as target:
        load(target, "t", {"id": range(50_000)})
        assert path.with_suffix(".duckdb.wal").exists()
        shared(str(path)).closing_megabytes = megabytes
    assert [each.name for each in path.parent.iterdir()] == [path.name]
    with connect() as target:
        assert target.scan("t").read_all().num_rows == 50_000


def test_only_a_commit_of_very_many_files_limits_the_memory_for_closing(connect, path, monkeypatch):
    with connect() as target:
        load(target, "t", {"id": [1]})
        assert shared(str(path)).closing_megabytes == 0
        monkeypatch.setattr(sizing, "MANY_RECEIPTS", 1)
        commit = load(target, "t", {"id": [2]})
        assert 0 < shared(str(path)).closing_megabytes < plan_for(commit).megabytes
