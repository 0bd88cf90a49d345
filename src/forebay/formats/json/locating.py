"""Where the records of a JSON document are, by the settings, the contract or its own looks.

A document that should have records and has none, such as an error reply, is refused here.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from forebay.errors import BadFile
from forebay.formats.json import envelopes, layout
from forebay.formats.json.outline import (
    SECOND,
    Outline,
    Path,
    RepeatedKey,
    arrays_in,
    dotted,
    outline_document,
    outline_records,
)
from forebay.formats.json.replies import failure_in, fills, has_sign_of_failure
from forebay.formats.json.splitting import RecordRun
from forebay.formats.parser import Document

AS_ONE_ROW = 'To load the whole object as one row, set format.options.records to "".'
_OUTLINE_BYTES = 4 << 20  # An object with more than this outside its arrays is not taken for an envelope unasked
_SCAN_BYTES = 1 << 18
_LISTED = 8


@dataclass(frozen=True)
class Location:
    """Where a document's records are. By default, they are its top-level values."""

    path: str | None = None  # Of the records in each top-level value
    envelope: Outline | None = None  # If one envelope is the whole document, which may then be of any size
    note: str | None = None


def locate(document: Document, encoding: str, shape: layout.JsonLayout) -> Location:
    """Find the records. Raises BadFile for an error reply, for missing records, and for a tie between arrays."""
    wanted, usual = _paths(document)
    if wanted == "":
        return Location()
    path = wanted or usual
    named_lines = layout.is_named_lines(document)
    whole = _whole(document, encoding, shape, path)
    if whole is not None and shape.may_be_pair:
        return _in_object(document, whole, path or SECOND)
    if whole is not None and not (named_lines and shape.kind == "lines"):
        return _in_object(document, whole, path)
    sample = next(layout.records(document, encoding, shape, layout.SNIFF_BYTES), None)
    if sample is None:
        return Location()
    sample = sample.first(layout.SNIFF_BYTES)
    alone = len(sample) == 1 and document.content.size <= layout.SNIFF_BYTES
    if path:
        return _in_values(document, sample, path, alone)
    if alone and isinstance(only := next(outline_records(sample)), dict):
        _refuse_failure(document, only)
    if len(sample) == 1 and shape.kind == "array" and not (document.usual or document.columns):
        return Location(_path_in_only_element(document, sample))
    return Location(None if document.usual else _page_path(sample))


def is_surely_a_record(document: Document, members: Mapping[str, Any], in_array: bool) -> bool:
    """Whether `locate` would find nothing in a file that starts with this object. It is far cheaper than `locate`."""
    wanted, usual = _paths(document)
    if wanted == "":
        return True
    if wanted or usual or (has_sign_of_failure(members) and failure_in(members, columns=document.columns)):
        return False
    return (in_array and bool(document.usual)) or (usual == "" and len(members) > 1) or not _has_array(members)


def _has_array(value: Any) -> bool:
    return any(map(_has_array, value.values())) if isinstance(value, dict) else isinstance(value, list)


def _paths(document: Document) -> tuple[str | None, str | None]:
    """The path of the records by the settings, and by the contract. "" stands for no envelope."""
    wanted = document.options.options.get("records")
    return None if wanted is None else str(wanted), document.usual.get("options", {}).get("records")


def _whole(document: Document, encoding: str, shape: layout.JsonLayout, path: str | None) -> Outline | None:
    if not (shape.may_be_one_object or shape.may_be_pair):
        return None
    blocks, longest = layout.blocks(document, encoding, _SCAN_BYTES), document.limits.record_bytes
    try:
        return outline_document(blocks, longest if path else _OUTLINE_BYTES, longest, shape.may_be_pair)
    except RepeatedKey as error:
        if document.content.size <= longest:
            return None  # It is read as a record, which makes it a bad row.
        raise BadFile(str(error), remedy="Send a corrected file.") from None


def _in_object(document: Document, whole: Outline, path: str | None) -> Location:
    if path:
        if envelopes.at_path(whole, path) is None:
            raise _lacking(document, whole, path)
        return Location(path, whole)
    if _paths(document)[1] is None and (standard := _cube_standard(whole)):
        cause = f"The document is {standard}, which holds its values by position or under coded keys, and is not read."
        raise BadFile(cause, remedy=f"Ask for the data as CSV. {AS_ONE_ROW}")
    size = document.content.size
    may_be_record = size <= document.limits.record_bytes
    paths = envelopes.candidates(whole, size, may_be_record)
    if _paths(document)[1] == "" and may_be_record:
        # The table takes whole objects, so only an object that is nothing but an array is opened.
        paths = [each for each in paths if len(each) == len(whole) == 1]
    # The arrays of an error reply, such as its `details`, have names that records do not.
    if len(paths) != 1 or not envelopes.has_usual_name(paths[0]):
        _refuse_failure(document, whole, document.columns, [each[0] for each in paths])
    if len(paths) == 1:
        return Location(dotted(paths[0]), whole)
    listed = _listed(list(map(dotted, paths)))
    levels = (level for each in paths for level in envelopes.levels(whole, each))
    is_record = may_be_record and any(map(envelopes.has_own_values, levels))
    is_first = not (document.usual or document.columns)
    if paths and (not is_record or (is_first and envelopes.are_all_there_is(whole, paths, size))):
        raise _tie(paths)
    if paths:
        return Location(note=f"The object is one row. To load one of {listed} instead, set format.options.records.")
    if is_first and (tables := envelopes.bare_tables(whole, size)):
        remedy = f"To have a row for each inner array, set format.options.records to the outer one. {AS_ONE_ROW}"
        raise BadFile(f"The rows in {_listed(list(map(dotted, tables)))} have no column names.", remedy=remedy)
    if not document.usual and (key := envelopes.lacks_its_records(whole)):
        raise BadFile(f'The reply has no records: "{key}" is null.', remedy=f"Have it sent again. {AS_ONE_ROW}")
    if is_first and (key := envelopes.may_be_empty_envelope(whole)):
        remedy = f'If that array is for records, set format.options.records to "{key}". {AS_ONE_ROW}'
        raise BadFile(f'"{key}" is empty, so this may be one record, or a reply with no records.', remedy=remedy)
    return Location()


def _cube_standard(whole: Outline) -> str | None:
    """The format of statistics that the object, or one of its members, is in."""
    for level in (whole, *(each for each in whole.values() if isinstance(each, dict))):
        if "dataSets" in level and level.keys() & {"structure", "structures"}:
            return "SDMX-JSON"
        dimension = level.get("dimension")
        if "value" in level and isinstance(dimension, dict) and {"id", "size"} <= {*level, *dimension}:
            return "JSON-stat"
    return None


def _tie(paths: list[Path]) -> BadFile:
    remedy = f"Set format.options.records to the one to load. The others become columns. {AS_ONE_ROW}"
    return BadFile(f"The records could be in any of the arrays {_listed(list(map(dotted, paths)))}.", remedy=remedy)


def _path_in_only_element(document: Document, sample: RecordRun) -> str | None:
    """Some senders put their envelope in an array. It is no record if it is little else but its own arrays."""
    only, size = next(outline_records(sample)), document.content.size
    paths = envelopes.candidates(only, size, may_be_record=True) if isinstance(only, dict) else []
    if not (isinstance(only, dict) and envelopes.are_all_there_is(only, paths, size)):
        return _page_path(sample)
    if len(paths) > 1:
        raise _tie(paths)
    return dotted(paths[0])


def _in_values(document: Document, sample: RecordRun, path: str, alone: bool) -> Location:
    """Each value should be an envelope. One that is not becomes a bad row, unless none is."""
    objects = [each for each in outline_records(sample) if isinstance(each, dict)]
    if any(envelopes.at_path(each, path) for each in objects):
        return Location(path)
    # A table that has had records without an envelope, or that does not say, goes on taking them.
    takes_bare = bool(document.usual) and not document.usual.get("options", {}).get("enveloped")
    if takes_bare and not (alone and objects and failure_in(objects[0])):
        return Location()
    if objects and document.content.size <= layout.SNIFF_BYTES:
        raise _lacking(document, objects[0], path)
    return Location(path)


def _page_path(sample: RecordRun) -> str | None:
    """The path of the records, if the values are the pages of a reply. Errors and broken lines may lie among them."""
    found = set()
    for part in (sample.part(0, 1), sample):  # The first value nearly always settles it, and quickly.
        for each in outline_records(part):
            if isinstance(each, dict) and not failure_in(each):
                found.add(envelopes.page_path(each))
            if None in found or len(found) > 1:
                return None
    return next((dotted(path) for path in found if path), None)


def _refuse_failure(
    document: Document, reply: Outline, columns: Collection[str] | None = None, arrays: Collection[str] = ()
) -> None:
    own = {key: value for key, value in reply.items() if key not in arrays}
    if not fills(reply, document.columns) and (failure := failure_in(own, columns=None if arrays else columns)):
        remedy = 'Have the request made again. If it is a record, set format.options.records to "".'
        raise BadFile(f"This is an error reply ({failure}).", remedy=remedy)


def why_no_records(reply: Outline, path: str) -> str:
    if failure := failure_in(reply, columns=()):
        return f'This is an error reply ({failure}), with no records at "{path}".'
    arrays = [dotted(each) for each, _ in arrays_in(reply)]
    instead = f" It has arrays at {_listed(arrays)}." if arrays else ""
    return f'There is no array of records at "{path}".{instead}'


def _lacking(document: Document, reply: Outline, path: str) -> BadFile:
    known_by = "format.options.records" if _paths(document)[0] else "the table's earlier files"
    remedy = f"That path comes from {known_by}. Have the file sent again or, if its records are elsewhere, set "
    return BadFile(why_no_records(reply, path), remedy=remedy + "format.options.records.")


def _listed(paths: list[str]) -> str:
    more = [f"{len(paths) - _LISTED:,} more"] if len(paths) > _LISTED else []
    return ", ".join(chain((f'"{path}"' for path in paths[:_LISTED]), more))
