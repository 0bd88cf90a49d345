"""The interface of every file format."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar

from forebay.errors import BadFile
from forebay.model import Batch, Content
from forebay.model.options import FormatOptions, Limits


@dataclass(frozen=True)
class Document:
    """What a parser is given."""

    name: str  # The file's name. It is only a hint, and the content decides the format
    content: Content  # Already unpacked
    options: FormatOptions = field(default_factory=FormatOptions)  # Each one that is set overrides a guess
    limits: Limits = field(default_factory=Limits)
    # How the table's first file was written. It only breaks ties
    usual: Mapping[str, Any] = field(default_factory=dict)
    columns: frozenset[str] = frozenset()  # The names of the table's columns, if it exists
    strict: bool = False  # Whether the table refuses a file that would add a column
    header_fields: Mapping[str, str | None] = field(default_factory=dict)  # The named groups of its header record


class Parser:
    """Reads one table from one document. Bad content raises BadFile, here or in `batches`."""

    max_bad_rows: ClassVar[int | str] = 0  # Unless the pipeline says otherwise

    def __init__(self, document: Document) -> None:
        """Detect how the document is written. Where the format allows, read only a sample of it."""
        self.document = document
        self.dialect: dict[str, Any] = {}  # Each guess as the `FormatOptions` key that would set it. Always has `type`
        self.settled: dict[str, Any] = {}  # The keys of the dialect that this file adds to an existing contract
        self.names: list[str] | None = None  # The column names as written, if the file has them
        self.notes: list[str] = []  # Each unusual guess and left-out line. Complete once `batches` has ended
        # The text of titles, balances and legends, which is evidence on the table's values. It grows with `batches`
        self.text_around: set[str] = set()
        self.sheet: str | None = None
        self.records_start: int | None = None  # The offset of the first record, if the file can grow by lines
        # These three are only for a parser that has a `sheet`.
        self.sheet_columns: list[str] = []  # As `names`, but numbered if there is no header
        self.apart = False  # The sheet is hidden or a cover, so it never joins the first sheet's table
        self.workbook_notes: list[str] = []  # Notes on the sheets that are not loaded

    @classmethod
    def recognises(cls, document: Document, head: bytes) -> bool:
        """Whether the document, which starts with `head`, is surely of this format."""
        return False

    @classmethod
    def open(cls, document: Document) -> Sequence[Parser]:
        """One parser for each table that is wanted from the document."""
        return [cls(document)]

    def batches(self) -> Iterator[Batch]:
        """Every record, as a row or a reject, in order and in bounded memory. Each call starts again."""
        raise NotImplementedError

    def keep_numbers(self, chosen: Sequence[bool]) -> None:
        """Keep the chosen `sheet_columns` as numbers, even where a cell's format pads them with zeros like a code."""

    def read_alike(self, files: Sequence[bytes]) -> tuple[Batch, list[int]] | None:
        """Parse several other small files at once, for speed. Return their rows as one batch, and the count for each.

        Return None unless the result is exactly what reading each file alone would give. Each file must also have this
        parser's dialect and names, at least one row, no reject, and no notes except `alike_notes`. None is always a
        correct answer.
        """
        return None

    @property
    def alike_notes(self) -> list[str]:
        """The notes that every file taken by `read_alike` would have had."""
        return []


@contextmanager
def naming_sheet(sheet: str | None) -> Iterator[None]:
    """A line means nothing without its sheet, so have every BadFile say which that is."""
    try:
        yield
    except BadFile as error:
        error.cause = in_sheet(sheet, error.cause)
        raise


def in_sheet(sheet: str | None, sentence: str) -> str:
    return f'Sheet "{sheet}": {sentence}' if sheet else sentence
