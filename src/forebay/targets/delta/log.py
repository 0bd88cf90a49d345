"""The actions of a Delta commit, as the transaction log protocol spells them.

deltalake has no call that adds files, removes files and changes the metadata and the protocol in one commit, so forebay
writes its own log entries. Replaying the log, checkpoints and clean-up stay with deltalake.
"""

from __future__ import annotations

import json
import math
import time
from datetime import datetime
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from forebay.errors import BadFile, Misconfigured

Json = dict[str, Any]
VARCHAR = "__CHAR_VARCHAR_TYPE_STRING"  # Where a field's metadata holds its limit of length

# What each of the protocol versions before table features brought.
_BY_WRITER_VERSION = {
    2: ("appendOnly", "invariants"),
    3: ("checkConstraints",),
    4: ("changeDataFeed", "generatedColumns"),
    5: ("columnMapping",),
    6: ("identityColumns",),
}
# Features that ask nothing more of a writer like this one, or only where `check_writable` finds them in use.
_HARMLESS = {
    *(feature for features in _BY_WRITER_VERSION.values() for feature in features),
    *("timestampNtz", "deletionVectors", "domainMetadata", "v2Checkpoint", "vacuumProtocolCheck", "clustering"),
    "allowColumnDefaults",
}


def now_ms() -> int:
    return int(time.time() * 1000)


def entry(actions: list[Json]) -> memoryview:
    return memoryview("".join(json.dumps(action, separators=(",", ":")) + "\n" for action in actions).encode())


def entry_name(version: int) -> str:
    return f"_delta_log/{version:020}.json"


def schema_string(fields: list[Json]) -> str:
    return json.dumps({"type": "struct", "fields": fields}, separators=(",", ":"), sort_keys=True, ensure_ascii=False)


def check_writable(table: str, protocol: Json, metadata: Json) -> None:
    unknown = sorted(set(protocol.get("writerFeatures") or ()) - _HARMLESS)
    if protocol["minWriterVersion"] > 7:
        unknown.append(f"writer version {protocol['minWriterVersion']}")
    if metadata["configuration"].get("delta.columnMapping.mode", "none") != "none":
        unknown.append("columnMapping")
    for key, feature in (("delta.generationExpression", "generatedColumns"), ("delta.identity.", "identityColumns")):
        if f'"{key}' in metadata["schemaString"]:
            unknown.append(feature)
    if unknown:
        raise Misconfigured(
            f'Table "{table}" uses Delta features that forebay cannot write: {", ".join(unknown)}. '
            "Load into another table."
        )


def with_naive_timestamps(protocol: Json) -> Json:
    """The protocol with the feature for timestamps without a zone. A table that has one cannot be opened without it."""
    if "timestampNtz" in (protocol.get("writerFeatures") or ()):
        return protocol
    reader, writer = protocol["minReaderVersion"], protocol["minWriterVersion"]
    implied = [name for since, names in _BY_WRITER_VERSION.items() if since <= writer < 7 for name in names]
    readers = ["columnMapping"] if reader == 2 else protocol.get("readerFeatures") or []
    return {
        "minReaderVersion": 3,
        "minWriterVersion": 7,
        "readerFeatures": [*readers, "timestampNtz"],
        "writerFeatures": [*(protocol.get("writerFeatures") or implied), "timestampNtz"],
    }


def partition_value(column: str, value: Any) -> str | None:
    if value == "" or isinstance(value, bytes):
        cause = "Delta cannot keep empty text or bytes in a column that the table is partitioned by."
        raise BadFile(cause, column=column)
    if isinstance(value, datetime):
        naive = value.replace(tzinfo=None)
        return f"{naive.isoformat('T', 'microseconds')}Z" if value.tzinfo else naive.isoformat(" ", "microseconds")
    if isinstance(value, bool) or (isinstance(value, float) and not math.isfinite(value)):
        return json.dumps(value)
    if isinstance(value, Decimal):
        return f"{value:f}"
    return None if value is None else str(value)


def partition_folder(values: dict[str, str | None]) -> str:
    texts = ((name, "__HIVE_DEFAULT_PARTITION__" if text is None else text) for name, text in values.items())
    return "".join(f"{quote(name, safe='')}={quote(text, safe='')}/" for name, text in texts)


def add(path: str, values: dict[str, str | None], size: int, statistics: str) -> Json:
    fields = {"path": quote(path, safe="/="), "partitionValues": values, "size": size, "modificationTime": now_ms()}
    return {"add": fields | {"dataChange": True, "stats": statistics}}


def remove(file: Json, added: Json) -> Json:
    """`file` is a row of deltalake's add actions, and `added` that action as the log has it.

    The path and the deletion vector must match the add's exactly. The change data feed reads a removed file's
    partition from this action alone.
    """
    fields = {"path": file["path"], "size": file["size_bytes"], "deletionTimestamp": now_ms(), "dataChange": True}
    fields |= {"extendedFileMetadata": True, "partitionValues": added["partitionValues"] or {}}
    if added.get("tags"):
        fields["tags"] = added["tags"]
    if vector := file.get("deletion_vector"):
        names = ("storageType", "pathOrInlineDv", "offset", "sizeInBytes", "cardinality")
        spelt = {name.replace("_", "").lower(): value for name, value in vector.items()}
        fields["deletionVector"] = {name: value for name in names if (value := spelt[name.lower()]) is not None}
    return {"remove": fields}
