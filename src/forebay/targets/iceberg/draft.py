"""The next version of an Iceberg table: its new files, and the snapshot that publishes them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
from pyiceberg import exceptions
from pyiceberg.catalog import Catalog
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFile as IcebergFile
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table, Transaction
from pyiceberg.table.sorting import SortOrder
from pyiceberg.table.update import (
    AddSchemaUpdate,
    AddSortOrderUpdate,
    AssertCurrentSchemaId,
    RemoveSnapshotsUpdate,
    SetCurrentSchemaUpdate,
    SetDefaultSortOrderUpdate,
)
from pyiceberg.transforms import DayTransform

from forebay.errors import Conflict
from forebay.targets.iceberg import sidecar_files
from forebay.targets.iceberg.data_files import sync_local, write_files
from forebay.targets.iceberg.schema import evolve, resorted
from forebay.targets.iceberg.table import UNBORN, IcebergVersion, pointer_in
from forebay.targets.lake.table import HEAD_KEY, DataFile, LakeTable, Pointer, TableLayout, VersionDraft

# pyiceberg would put an append on top of whatever won the race, without looking at the head again.
_NO_RETRIES = {"commit.retry.num-retries": "0"}
_NEW_TABLE = {
    "format-version": "2",
    "commit.manifest-merge.enabled": "true",
    "write.metadata.delete-after-commit.enabled": "true",
    "write.metadata.previous-versions-max": "20",
}


def begin_table(catalog: Catalog, identifier: tuple[str, ...], name: str, layout: TableLayout) -> Transaction | None:
    """Stage a new table. If the catalog cannot, as Glue cannot, make an empty table at once and return None."""
    schema, spec = evolve(Schema(), pa.schema([]), 0, [], layout), PartitionSpec()
    if layout.by_date:
        spec = PartitionSpec(PartitionField(schema.find_field("_date").field_id, 1000, DayTransform(), "_date_day"))
    try:
        return catalog.create_table_transaction(identifier, schema, partition_spec=spec, properties=dict(_NEW_TABLE))
    except exceptions.TableAlreadyExistsError:
        raise Conflict(f'Another writer made table "{name}".') from None
    except exceptions.RESTError as error:
        if not (isinstance(error, exceptions.BadRequestError) or "stage" in str(error).lower()):
            raise
    # Glue chooses no location either, and gives the namespace's in its properties.
    folder = catalog.load_namespace_properties(identifier[:-1]).get("location")
    location = folder and f"{folder.rstrip('/')}/{identifier[-1]}"
    with suppress(exceptions.TableAlreadyExistsError):
        catalog.create_table(identifier, schema, location, properties=_NEW_TABLE | {UNBORN: "true"})
    return None


class IcebergDraft(VersionDraft):
    """`keep` is the setting `keep_snapshots`. `creation` is from `begin_table`, for a table that does not exist yet."""

    def __init__(self, table: IcebergVersion, layout: TableLayout, keep: int, creation: Transaction | None) -> None:
        self._layout, self._keep, self._creation = layout, keep, creation
        self._added: list[IcebergFile] = []
        self._sidecars: list[str] = []
        transaction = self._creation or self._begin_change(table)
        self._io, self._metadata = transaction._table.io, transaction.table_metadata
        self.schema = schema_to_pyarrow(self._metadata.schema())

    def _begin_change(self, base: IcebergVersion) -> Transaction:
        table, metadata = base.table, base.table.metadata
        table.metadata = metadata.model_copy(update={"properties": metadata.properties | _NO_RETRIES})
        transaction = table.transaction()
        schema = evolve(base.columns, base.schema, metadata.last_column_id, metadata.partition_specs, self._layout)
        updates: tuple[Any, ...] = ()
        if schema != table.schema():
            # A catalog reuses the id of a schema that it knows.
            known = next((other.schema_id for other in metadata.schemas if other == schema), None)
            fresh = schema.model_copy(update={"schema_id": max(other.schema_id for other in metadata.schemas) + 1})
            current = SetCurrentSchemaUpdate.model_validate({"schema-id": -1 if known is None else known})
            updates = (AddSchemaUpdate(schema=fresh), current) if known is None else (current,)
        updates += _resorted(table, schema, self._layout)
        unchanged = AssertCurrentSchemaId.model_validate({"current-schema-id": metadata.current_schema_id})
        transaction._apply(updates, (unchanged,))
        if self._layout.by_date:
            transaction.update_spec().add_field("_date", DayTransform(), "_date_day").commit()
        return transaction

    def write(self, rows: pa.Table) -> None:
        for file in write_files(self._io, self._metadata, rows):
            self._added.append(file)

    def put_sidecar(self, name: str, data: memoryview) -> None:
        self._sidecars.append(sidecar_files.put_sidecar(self._io, self._metadata.location, name, data))

    def publish(self, base: LakeTable, removed: Sequence[DataFile], pointer: Pointer) -> bool:
        assert isinstance(base, IcebergVersion)
        transaction, head = self._creation or self._begin_change(base), {HEAD_KEY: pointer.to_json()}
        update = transaction.update_snapshot(head)
        merges = self._metadata.properties.get("commit.manifest-merge.enabled") == "true"
        producer = update.overwrite() if removed else update.merge_append() if merges else update.fast_append()
        for file in removed:
            producer.delete_data_file(file.entry.file)
        for added in self._added:
            producer.append_data_file(added)
        producer.commit()
        transaction.set_properties(head)
        if UNBORN in transaction.table_metadata.properties:
            transaction.remove_properties(UNBORN)
        if expired := self._expired(base):
            transaction._apply((RemoveSnapshotsUpdate.model_validate({"snapshot-ids": expired}),))
        sync_local(*producer._written_manifests, *producer._written_manifest_lists)
        # After a refusal pyiceberg deletes the manifests, even if the refusal was of a repeat of a commit that stood.
        transaction._snapshot_producers.clear()
        try:
            transaction.commit_transaction()
        except (exceptions.CommitFailedException, exceptions.TableAlreadyExistsError):
            return False
        except ValueError as error:
            if "does not exist" in str(error):  # Someone else expired the same snapshots.
                return False
            raise
        return True

    def _expired(self, base: IcebergVersion) -> list[int]:
        """Every snapshot is listed in the one file that each read and each commit must parse."""
        if not base.found or not self._keep:
            return []
        named = {ref.snapshot_id for ref in base.table.metadata.refs.values()}
        ours = sorted(filter(pointer_in, base.table.snapshots()), key=lambda snapshot: -(snapshot.sequence_number or 0))
        return [snapshot.snapshot_id for snapshot in ours[self._keep - 1 :] if snapshot.snapshot_id not in named]

    def discard(self) -> None:
        for location in (*self._sidecars, *(file.file_path for file in self._added)):
            with suppress(FileNotFoundError):
                self._io.delete(location)


def _resorted(table: Table, schema: Schema, layout: TableLayout) -> tuple[Any, ...]:
    """The updates that keep the table's sort order in step with its new columns."""
    fields = resorted(table.sort_order(), table.schema(), schema, layout)
    if fields == table.sort_order().fields:
        return ()
    orders = table.metadata.sort_orders
    if known := next((order for order in orders if order.fields == fields), None):  # A catalog would reuse its id.
        return (SetDefaultSortOrderUpdate.model_validate({"sort-order-id": known.order_id}),)
    fresh = SortOrder(*fields, order_id=max(order.order_id for order in orders) + 1 if fields else 0)
    added = AddSortOrderUpdate.model_validate({"sort-order": fresh})
    return added, SetDefaultSortOrderUpdate.model_validate({"sort-order-id": -1 if fields else 0})
