"""Opens a JSON document, rewritten if a call is around it or if its records are in no array."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from forebay.errors import BadFile
from forebay.formats.json import layout
from forebay.formats.json.reading import JsonReading
from forebay.formats.json.recognition import CALL
from forebay.formats.json.reshaping import Reshaped, reshaped
from forebay.formats.json.series import SERIES, unrolled
from forebay.formats.parser import Document
from forebay.model import Content

_HEAD_BYTES = 1024
_REMARK = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*(?://|/\*|#|```).*", re.MULTILINE)


class Opened(NamedTuple):
    reading: JsonReading
    rewritten: bool
    reshaped: Reshaped | None = None


def open_reading(given: Document, encoding: str) -> Opened:
    head = given.content.read(_HEAD_BYTES)
    if _REMARK.search(head):
        _refuse_remarks_around_a_series(given, encoding)
    return _opened(given, _without_call(given, head), encoding)


def _opened(given: Document, document: Document, encoding: str) -> Opened:
    usual = document.usual.get("options", {})
    try:
        reading = JsonReading(document, encoding)
    except BadFile:
        # The path of the records may lead to an object. Any other refusal stands.
        has_path = document.options.options.get("records") or (usual.get("form") and usual.get("records"))
        if not (has_path and usual.get("form") != SERIES and (other := reshaped(document, encoding))):
            raise
    else:
        has_array = reading.location.path and (usual.get("records") or not usual.get("form"))
        is_one_row = reading.layout.may_be_one_object and not (has_array or layout.is_named_lines(document))
        other = reshaped(document, encoding) if is_one_row else unrolled(document, encoding, reading.location)
        if not other:
            return Opened(reading, document is not given)
    return Opened(JsonReading(other.document, "utf-8"), True, other)


def _refuse_remarks_around_a_series(document: Document, encoding: str) -> None:
    """As bad rows, they would make a file of lines of it, in which all the records are one row."""
    if document.content.size > document.limits.record_bytes:
        return
    data = document.content.read(document.content.size)
    clean = replace(document, content=Content.of(_REMARK.sub(b"", data)))
    try:
        is_series = _opened(clean, clean, encoding).reshaped is not None
    except BadFile:
        return  # The reader reports it as it is.
    if is_series and (remark := _REMARK.search(data)):
        line = data.count(b"\n", 0, remark.start()) + 1
        cause = f"Line {line} is a comment or a Markdown fence, which JSON does not allow."
        raise BadFile(cause, remedy="Send the JSON without such lines.")


def _without_call(document: Document, head: bytes) -> Document:
    """The JSON inside `callback(...)`, on the same lines."""
    content = document.content
    if not (call := CALL.match(head)):
        return document
    if content.size > document.limits.record_bytes:
        remedy = "Send the JSON without the call, or raise `limits.record_bytes`."
        raise BadFile("The JSON is inside a call (JSONP), and is too large to be taken out.", remedy=remedy)
    inside = content.read(content.size, call.end()).rstrip(b"; \t\r\n")
    if not inside.endswith(b")"):
        raise BadFile("The call around the JSON has no end, so the file may be cut off.", remedy="Have it sent again.")
    return replace(document, content=Content.of(b"\n" * call[0].count(b"\n") + inside[:-1] + b"\n"))
