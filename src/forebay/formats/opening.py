"""The start of a text file that holds a table: the lines to sniff, and the way from there to the rows."""

from __future__ import annotations

import codecs
from collections.abc import Iterator

from forebay.errors import BadFile
from forebay.formats.encoding import encoding_notes, encoding_of
from forebay.formats.faults import SEND_AGAIN
from forebay.formats.left_out import LeftOut
from forebay.formats.parser import Document
from forebay.formats.text import Chunk, chunks, joined, split_at
from forebay.formats.trailer import Ending

NO_HEADER = "There is no header, so columns are numbered. If the first row is one, set format.header."
_SAMPLE_BYTES = 32 << 10
_LINES_WANTED = 40
_BYTES_ENOUGH = 256 << 10
_MOST_BYTES = 8 << 20  # As text, and in each dialect that is tried, a sample takes many times its size
_MOST_BLANK_BYTES = 1 << 20
_COMMENT_MARKS = (b"#", b"//", b"%", b"!", b"*")


class Opening:
    """The first lines as `text`, without any footer or trailer. `whole` says whether that is all of them."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self.encoding = encoding_of(document)
        skipped = document.options.skip_rows or 0
        taken: list[Chunk] = []
        lines = size = 0
        self.whole = blank = True
        for chunk in Ending(document.options, LeftOut()).body(chunks(document, self.encoding, _SAMPLE_BYTES)):
            if blank and size > _MOST_BLANK_BYTES:
                raise BadFile("The file starts with over a megabyte of blank lines.", remedy=SEND_AGAIN)
            in_comments = chunk.data.startswith(_COMMENT_MARKS) and size <= _BYTES_ENOUGH
            enough = (lines > skipped + _LINES_WANTED and not in_comments) or (
                lines > skipped + 1 and size > _BYTES_ENOUGH
            )
            if (enough and not blank) or (lines > skipped and size + len(chunk.data) > _MOST_BYTES):
                self.whole = False
                break
            taken.append(chunk)
            blank = blank and not chunk.data.strip(b" \t\r\n,;") and chunk.line_ends > 1
            lines, size = lines + chunk.line_ends, size + len(chunk.data)
        self.text = joined(taken).data.decode() if taken else ""

    def whole_text(self) -> str | None:
        """All of the content, unless it is large."""
        is_small = self._document.content.size <= _MOST_BYTES
        return joined(list(self.chunks_from(0))).data.decode() if is_small else None

    def notes(self) -> list[str]:
        return encoding_notes(self._document, self.encoding, self.text)

    def offset(self, start: int) -> int | None:
        """Where `text[start]` is in the content. None in encodings whose lines do not end with a byte of their own."""
        if self.encoding.startswith(("utf-16", "utf-32")):
            return None
        if not self.encoding.startswith("utf-8"):
            return len(self.text[:start].encode(self.encoding))
        return len(self.text[:start].encode()) + 3 * (self._document.content.read(3) == codecs.BOM_UTF8)

    def chunks_from(self, start: int) -> Iterator[Chunk]:
        """The content from `text[start]` to its very end."""
        skip = len(self.text[:start].encode())
        for chunk in chunks(self._document, self.encoding):
            if skip < len(chunk.data):
                yield split_at(chunk, skip)[1] if skip else chunk
            skip = max(0, skip - len(chunk.data))


def check_width(document: Document, width: int, line: int) -> None:
    if width > (limit := document.limits.columns):
        cause = f"The file has {width:,} columns, and the limit is {limit:,}."
        raise BadFile(cause, line, remedy="If that is as it should be, raise limits.columns.")
