"""JSON: lines, arrays, runs of objects, and envelopes around records."""

from __future__ import annotations

import codecs
from collections.abc import Iterator, Sequence

from forebay.formats.json.recognition import looks_like_json
from forebay.formats.parser import Document, Parser
from forebay.model import Batch


class JsonParser(Parser):
    @classmethod
    def recognises(cls, document: Document, head: bytes) -> bool:
        return looks_like_json(document.name, head)

    def __init__(self, document: Document) -> None:
        from forebay.formats.encoding import encoding_notes, encoding_of
        from forebay.formats.json.opening import open_reading

        super().__init__(document)
        encoding = encoding_of(document)
        self._reading, self._rewritten, self._reshaped = open_reading(document, encoding)
        self.names = self._reading.names
        self._first_notes = encoding_notes(document, encoding)
        self.dialect = {"type": "json", "encoding": encoding}
        self._describe()
        is_lines = self._reading.layout.kind == "lines" and self._reading.location.envelope is None
        if is_lines and encoding == "utf-8" and not self._rewritten:
            self.records_start = 3 if document.content.read(3) == codecs.BOM_UTF8 else 0

    def batches(self) -> Iterator[Batch]:
        yield from self._reading.batches()
        self._describe()

    def read_alike(self, files: Sequence[bytes]) -> tuple[Batch, list[int]] | None:
        return None if self._rewritten else self._reading.read_alike(files)

    def _describe(self) -> None:
        """Bring the dialect and the notes up to date with what has been read."""
        reading, usual = self._reading, self.document.usual
        path, members = reading.location.path, reading.members.names
        if path:
            # `enveloped` marks a table that was made from envelopes with their members, and so expects both.
            self.dialect["options"] = {"records": path, "members": dict(members), "enveloped": True}
            kept = usual.get("options", {}) if usual else {"records": path}
            self.settled = {"options": kept | {"members": dict(members)}} if members or not usual else {}
        elif reading.layout.kind != "array":
            self.dialect["options"] = {"records": ""}
        found = f'The records are the array "{path}".' if path else reading.location.note
        if self._reshaped:
            self.dialect["options"] = self.dialect.get("options", {}) | {"form": self._reshaped.form}
            if self.settled and not usual:
                self.settled["options"]["form"] = self._reshaped.form
            found = self._reshaped.note
        notes = [found, *reading.members.notes.values(), reading.keys.note]
        self.notes = [*self._first_notes, *filter(None, notes)]
