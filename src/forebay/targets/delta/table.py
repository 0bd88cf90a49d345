"""One version of a Delta table.

The head is a table property, which a restore takes back with the rows. A `txn` action would stay at its newest value.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import unquote

import deltalake
import pyarrow as pa

from forebay.errors import BadFile, Misconfigured
from forebay.targets.delta import defaults, log
from forebay.targets.delta.log import Json
from forebay.targets.delta.log_files import recent_files
from forebay.targets.delta.mirror import Mirror
from forebay.targets.delta.store import OWN_FOLDER, DeltaStore
from forebay.targets.lake.data_files import open_parquet, read_batches
from forebay.targets.lake.sidecars import FORMAT_1_FOLDER, is_format_1
from forebay.targets.lake.table import (
    HAS_DEFAULT,
    HEAD_KEY,
    MAX_LENGTH,
    DataFile,
    LakeTable,
    Pointer,
)
from forebay.targets.lake.values import convert

_NEW_PROTOCOL = {"minReaderVersion": 1, "minWriterVersion": 2}


class DeltaVersion(LakeTable):
    def __init__(self, store: DeltaStore, name: str) -> None:
        self.store, self.name = store, name
        self.version = max((int(file[:20]) for file in recent_files(store, name)), default=-1)
        self.protocol: Json = _NEW_PROTOCOL
        self.metadata: Json = {}
        if self.version >= 0:
            self.protocol, self.metadata = self._own_entry() or self._replayed()
            settings = dict(self.metadata["configuration"])
            self.pointer = Pointer.from_json(settings.pop(HEAD_KEY, None))
            self.shape = (self.protocol, self.metadata | {"configuration": settings})

    def _own_entry(self) -> tuple[Json, Json] | None:
        """Each entry of forebay's starts with all that the next needs, so the log is not replayed to append."""
        try:
            lines = self.store.get(f"{self.name}/{log.entry_name(self.version)}").split(b"\n", 3)[:3]
        except FileNotFoundError:
            return None
        if not lines[0].startswith(b'{"commitInfo":{"engineInfo":"forebay"'):
            return None
        return json.loads(lines[1])["protocol"], json.loads(lines[2])["metaData"]

    def _replayed(self) -> tuple[Json, Json]:
        versions, found = self._table.protocol(), self._table.metadata()
        protocol = {
            "minReaderVersion": versions.min_reader_version,
            "minWriterVersion": versions.min_writer_version,
            "readerFeatures": sorted(versions.reader_features or ()) if versions.min_reader_version >= 3 else None,
            "writerFeatures": sorted(versions.writer_features or ()) if versions.min_writer_version >= 7 else None,
        }
        metadata = {
            "id": found.id,
            "name": found.name,
            "description": found.description,
            "format": {"provider": "parquet", "options": {}},
            "schemaString": log.schema_string(json.loads(self._table.schema().to_json())["fields"]),
            "partitionColumns": found.partition_columns,
            "createdTime": found.created_time,
            "configuration": found.configuration,
        }
        return _present(protocol), _present(metadata)

    @cached_property
    def _mirror(self) -> Mirror | None:
        return Mirror(self.store, self.name, self.version) if self.store.needs_mirror else None

    @cached_property
    def _table(self) -> deltalake.DeltaTable:
        if self._mirror:
            return self._mirror.table
        return deltalake.DeltaTable(self.store.uri(self.name), self.version, self.store.options)

    @cached_property
    def fields(self) -> dict[str, Json]:
        found = json.loads(self.metadata["schemaString"])["fields"] if self.metadata else []
        return {field["name"]: field for field in found}

    @cached_property
    def schema(self) -> pa.Schema:
        if not self.metadata:
            return pa.schema([])
        fields = []
        for field in pa.schema(deltalake.Schema.from_json(self.metadata["schemaString"]).to_arrow()):
            length = re.fullmatch(r"\w+\((\d+)\)", str(self.fields[field.name]["metadata"].get(log.VARCHAR)))
            default = {HAS_DEFAULT: b"1"} if defaults.KEY in self.fields[field.name]["metadata"] else {}
            fields.append(field.with_metadata({MAX_LENGTH: length[1], **default} if length else default))
        return pa.schema(fields)

    @staticmethod
    def stored(scalar: pa.DataType) -> pa.DataType:
        return pa.string() if pa.types.is_time(scalar) or isinstance(scalar, pa.JsonType) else scalar

    def files(self) -> list[DataFile]:
        actions = pa.table(self._table.get_add_actions())
        wanted = ("path", "size_bytes", "num_records", "partition", "deletion_vector")
        records = actions.select([name for name in wanted if name in actions.column_names]).to_pylist()
        bounds = zip(*(_statistic(actions, name) for name in ("min", "max", "null_count")), strict=True)
        files = []
        for record, (low, high, nulls) in zip(records, bounds, strict=True):
            loads = None if low is None or high is None else (low, high)
            if nulls is not None and nulls == record["num_records"]:
                loads = (0, 0)
            files.append(DataFile(record["path"], str(record.get("deletion_vector")), loads, record))
        return files

    def read(self, file: DataFile, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        if re.match(r"\w+:/|/", file.path):
            raise Misconfigured(f'Table "{self.name}" is a shallow clone, whose rows forebay cannot change.')
        constants = {name: value for name, value in (file.entry.get("partition") or {}).items() if name in schema.names}
        live, start = self._live_rows(file), 0
        with self.store.open(f"{self.name}/{unquote(file.path)}") as source:
            parquet = open_parquet(source)
            names = {name.lower(): name for name in schema.names if name not in constants}  # Delta ignores case.
            for batch in read_batches(parquet, [name for name in parquet.schema_arrow.names if name.lower() in names]):
                arrays = dict(zip((names[name.lower()] for name in batch.schema.names), batch.columns, strict=True))
                for name, value in constants.items():
                    arrays[name] = pa.repeat(pa.scalar(value, schema.field(name).type), len(batch))
                rows = convert(pa.record_batch(arrays) if arrays else batch, schema)
                if live is not None:
                    marks = live[start : start + len(rows)]  # They may end at the last deleted row.
                    rows = rows.filter(pa.concat_arrays([marks, pa.repeat(True, len(rows) - len(marks))]))
                    start += len(batch)
                yield rows

    def _live_rows(self, file: DataFile) -> pa.Array | None:
        if not file.entry.get("deletion_vector"):
            return None
        if self._mirror:
            self._mirror.fetch_deletion_vectors()
        for batch in pa.RecordBatchReader.from_stream(self._table.deletion_vectors()):
            for uri, marks in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
                if unquote(uri).endswith(f"/{unquote(file.path)}"):
                    return marks.values
        raise OSError(f"the deletion vector of {file.path} cannot be found")

    def scan(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        if self.metadata["configuration"].get("delta.columnMapping.mode", "none") == "none":
            return super().scan(schema)
        if self._mirror:
            raise Misconfigured(f'Table "{self.name}" uses column mapping. To read it, give the target a `key_file`.')
        return (convert(batch, schema) for batch in pa.RecordBatchReader.from_stream(self._table.scan(schema.names)))

    def get_sidecar(self, name: str) -> bytes:
        return self.store.get(self.sidecar_place(name))

    def sidecar_place(self, name: str) -> str:
        return f"{self.name}/{FORMAT_1_FOLDER if is_format_1(name) else OWN_FOLDER}/{name}"

    def default(self, column: str) -> pa.Scalar:
        expression = self.fields[column]["metadata"].get(defaults.KEY, "NULL")
        try:
            return defaults.evaluate(expression, self.schema.field(column).type)
        except (ValueError, NotImplementedError):
            cause = f"The file lacks this column, and forebay cannot work out its default, {expression}."
            raise BadFile(cause, column=column, remedy="Send the column, or make the default a constant.") from None


def _present(action: Json) -> Json:
    return {key: value for key, value in action.items() if value is not None}


def _statistic(actions: pa.Table, name: str) -> list[int | None]:
    if name not in actions.column_names or "_load" not in actions[name].type.names:
        return [None] * len(actions)
    found: list[int | None] = actions[name].combine_chunks().flatten()[actions[name].type.names.index("_load")].tolist()
    return found
