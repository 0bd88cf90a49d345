"""Takes records out of their envelopes, with what lies beside them, in bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Any

import msgspec
import numpy as np

from forebay.errors import BadFile
from forebay.formats import text
from forebay.formats.json import envelopes, layout
from forebay.formats.json.beside import Beside
from forebay.formats.json.headers import header_paths, names_in
from forebay.formats.json.locating import Location, why_no_records
from forebay.formats.json.member_columns import MemberColumns
from forebay.formats.json.outline import Array, Outline, Path, arrays_in, dotted, outline_records
from forebay.formats.json.replies import failure_in
from forebay.formats.json.splitting import SPACE, Places, RecordRun, records_of, split_values
from forebay.formats.json.vetting import mended, suspects
from forebay.formats.parser import Document
from forebay.model import Reject

_NO_LINES: Places = np.empty(0, np.int64)
_NO_RECORDS = replace(records_of([], _NO_LINES), numbers=_NO_LINES)
_REPEATED_BYTES = 8 << 20  # What the members of envelopes may add to one batch
Texts = Callable[[Sequence[Array]], list[bytes]]  # Gives the text of some arrays


@dataclass(frozen=True)
class Page:
    """Consecutive records, with what their envelopes say about them."""

    records: RecordRun
    header: Sequence[str] | None = None  # The names of the columns, if the records are arrays
    beside: Beside | None = None
    rejects: Sequence[Reject] = ()  # Envelopes that could not be opened


@dataclass(frozen=True)
class _OpenedPage:
    array: Array
    header: list[str] | None
    members: bytes  # One object, with a key for the path of each member


class Pages:
    def __init__(
        self, document: Document, encoding: str, shape: layout.JsonLayout, location: Location, columns: MemberColumns
    ) -> None:
        self._document, self._encoding, self._shape, self._columns = document, encoding, shape, columns
        self._path, self._envelope = location.path, location.envelope

    def read(self, size: int | None = None) -> Iterator[Page]:
        """About `size` bytes at a time. Each call starts again."""
        if self._envelope is not None:
            return self._from_document(self._envelope, size)
        values = layout.records(self._document, self._encoding, self._shape, size)
        return chain.from_iterable(map(self._from_values, values)) if self._path else map(Page, values)

    def _from_document(self, envelope: Outline, size: int | None) -> Iterator[Page]:
        opened, limits = self._open(envelope, self._read_arrays), self._document.limits
        beside = Beside(records_of([opened.members], np.ones(1, np.int64)), np.zeros(1, np.int64), limits)
        blocks, line = _skip(layout.blocks(self._document, self._encoding, size), opened.array.start)
        count = 0
        for records in split_values(blocks, limits, elements=True, line=line, only_first=True):
            yield from _in_parts(replace(records, numbers=np.arange(len(records)) + count), opened.header, beside)
            count += len(records)
        beside.check_counts(np.array([count]))
        if not count and opened.header:
            yield Page(_NO_RECORDS, opened.header)

    def _read_arrays(self, arrays: Sequence[Array]) -> list[bytes]:
        """The text of arrays of the document. The long ones are read in one pass."""
        if sum(array.size for array in arrays) > (limit := self._document.limits.record_bytes):
            remedy = "Raise limits.record_bytes, or leave it out with `format.options.envelope: drop`."
            raise BadFile(f"What lies beside the records is longer than {limit:,} bytes.", remedy=remedy)
        texts = {array: bytearray() for array in arrays if array.size > len(array.head)}
        end, passed = max((array.end for array in texts), default=0), 0
        for block in layout.blocks(self._document, self._encoding) if texts else ():
            for array, written in texts.items():
                written += block[max(array.start - passed, 0) : max(array.end - passed, 0)]
            if (passed := passed + len(block)) >= end:
                break
        return [bytes(texts.get(array, array.head)) for array in arrays]

    def _from_values(self, values: RecordRun) -> Iterator[Page]:
        """Each value is an envelope. One that cannot be opened is a bad row."""
        rejects: list[Reject] = []
        if doubtful := suspects(values, objects=False):
            values, rejects = mended(values, doubtful, self._document.limits, objects=False)
        opened: list[tuple[int, _OpenedPage]] = []
        for number, envelope in enumerate(outline_records(values)):
            try:
                if not isinstance(envelope, dict):
                    raise BadFile(str(envelope or f'This is not an object, so it has no records at "{self._path}".'))
                opened.append((number, self._open(envelope, lambda arrays: _cut_out(values.data, arrays))))
            except BadFile as error:
                written = values.data[values.starts[number] : values.ends[number]].decode()
                rejects.append(Reject(int(values.lines[number]), written, error.cause))
        if rejects:
            yield Page(_NO_RECORDS, rejects=sorted(rejects, key=lambda reject: reject.line))
        for _, run in groupby(opened, lambda each: each[1].header):
            numbers, alike = zip(*run, strict=True)
            yield from self._unwrapped(values.part(numbers[0], numbers[-1] + 1), values, np.array(numbers), alike)

    def _unwrapped(
        self, part: RecordRun, values: RecordRun, numbers: Places, opened: Sequence[_OpenedPage]
    ) -> Iterator[Page]:
        """The records of those `numbers` among `values`, which all lie in `part`."""
        shift, limits = int(values.ends[numbers[-1]] - part.ends[-1]), self._document.limits
        starts = np.array([each.array.start for each in opened]) - shift
        ends = np.array([each.array.end for each in opened]) - shift
        found = split_values([_blank_outside(part.data, starts, ends)], limits, elements=True)
        records = next(found, _NO_RECORDS)
        firsts = np.searchsorted(records.starts, starts)
        counts = np.diff(firsts, append=len(records))
        # Lines are counted from each envelope's own, since mending may have moved the envelopes.
        line_ends = np.flatnonzero(text.line_end_mask(part.data))
        above = values.lines[numbers] - np.searchsorted(line_ends, values.starts[numbers] - shift)
        lines = np.repeat(above, counts) + np.searchsorted(line_ends, records.starts)
        beside = Beside(records_of([each.members for each in opened], values.lines[numbers]), firsts, limits)
        beside.check_counts(counts)
        yield from _in_parts(replace(records, lines=lines, numbers=np.arange(len(records))), opened[0].header, beside)

    def _open(self, envelope: Outline, texts: Texts) -> _OpenedPage:
        """Raises BadFile for an envelope that has failed to bring its records."""
        if not (found := envelopes.at_path(envelope, self._path or "")):
            raise BadFile(why_no_records(envelope, self._path or ""))
        path, array = found
        failure = failure_in(envelope, path, is_empty=array.is_empty)
        if failure and array.is_empty:
            raise BadFile(f"This is an error reply ({failure}).", remedy="Have the request made again.")
        if failure and not self._columns.dropped:
            remedy = "Have the request made again. If its records are sound, set `format.options.envelope: drop`."
            raise BadFile(f"This is an error reply ({failure}).", remedy=remedy)
        header_path, header = _header(envelope, path, texts) if not array.holds_objects else ((), None)
        members = self._columns.wanted(envelopes.members_beside(envelope, path, header_path))
        if array.is_empty:
            if others := [each for each in envelopes.other_records(envelope, path) if members and each != header_path]:
                cause = f'There are no records at "{self._path}", so those at "{dotted(others[0])}" would be lost.'
                remedy = "Set format.options.records to the array to load, or `format.options.envelope: drop`."
                raise BadFile(cause, remedy=remedy)
            self._columns.report_without_rows(members)
            return _OpenedPage(array, header, b"{}")
        if header and envelopes.has_index(envelope) and "index" in members:
            members[Beside.INDEX] = members.pop("index")
        arrays = [each for _, each in arrays_in(members)]
        try:
            return _OpenedPage(array, header, msgspec.json.encode(_filled(members, iter(texts(arrays)))))
        except UnicodeEncodeError:
            raise BadFile("A string has half of a surrogate pair, which is no character.") from None


def _header(envelope: Outline, rows: Path, texts: Texts) -> tuple[Path, list[str] | None]:
    """The names of the columns, and their path, if the rows are arrays and something names their columns."""
    arrays = dict(arrays_in(envelope))
    if arrays[rows].is_empty or arrays[rows].holds_arrays:
        for path in header_paths(envelope, rows):
            if names := names_in(texts([arrays[path]])[0]):
                return path, names
    return (), None


def _filled(value: Any, texts: Iterator[bytes]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(member, texts) for key, member in value.items()}
    return msgspec.Raw(next(texts)) if isinstance(value, Array) else value


def _cut_out(data: bytes, arrays: Sequence[Array]) -> list[bytes]:
    return [data[array.start : array.end] for array in arrays]


def _blank_outside(data: bytes, starts: Places, ends: Places) -> bytes:
    """Spaces in place of all but those spans, so that what remains keeps its place."""
    lengths = np.diff(np.column_stack((starts, ends)).ravel(), prepend=0, append=len(data))
    inside = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
    return np.where(inside, np.frombuffer(data, np.uint8), np.uint8(SPACE)).tobytes()


def _skip(blocks: Iterator[bytes], count: int) -> tuple[Iterable[bytes], int]:
    """What follows the first `count` bytes, and the line on which it starts."""
    line, last = 1, b""
    for block in blocks:
        # A CRLF that lies across two blocks is one line end.
        line += text.count_line_ends(block[:count]) - (count > 0 and last + block[:1] == b"\r\n")
        if len(block) > count:
            return chain([block[count:]], blocks), line
        count, last = count - len(block), block[-1:]
    return (), line


def _in_parts(records: RecordRun, header: Sequence[str] | None, beside: Beside) -> Iterator[Page]:
    size = max(1, _REPEATED_BYTES // (beside.row_bytes + 1))
    return (Page(records.part(start, start + size), header, beside) for start in range(0, len(records), size))
