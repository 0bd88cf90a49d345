import re
import socket
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal

import pyarrow as pa
import pytest
from google.api_core.exceptions import BadRequest
from google.cloud import bigquery

from forebay.errors import BadFile, Misconfigured, Transient
from forebay.model import Column, Head
from forebay.targets.bigquery import column_types
from forebay.targets.bigquery.dialect import own_table
from forebay.targets.bigquery.service import Service
from forebay.targets.bigquery.target import BigQueryTarget
from forebay.targets.target import ByKey
from forebay.testing.commits import contract_of, load, prepare, stored
from forebay.testing.samples import DAY, VALUES
from tests.site import Site, csv
from tests.targets.bigquery.failing import commit_as_far_as
from tests.targets.emulated import EmulatedSuite


class TestBigQuery(EmulatedSuite):
    steps = ((Service, "stage"), (Service, "script"))
    # The emulator has no room for more than 29 digits before the point. `test_types` has the type for those.
    values = {kind: cells for kind, cells in VALUES.items() if kind != "decimal(38,0)"} | {
        "decimal(29,0)": [10**29 - 1]
    }
    odd_table = "sélect 名-x"
    odd_columns = ("select", "名前", "it's", "100%s", "a b", "1st")

    @pytest.fixture
    def ruled(self, client, dataset, table):
        """The emulator reports only a default that it was given through the API."""
        status = bigquery.SchemaField("status", "STRING", default_value_expression="'new'")
        fields = [bigquery.SchemaField("id", "INT64", "REQUIRED"), status]
        client.create_table(bigquery.Table(f"test-project.{dataset}.{table}", fields))
        return table

    def test_every_widening(self, target, table, monkeypatch):
        """The emulator forgets the digits of the one column that is added as BIGNUMERIC(38,12). Google keeps them."""
        real, digits = column_types.stored, {"precision": "38", "scale": "12"}
        monkeypatch.setattr(column_types, "stored", lambda f: real(digits | f if f["type"] == "BIGNUMERIC" else f))
        super().test_every_widening(target, table)

    @pytest.fixture
    def outage(self, target):
        @contextmanager
        def refused():
            working = target.config
            with socket.socket() as deaf:
                deaf.bind(("127.0.0.1", 0))
                target.close()
                target.config = working | {
                    "endpoint": f"http://127.0.0.1:{deaf.getsockname()[1]}",
                    "retry_timeout": 0.1,
                }
                yield
            target.close()
            target.config = working

        return refused()


def test_a_script_that_fails_after_its_claim(connect, by_hand):
    with connect() as target:
        commit_as_far_as(target, prepare(target, "cut", {"id": [9]}), "COMMIT")
        assert target.read("cut") == (Head(), None)

        made = prepare(target, "cut", {"id": [1]})
        commit_as_far_as(target, made, "CREATE TABLE")
        assert target.heads()["cut"] == made.head

        ahead = prepare(target, "cut", {"id": [9]}, contract_of({"id": "decimal(21,2)"}), drops=[1])
        commit_as_far_as(target, ahead, "ALTER TABLE")
        assert target.read("cut") == (made.head, ahead.contract)

        wider = contract_of({"id": "decimal(38,12)"})
        commit_as_far_as(target, prepare(target, "cut", {"id": [9]}, wider, rewrite=True), "CREATE TEMP")
        replaced = prepare(target, "cut", {"id": [1, 2]}, wider, rewrite=True)
        commit_as_far_as(target, replaced, "CREATE OR REPLACE")
        last = load(target, "cut", {"id": [Decimal("0.5")]})
        assert stored(target, "cut")["id"] == [1, 2, Decimal("0.5")]
    tokens = by_hand.run("SELECT token FROM _forebay_receipts WHERE table_name = 'cut' ORDER BY number")
    assert tokens == [(commit.head.token,) for commit in (made, replaced, last)]


def test_a_live_claim_is_waited_for_and_stops_a_writer_that_read_before_it(connect, monkeypatch):
    with connect(retry_timeout=0.1) as target:
        load(target, "claimed", {})
        appender = prepare(target, "claimed", {})
        commit_as_far_as(target, prepare(target, "claimed", {}, contract_of({"id": "text"})), "COMMIT")
        monkeypatch.setattr(Service, "is_running", lambda service, job: True)
        for use in (lambda: target.read("claimed"), lambda: target.commit(appender)):
            with pytest.raises(Transient, match="still changing"):
                use()


def test_layout_many_receipts_and_staging(connect, client, dataset):
    with connect() as target:
        commit = prepare(
            target, "dated", {"id": [1], "_date": [DAY]}, replace(contract_of({"id": "bigint"}), date="date")
        )
        receipts = [replace(commit.receipts[0], number=number) for number in range(1, 101)]
        target.commit(replace(commit, head=replace(commit.head, seq=100), receipts=receipts))
        assert list(target.receipts("dated", 0)) == receipts
    table = client.get_table(f"{dataset}.dated")
    assert (table.time_partitioning.field, table.clustering_fields) == ("_date", ["_load"])
    staging = [each for each in client.list_tables(dataset) if each.table_id.startswith("_forebay_stage_")]
    assert all(each.expires for each in staging)


def test_no_row_falls_to_a_datasets_default_partition_expiry(connect, client, dataset, monkeypatch):
    daily = replace(contract_of({"id": "bigint"}), date="date")
    with connect() as target:
        load(target, "before", {"id": [1], "_date": [DAY]}, daily)
        monkeypatch.setattr(bigquery.Dataset, "default_partition_expiration_ms", 86_400_000)
        load(target, "after", {"id": [1], "_date": [DAY]}, daily)
        with pytest.raises(Misconfigured, match="would lose its old partitions"):
            load(target, "before", {"id": [2]}, replace(daily, date="timestamp"))
    assert client.get_table(f"{dataset}.after").time_partitioning is None


def test_a_replaced_table_keeps_what_its_owner_set(connect, client, dataset, by_hand):
    by_hand.run(
        "CREATE TABLE owned (id INT64 NOT NULL OPTIONS (description = 'key'), code STRING(3), day DATE) "
        "PARTITION BY day CLUSTER BY code OPTIONS (description = 'ours', labels = [('team', 'sales')])"
    )
    with connect() as target:
        contract = target.read("owned")[1]
        key, *others = contract.columns
        assert contract.columns[:2] == (Column("id", "bigint", required=True), Column("code", "text", max_length=3))
        wider = replace(contract, columns=(replace(key, type="text"), *others))
        with pytest.raises(BadFile, match=r"NOT NULL.*other programs"):
            load(target, "owned", {"id": ["01"]}, wider)
        load(target, "owned", {"id": ["01"]}, wider, rewrite=True)
    table = client.get_table(f"{dataset}.owned")
    assert (table.description, table.labels["team"]) == ("ours", "sales")
    assert (table.time_partitioning.field, table.clustering_fields) == ("day", ["code"])
    assert (table.schema[0].field_type, table.schema[0].mode, table.schema[0].description) == (
        "STRING",
        "REQUIRED",
        "key",
    )


def test_rows_are_removed_by_key_from_a_table_that_is_replaced(connect):
    """The table is partitioned by `_date`, so widening that takes a new table."""
    contract = replace(contract_of({"id": "bigint"}), date="date")
    with connect() as target:
        load(target, "keyed", {"id": [1, 2]}, contract)
        by_key = ByKey(["id"], pa.table({"id": [1]}).to_reader)
        load(target, "keyed", {"id": [3]}, replace(contract_of({"id": "bigint"}), date="timestamp"), by_key=by_key)
        assert stored(target, "keyed")["id"] == [2, 3]


def test_a_column_may_have_its_tables_name(connect, monkeypatch):
    """At Google the name would stand for the whole row. The emulator does not do that, so the SQL is checked too."""
    sent, rows, script = [], Service.rows, Service.script
    monkeypatch.setattr(Service, "rows", lambda service, sql: sent.append(sql) or rows(service, sql))
    monkeypatch.setattr(Service, "script", lambda service, job, sql: sent.extend(sql) or script(service, job, sql))
    with connect() as target:
        load(target, "code", {"code": [1]}, contract_of({"code": "bigint"}))
        load(target, "code", {"code": ["02"]}, contract_of({"code": "text"}))
        assert stored(target, "code")["code"] == ["1", "02"]
    reading = [each for each in sent if re.search(r"FROM \S+\.`code`|CAST\(`code`", each)]
    assert len(reading) == 2
    assert all(".`code` AS _forebay_row" in each for each in reading)


def test_forebays_own_tables_outlast_a_datasets_default_expiry(connect, client, dataset):
    brief = bigquery.Dataset(f"test-project.{dataset}_brief")
    brief.default_table_expiration_ms = 3_600_000
    client.create_dataset(brief)
    with connect(url=f"bigquery://test-project/{brief.dataset_id}") as target:
        load(target, "theirs", {})
    expires = {table.table_id: bool(table.expires) for table in client.list_tables(brief)}
    client.delete_dataset(brief, delete_contents=True)
    assert expires == {"theirs": True, "_forebay_heads": False, "_forebay_receipts": False, own_table("theirs"): False}


def test_a_batch_that_is_too_much_for_one_commit_is_halved(connect, settings, tmp_path, monkeypatch):
    real, refused = Service.script, []

    def one_file_at_a_time(service, job, statements):
        if any("UNION ALL" in each for each in statements):
            refused.append(job)
            raise BadRequest("Too many partitions produced by query, allowed 1, query produces at least 2 partitions")
        real(service, job, statements)

    monkeypatch.setattr(Service, "script", one_file_at_a_time)
    site = Site(tmp_path).configure(into=settings, table="halved")
    for number in (1, 2):
        site.drop(f"{number}.csv", csv(number))
    site.run()
    assert refused
    assert site.query("SELECT id FROM halved ORDER BY _load") == [(1,), (2,)]


def test_a_view_is_not_adopted(connect, by_hand):
    by_hand.run("CREATE VIEW seen AS SELECT 1 AS id")
    with connect() as target, pytest.raises(Misconfigured, match="VIEW"):
        target.read("seen")


@pytest.mark.parametrize("config", [{"url": "bigquery://project"}, {"url": "bigquery://p/d", "anonymous": True}])
def test_wrong_settings(config):
    assert len(BigQueryTarget.clean(config, {})) == 1


def test_a_missing_key_file(settings, tmp_path):
    config = settings | {"anonymous": False, "credentials_file": "key.json"}
    with pytest.raises(Misconfigured, match="credentials_file"):
        BigQueryTarget(config, {"folder": str(tmp_path)}).heads()
