"""For the changes that take in all of a keyed table: a conversion, new settings, and a rewrite of every row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pyarrow as pa

from forebay.errors import BadFile, Misconfigured
from forebay.keyed.catalog import Catalog
from forebay.keyed.layout import POSITION, from_versions
from forebay.keyed.partitions import partitions_in
from forebay.keyed.placing import Placer
from forebay.keyed.stored import StoredTable, StoredTables
from forebay.keyed.workbench import RowSource, Workbench, listed
from forebay.model import Contract, Keying, Receipt
from forebay.model.details import KeyedDetail
from forebay.model.types import SHEET, table_schema
from forebay.schema.nulls import with_nulls

# The rows of the user's table, as `rows_to_rewrite` set them aside among the versions
SET_ASIDE = "(SELECT * REPLACE (-load AS load) FROM stored WHERE load IS NULL OR load < 0)"


def numbered(rows: RowSource, schema: pa.Schema) -> RowSource:
    """A commit's rows in the `schema` of the versions."""

    def batches() -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in rows():
            yield batch.append_column(POSITION, pa.arange(start, start + len(batch))).select(schema.names)
            start += len(batch)

    return lambda: pa.RecordBatchReader.from_batches(schema, batches())


def in_order(bench: Workbench, rows: str) -> pa.RecordBatchReader:
    """Versions without their position. In a merge it counts, so it is kept as the order of the rows."""
    clause = "ORDER BY load, position" if bench.keying.mode == "merge" else ""
    return bench.output(rows, table_schema(with_nulls(bench.contract)), clause=clause)()


def rows_to_rewrite(bench: Workbench, stored: StoredTables, catalog: Catalog) -> pa.RecordBatchReader:
    """The versions, and with them the values that only the user's table has, so that a rewrite changes these too.

    Those are its owner's rows, with no `_load`. If it has columns that files do not fill, its other rows come too, with
    `_load` made negative. They stay in the versions until the next rewrite, in case a crash comes in between.
    """
    has_own_values = any(column.has_default or column.name not in catalog.sent for column in bench.contract.columns)
    is_ours = f"coalesce(load, 0) >= {catalog.first}"
    own = f"SELECT * REPLACE (if({is_ours}, -load, NULL) AS load) FROM {stored.table.everything(bench)}"
    bench.make("own", f"{own} WHERE {has_own_values} OR NOT {is_ours}")
    return in_order(bench, f"(FROM {stored.versions.everything(bench)} WHERE load >= 0 UNION ALL FROM own)")


def convert(bench: Workbench, table: StoredTable, catalog: Catalog, placer: Placer) -> list[Receipt]:
    """Make `appended`, the table's rows, and `stored`, its versions. Returns its receipts, now in `catalog`."""
    receipts = list(table.target.receipts(table.name, 0))
    bench.make("appended", f"FROM {table.everything(bench)}")
    order = listed("load, file", bench.own([SHEET] if SHEET in bench.names else []), "line, rowid")
    bench.make("positions", f"SELECT rowid AS id, row_number() OVER (ORDER BY {order}) AS place FROM appended")
    ours = "SELECT appended.* REPLACE (place AS position) FROM appended JOIN positions ON id = appended.rowid"
    bench.make("stored", f"{ours} WHERE load >= {receipts[0].number}")
    counts = bench.run(
        f"SELECT load, {listed(f'count({column})' for column in bench.columns)} FROM stored GROUP BY ALL"
    )
    empty = {load: [name for name, count in zip(bench.names, own, strict=True) if not count] for load, *own in counts}
    partitions = partitions_in(bench, "stored") if bench.per else None
    receipts[0].detail["keyed"] = KeyedDetail(columns=list(bench.names))
    for receipt in (receipt for receipt in receipts if receipt.kind == "loaded"):
        detail = receipt.detail.setdefault("keyed", KeyedDetail())
        detail["accepted"] = True
        # Its receipt says that it lacked columns, but may name only the first few.
        if any("Missing from this file" in note for note in receipt.detail.get("notes", ())):
            detail["lacks"] = {"": empty.get(receipt.number, [])}
        if partitions is not None:
            detail["partitions"] = partitions.get(receipt.number, [])
    try:
        placer.add(receipts, catalog)
    except BadFile as error:
        raise Misconfigured(
            f'Table "{table.name}" cannot be converted, because of one of its files. {error}'
        ) from error
    return receipts


def check_can_change(contract: Contract, keying: Keying, catalog: Catalog) -> None:
    """Folded snapshots have lost the rows that made no difference under the old settings."""
    old = contract.keying
    assert old
    is_other = (old.mode, set(old.key), set(old.per)) != (keying.mode, set(keying.key), set(keying.per))
    if is_other and "snapshot" in (old.mode, keying.mode) and any(load.is_folded for load in catalog.loads.values()):
        raise Misconfigured(
            f'Table "{keying.table}" has files that are older than `write.keep_versions`, which were folded under its '
            "earlier `mode`, `key` and `per`. Set those back, or load into a new table."
        )


def contract_for_repair(stored: StoredTables) -> Contract:
    table, versions, _ = stored
    assert versions.contract
    after = table.head.seq if table.head.incarnation else versions.head.seq
    is_rewrite = any("rewritten" in r.detail.get("keyed", ()) for r in versions.target.receipts(versions.name, after))
    return from_versions(versions.contract, table.contract, with_own_columns=not is_rewrite)


def renames_in(receipts: Sequence[Receipt]) -> dict[str, str]:
    """From each column's name before the receipts to its name after them."""
    renames: dict[str, str] = {}
    for each in (receipt.detail.get("keyed", KeyedDetail()).get("renames", {}) for receipt in receipts):
        further = {old: new for old, new in each.items() if old not in renames.values()}
        renames = further | {old: each.get(new, new) for old, new in renames.items()}
    return renames
